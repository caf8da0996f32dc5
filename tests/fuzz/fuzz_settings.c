/* The configuration file, and the small files of GUIDs. */
#include "smd/config/name_map.h"
#include "smd/config/settings.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/lids/lids.h"
#include "tests/fuzz/policy_part.h"

static void parse_node_files(const char *text)
{
    struct config config = {0};
    struct guid2lid cache;
    struct error error;

    settings_default((struct settings){.config = &config});
    settings_parse((struct settings){.config = &config}, text,
                   &(struct origin){.name = "input", .stored = true, .error = &error});
    free(settings_text((struct settings){.config = &config}, true));
    settings_free((struct settings){.config = &config});

    guid2lid_parse("input", text, &cache, &error);
    free(cache.entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum policy_part parts[] = {PART_SETTINGS, PART_NAMES, PART_ROOTS, PART_ROUTES};
    char *text = memcpy(xcalloc(size + 1, 1), data, size);

    parse_node_files(text);
    free(text);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        fuzz_policy_part(parts[i], data, size);
    return 0;
}
