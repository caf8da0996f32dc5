#include "smd/features/forwarding/forward.h"

#include "smd/features/forwarding/audit.h"
#include "smd/features/forwarding/readback.h"
#include "smd/features/forwarding/recovery.h"
#include "smd/features/forwarding/trouble.h"

/* All that is forgotten when a tenure ends. */
struct tenure {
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

struct forward {
    struct forward_env env;
    struct forward_stats stats;
    struct tenure *tenure;
};

struct forward *forward_new(const struct forward_env *env)
{
    struct forward *forward = xcalloc(1, sizeof(*forward));

    forward->env = *env;
    return forward;
}

void forward_free(struct forward *forward)
{
    if (forward)
        forward_stop(forward);
    free(forward);
}

void forward_start(struct forward *forward)
{
    struct tenure *tenure = xcalloc(1, sizeof(*tenure));

    forward_stop(forward);
    tenure->switches.env = &forward->env;
    tenure->switches.stats = &forward->stats;
    tenure->switches.health_seen = forward->env.requests->health.changes;
    multicast_init(&tenure->multicast, &tenure->switches);
    tenure->unicast.switches = &tenure->switches;
    tenure->unicast.multicast = &tenure->multicast;
    audit_init(&tenure->audit, &tenure->unicast);
    forward->tenure = tenure;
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

void forward_stop(struct forward *forward)
{
    struct tenure *tenure = forward->tenure;

    if (!tenure)
        return;
    unicast_destroy(&tenure->unicast);
    multicast_destroy(&tenure->multicast);

    struct fabric_map *last = tenure->switches.map;
    change_map(&tenure->switches, NULL);
    requests_cancel(forward->env.requests, &tenure->switches);
    map_release(last);
    map_release(tenure->map);
    draft_discard(&tenure->draft);
    free(tenure->distrusted);
    free(tenure);
    forward->tenure = NULL;
}

void forward_distrust(struct forward *forward, uint64_t switch_guid)
{
    struct tenure *tenure = forward->tenure;

    if (!tenure)
        return;
    tenure->distrusted = grow(tenure->distrusted, &tenure->distrusted_capacity,
                              tenure->distrusted_count + 1, sizeof(switch_guid));
    tenure->distrusted[tenure->distrusted_count++] = switch_guid;
}

void forward_begin_preparing(struct forward *forward)
{
    if (forward->tenure)
        draft_discard(&forward->tenure->draft);
}

bool forward_prepare(struct forward *forward)
{
    return !forward->tenure || draft_extend(&forward->tenure->draft, &forward->env);
}

void forward_route(struct forward *forward, bool rebalance)
{
    struct tenure *tenure = forward->tenure;

    if (!tenure)
        return;
    map_release(tenure->map);
    tenure->map = draft_finish(&tenure->draft, &forward->env);
    tenure->unicast.rebalance |= rebalance;
    tenure->distrusted_due = tenure->distrusted_count;
}

static void distrust(struct tenure *tenure, uint32_t at)
{
    struct switch_state *state = &tenure->switches.list[at];

    health_recover(&tenure->switches.env->requests->health, switch_id(state), HEALTH_SUSPECT,
                   tenure->switches.now);
    readback_distrust(&tenure->switches, at);
    multicast_distrust(&tenure->multicast, state);
    audit_unused_blocks(&tenure->audit, state);
}

/* Whether a distrusted switch is read first depends on its ports, so it waits for a map. */
static void apply_distrust(struct tenure *tenure)
{
    size_t due = tenure->distrusted_due;

    for (size_t i = 0; i < due; i++) {
        uint32_t at = map_find(tenure->switches.map, tenure->distrusted[i]);

        if (at != ROUTE_NO_SWITCH)
            distrust(tenure, at);
        for (at = 0; !tenure->distrusted[i] && at < tenure->switches.count; at++)
            distrust(tenure, at);
    }
    tenure->distrusted_count -= due;
    if (due)
        memmove(tenure->distrusted, tenure->distrusted + due,
                tenure->distrusted_count * sizeof(*tenure->distrusted));
}

/* With the tenure's first map, the log still describes the switches. */
static void take_map(struct tenure *tenure)
{
    struct switches *switches = &tenure->switches;
    struct fabric_map *former = switches->map;

    change_map(switches, tenure->map);
    tenure->map = NULL;
    for (uint32_t at = 0; at < switches->count; at++) {
        uint64_t guid = switches->list[at].guid;

        if (former && map_find(former, guid) != ROUTE_NO_SWITCH)
            continue;
        trouble_inherit(switches, &switches->list[at]);
        if (!former && forwarding_record(switches->env->fabric, guid))
            readback_inherit(switches, at);
        else
            distrust(tenure, at);
    }
    if (!former)
        multicast_inherit(&tenure->multicast);
    map_release(former);
    apply_distrust(tenure);
}

static void begin_pass(struct tenure *tenure)
{
    if (tenure->map)
        take_map(tenure);
    tenure->switches.recovered = false;
    multicast_retry(&tenure->multicast);
    unicast_begin(&tenure->unicast);
}

static bool pass_is_due(const struct tenure *tenure)
{
    return tenure->map || tenure->unicast.again || tenure->switches.recovered;
}

bool forward_is_busy(const struct forward *forward)
{
    const struct tenure *tenure = forward->tenure;

    return tenure && (tenure->unicast.phase != UNICAST_IDLE || pass_is_due(tenure) ||
                      multicast_is_awaited(&tenure->multicast));
}

void forward_await_trees(struct forward *forward)
{
    multicast_await(&forward->tenure->multicast);
}

bool forward_is_idle(const struct forward *forward)
{
    return !forward->tenure ||
           (!forward_is_busy(forward) && multicast_is_idle(&forward->tenure->multicast));
}

void forward_disown_routes(struct fabric *fabric)
{
    if (!forwarding_routing(fabric))
        return;

    struct routing routing = *forwarding_routing(fabric);
    routing.graph_hash = 0;
    routing.memory.size = 0;
    forwarding_put_routing(fabric, &routing);
}

uint16_t forward_multicast_top(const struct forward *forward)
{
    unsigned blocks = forward->tenure ? forward->tenure->multicast.open_blocks : 0;

    return MIN(LID_MULTICAST_MIN + blocks * MLIDS_PER_BLOCK - 1, LID_MULTICAST_MAX);
}

void forward_audit(struct forward *forward)
{
    if (forward->tenure)
        forward->tenure->audit_wanted = true;
}

usec_t forward_step(struct forward *forward, usec_t now)
{
    struct tenure *tenure = forward->tenure;

    if (!tenure)
        return NEVER;
    tenure->switches.now = now;
    if (tenure->unicast.phase == UNICAST_IDLE && pass_is_due(tenure))
        begin_pass(tenure);
    if (!tenure->switches.map)
        return NEVER;
    for (size_t at = 0; tenure->audit_wanted && at < tenure->switches.count; at++)
        audit_switch(&tenure->audit, &tenure->switches.list[at]);
    tenure->audit_wanted = false;

    unicast_step(&tenure->unicast);
    usec_t trees = multicast_step(&tenure->multicast);
    usec_t audit = audit_step(&tenure->audit);
    usec_t retries = recovery_step(&tenure->switches);
    if (tenure->unicast.phase == UNICAST_IDLE && pass_is_due(tenure))
        return now;
    return MIN(trees, MIN(audit, retries));
}

const struct forward_stats *forward_stats(const struct forward *forward)
{
    return &forward->stats;
}
