#include "smd/features/forwarding/planned_move.h"

#include "smd/core/policy.h"
#include "smd/features/forwarding/detours.h"

void planned_move_discard(struct planned_move *move)
{
    draft_discard(&move->draft);
    plan_free(move->plan);
    *move = (struct planned_move){0};
}

/* Differs after any change that could give another plan. */
static uint64_t version_of(const struct fabric *fabric)
{
    return topology_version(fabric->topology) + forwarding_version(fabric) +
           fabric_policy_id(fabric);
}

bool planned_move_is_current(const struct planned_move *move, const struct fabric *fabric)
{
    return move->plan && move->version == version_of(fabric);
}

/* Whether every switch is known to hold its table. */
static bool tables_are_settled(const struct fabric *fabric, const struct fabric_map *map)
{
    for (size_t at = 0; at < map->graph.switch_count; at++) {
        const struct lft_record *record = forwarding_record(fabric, map->graph.switches[at].guid);

        if (!record || BITS_ANY(record->unsettled))
            return false;
    }
    return true;
}

static bool can_be_planned(const struct fabric *fabric, const struct fabric_map *map)
{
    if (!map->moving_lid || !tables_are_settled(fabric, map))
        return false;

    const struct lft *table = forwarding_table(fabric, map->graph.switches[map->home.at].guid);
    return lft_port(table, map->home.lid) == map->home.port;
}

bool planned_move_update(struct planned_move *move, const struct forward_env *env,
                         struct view *view)
{
    const struct fabric *fabric = env->fabric;
    const State__Routing *routing = forwarding_routing(fabric);

    if (move->version != version_of(fabric)) {
        planned_move_discard(move);
        move->version = version_of(fabric);
    }
    if (move->judged || !fabric->policy->master_sm_lid || !routing || !routing->graph ||
        forwarding_missing(fabric, NULL, 0))
        return true;
    if (!move->draft.map)
        detours_plan(view);
    if (!draft_extend(&move->draft, env))
        return false;

    struct fabric_map *map = draft_finish(&move->draft, env);
    if (can_be_planned(fabric, map))
        move->plan = plan_start_ahead(env, map);
    move->judged = true;
    map_release(map);
    return true;
}
