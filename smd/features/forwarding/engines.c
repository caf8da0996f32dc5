#include "smd/features/forwarding/engines.h"

#include <xxhash.h>

static const enum route_engine route_engines[] = {
    [ENGINE_AUTO] = ROUTE_AUTO,   [ENGINE_MINHOP] = ROUTE_MINHOP, [ENGINE_UPDN] = ROUTE_UPDN,
    [ENGINE_FTREE] = ROUTE_FTREE, [ENGINE_FILE] = ROUTE_FILE,
};

struct route_options engines_copy(const struct policy *policy)
{
    const struct guid_list *roots = &policy->root_guids;
    struct route_dump_entry *entries = xcalloc(policy->routes.count, sizeof(*entries));
    struct route_options options = {
        .engine_count = policy->routing_engine.count,
        .no_fallback = policy->routing_engine.no_fallback,
        .roots = {xmemdup(roots->guids, roots->count * sizeof(*roots->guids)), roots->count},
        .dump = {entries, policy->routes.count},
    };

    for (size_t i = 0; i < options.engine_count; i++)
        options.engines[i] = route_engines[policy->routing_engine.engines[i]];
    for (size_t i = 0; i < policy->routes.count; i++) {
        const struct fixed_route *route = &policy->routes.entries[i];

        entries[i] = (struct route_dump_entry){route->switch_guid, route->port_guid, route->lid,
                                               route->port};
    }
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
    const struct engine_list *list = &policy->routing_engine;
    uint64_t hash = list->no_fallback;

    for (size_t i = 0; i < list->count; i++)
        hash = hash << 8 | (route_engines[list->engines[i]] + 1);
    hash = hash_text(policy->source.text[PART_ROOTS], hash);
    return hash_text(policy->source.text[PART_ROUTES], hash);
}
