/* FDR10: a vendor's link speed between QDR and FDR. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/features/fdr10/fdr10.h"
#include "smd/features/fdr10/settings.h"

#define NVIDIA_DEFAULT 255

static bool parse_fdr10(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (text_to_number(text, &value) && value == NVIDIA_DEFAULT)
        value = POLICY_FDR10_ENABLE;
    else if (!read_number(reader, key->name, text, 0, POLICY_FDR10_DISABLE, &value))
        return false;
    *(uint8_t *)field = (uint8_t)value;
    return true;
}

static const struct key_type type_fdr10 = {.parse = parse_fdr10, .print = key_print_number};

static const struct key keys[] = {
    CLUSTER_KEY(fdr10_settings, fdr10, &type_fdr10, "1", TO_ALL_PORTS),
    {0},
};

const struct feature fdr10_feature = {
    .keys = keys,
    .discovery = &fdr10_discovery,
    .program = &fdr10_program,
};
