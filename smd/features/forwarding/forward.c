#include "smd/features/forwarding/forward.h"

#include "smd/features/forwarding/audit.h"
#include "smd/features/forwarding/readback.h"
#include "smd/features/forwarding/recovery.h"
#include "smd/features/forwarding/trouble.h"

struct forward {
    struct forward_env env;
    struct switches switches;
    struct unicast unicast;
    struct multicast multicast;
    struct audit audit;
    bool audit_wanted;

    struct draft draft;

    /* These wait for the next pass. */
    struct fabric_map *map;
    uint64_t *distrusted; /* 0 stands for every switch */
    size_t distrusted_count, distrusted_capacity;
    size_t distrusted_due; /* how many of them came before `map` was made */
};

struct forward *forward_new(const struct forward_env *env)
{
    struct forward *forward = xcalloc(1, sizeof(*forward));

    forward->env = *env;
    forward->switches.env = &forward->env;
    forward->switches.health_seen = env->requests->health.changes;
    multicast_init(&forward->multicast, &forward->switches);
    forward->unicast.switches = &forward->switches;
    forward->unicast.multicast = &forward->multicast;
    audit_init(&forward->audit, &forward->unicast);
    return forward;
}

static void change_map(struct switches *switches, struct fabric_map *map)
{
    for (size_t at = 0; at < switches->count; at++) {
        if (!map || map_find(map, switches->list[at].guid) == ROUTE_NO_SWITCH) {
            recovery_abandon(switches, &switches->list[at]);
            trouble_forget(switches, &switches->list[at]);
        }
    }
    switches_update(switches, map);
}

void forward_free(struct forward *forward)
{
    if (!forward)
        return;
    unicast_destroy(&forward->unicast);
    multicast_destroy(&forward->multicast);

    struct fabric_map *last = forward->switches.map;
    change_map(&forward->switches, NULL);
    requests_cancel(forward->env.requests, &forward->switches);
    map_release(last);
    map_release(forward->map);
    draft_discard(&forward->draft);
    free(forward->distrusted);
    free(forward);
}

void forward_distrust(struct forward *forward, uint64_t switch_guid)
{
    forward->distrusted = grow(forward->distrusted, &forward->distrusted_capacity,
                               forward->distrusted_count + 1, sizeof(switch_guid));
    forward->distrusted[forward->distrusted_count++] = switch_guid;
}

void forward_begin_preparing(struct forward *forward)
{
    draft_discard(&forward->draft);
}

bool forward_prepare(struct forward *forward)
{
    return draft_extend(&forward->draft, &forward->env);
}

void forward_route(struct forward *forward, bool rebalance)
{
    map_release(forward->map);
    forward->map = draft_finish(&forward->draft, &forward->env);
    forward->unicast.rebalance |= rebalance;
    forward->distrusted_due = forward->distrusted_count;
}

static void distrust(struct forward *forward, uint32_t at)
{
    struct switch_state *state = &forward->switches.list[at];

    health_recover(&forward->env.requests->health, switch_id(state), HEALTH_SUSPECT,
                   forward->switches.now);
    readback_distrust(&forward->switches, at);
    multicast_distrust(&forward->multicast, state);
    audit_unused_blocks(&forward->audit, state);
}

/* Whether a distrusted switch is read first depends on its ports, so it waits for a map. */
static void apply_distrust(struct forward *forward)
{
    size_t due = forward->distrusted_due;

    for (size_t i = 0; i < due; i++) {
        uint32_t at = map_find(forward->switches.map, forward->distrusted[i]);

        if (at != ROUTE_NO_SWITCH)
            distrust(forward, at);
        for (at = 0; !forward->distrusted[i] && at < forward->switches.count; at++)
            distrust(forward, at);
    }
    forward->distrusted_count -= due;
    if (due)
        memmove(forward->distrusted, forward->distrusted + due,
                forward->distrusted_count * sizeof(*forward->distrusted));
}

/* With the tenure's first map, the log still describes the switches. */
static void take_map(struct forward *forward)
{
    struct switches *switches = &forward->switches;
    struct fabric_map *former = switches->map;

    change_map(switches, forward->map);
    forward->map = NULL;
    for (uint32_t at = 0; at < switches->count; at++) {
        uint64_t guid = switches->list[at].guid;

        if (former && map_find(former, guid) != ROUTE_NO_SWITCH)
            continue;
        trouble_inherit(switches, &switches->list[at]);
        if (!former && forwarding_record(switches->env->fabric, guid))
            readback_inherit(switches, at);
        else
            distrust(forward, at);
    }
    if (!former)
        multicast_inherit(&forward->multicast);
    map_release(former);
    apply_distrust(forward);
}

static void begin_pass(struct forward *forward)
{
    if (forward->map)
        take_map(forward);
    forward->switches.recovered = false;
    multicast_retry(&forward->multicast);
    unicast_begin(&forward->unicast);
}

static bool pass_is_due(const struct forward *forward)
{
    return forward->map || forward->unicast.again || forward->switches.recovered;
}

bool forward_is_busy(const struct forward *forward)
{
    return forward->unicast.phase != UNICAST_IDLE || pass_is_due(forward) ||
           multicast_is_awaited(&forward->multicast);
}

void forward_await_trees(struct forward *forward)
{
    multicast_await(&forward->multicast);
}

bool forward_is_idle(const struct forward *forward)
{
    return !forward_is_busy(forward) && multicast_is_idle(&forward->multicast);
}

void forward_disown_routes(struct fabric *fabric)
{
    if (!forwarding_routing(fabric))
        return;

    State__Routing routing = *forwarding_routing(fabric);
    routing.graph = 0;
    routing.memory.len = 0;
    fabric_put(fabric, &routing_table, NULL, &routing.base);
}

uint16_t forward_multicast_top(const struct forward *forward)
{
    unsigned blocks = forward->multicast.open_blocks;

    return MIN(LID_MULTICAST_MIN + blocks * MLIDS_PER_BLOCK - 1, LID_MULTICAST_MAX);
}

void forward_audit(struct forward *forward)
{
    forward->audit_wanted = true;
}

usec_t forward_step(struct forward *forward, usec_t now)
{
    forward->switches.now = now;
    if (forward->unicast.phase == UNICAST_IDLE && pass_is_due(forward))
        begin_pass(forward);
    if (!forward->switches.map)
        return NEVER;
    for (size_t at = 0; forward->audit_wanted && at < forward->switches.count; at++)
        audit_switch(&forward->audit, &forward->switches.list[at]);
    forward->audit_wanted = false;

    unicast_step(&forward->unicast);
    usec_t trees = multicast_step(&forward->multicast);
    usec_t audit = audit_step(&forward->audit);
    usec_t retries = recovery_step(&forward->switches);
    if (forward->unicast.phase == UNICAST_IDLE && pass_is_due(forward))
        return now;
    return MIN(trees, MIN(audit, retries));
}
