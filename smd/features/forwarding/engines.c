#include "smd/features/forwarding/engines.h"

#include <xxhash.h>

#include "smd/features/forwarding/route_files.h"
#include "smd/features/forwarding/settings.h"

struct route_options engines_copy(const struct policy *policy)
{
    const struct engine_list *list = &forwarding_settings(policy)->routing_engine;
    const struct guid_list *roots = policy_root_guids(policy);
    const struct route_dump *routes = policy_routes(policy);
    struct route_options options = {
        .engine_count = list->count,
        .no_fallback = list->no_fallback,
        .roots = {xmemdup(roots->guids, roots->count * sizeof(*roots->guids)), roots->count},
        .dump = {xmemdup(routes->entries, routes->count * sizeof(*routes->entries)), routes->count},
    };

    memcpy(options.engines, list->engines, sizeof(options.engines));
    return options;
}

void engines_destroy(struct route_options *options)
{
    free((uint64_t *)options->roots.guids);
    free((struct route_dump_entry *)options->dump.entries);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

uint64_t engines_hash(const struct policy *policy)
{
    const struct engine_list *list = &forwarding_settings(policy)->routing_engine;
    uint64_t hash = list->no_fallback;

    for (size_t i = 0; i < list->count; i++)
        hash = hash << 8 | (list->engines[i] + 1);
    hash = hash_text(policy->source.text[PART_ROOTS], hash);
    return hash_text(policy->source.text[PART_ROUTES], hash);
}
