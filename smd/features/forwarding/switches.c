#include "smd/features/forwarding/switches.h"

#include <stdio.h>

struct switch_state *switches_find(const struct switches *switches, uint64_t guid)
{
    uint32_t at = switches->map ? map_find(switches->map, guid) : ROUTE_NO_SWITCH;

    return at == ROUTE_NO_SWITCH ? NULL : &switches->list[at];
}

struct name switches_name(const struct switches *switches, uint64_t guid)
{
    const struct fabric *fabric = switches->env->fabric;
    const struct node *node = topology_node(fabric->topology, guid);
    struct name name;

    if (node)
        return node_label(fabric->policy, node);
    snprintf(name.text, sizeof(name.text), "0x%016" PRIx64, guid);
    return name;
}

bool switch_is_silent(const struct switches *switches, const struct switch_state *state)
{
    return health_of(&switches->env->requests->health, switch_id(state)) != HEALTH_ANSWERING;
}

bool switch_ask(struct switches *switches, const struct switch_state *state,
                struct mad_request *request)
{
    const struct forward_env *env = switches->env;

    if (!env->address(env->context, state->guid, &request->smp))
        return false;
    request->owner = switches;
    requests_submit(env->requests, request);
    return true;
}

void switches_update(struct switches *switches, struct fabric_map *map)
{
    size_t count = map ? map->graph.switch_count : 0;
    struct switch_state *list = map ? xcalloc(count, sizeof(*list)) : NULL;

    for (size_t i = 0; i < count; i++) {
        struct switch_state *old = switches_find(switches, map->graph.switches[i].guid);

        list[i] = old ? *old
                      : (struct switch_state){
                            .guid = map->graph.switches[i].guid,
                            .audit_next = AUDIT_DONE,
                            .tables = {{.attribute = ATTR_LFT}, {.attribute = ATTR_MFT}},
                            .retrial.at = NEVER,
                        };
        if (old)
            old->found = (struct lft){0};
    }
    for (size_t i = 0; switches->list && i < switches->count; i++)
        free(switches->list[i].found.ports);
    free(switches->list);
    switches->list = list;
    switches->count = count;
    switches->map = map;
    switches->retry_at = switches->now;
}
