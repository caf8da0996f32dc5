#include "smd/features/forwarding/forward.h"

#include "smd/features/forwarding/audit.h"
#include "smd/features/forwarding/readback.h"

/* All that is forgotten when a tenure ends. */
struct tenure {
    struct switches switches;
    struct unicast unicast;
    struct multicast multicast;
    struct audit audit;
    bool inheriting; /* no pass has begun, so the log still describes the switches */
    bool audit_wanted;

    struct draft draft;

    /* These wait for the next pass. */
    struct snapshot *snapshot;
    bool distrust_all;
    uint64_t *distrusted;
    size_t distrusted_count, distrusted_capacity;
    size_t distrusted_due; /* how many of them came before `snapshot` was taken */
    bool distrust_all_due;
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
    switches_init(&tenure->switches, &forward->env, &forward->stats);
    multicast_init(&tenure->multicast, &tenure->switches);
    unicast_init(&tenure->unicast, &tenure->switches, &tenure->multicast);
    audit_init(&tenure->audit, &tenure->unicast);
    tenure->inheriting = true;
    forward->tenure = tenure;
}

void forward_stop(struct forward *forward)
{
    struct tenure *tenure = forward->tenure;

    if (!tenure)
        return;
    unicast_destroy(&tenure->unicast);
    multicast_destroy(&tenure->multicast);
    switches_destroy(&tenure->switches);
    snapshot_release(tenure->snapshot);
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
    if (!switch_guid) {
        tenure->distrust_all = true;
        return;
    }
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
    snapshot_release(tenure->snapshot);
    tenure->snapshot = draft_finish(&tenure->draft, &forward->env);
    tenure->unicast.rebalance |= rebalance;
    tenure->distrusted_due = tenure->distrusted_count;
    tenure->distrust_all_due = tenure->distrust_all;
}

static void distrust(struct tenure *tenure, uint32_t at)
{
    struct switch_state *state = &tenure->switches.list[at];

    switch_give_another_chance(&tenure->switches, state);
    readback_distrust(&tenure->switches, at);
    multicast_distrust(&tenure->multicast, state);
    audit_unused_blocks(&tenure->audit, state);
}

static void switch_added(void *context, uint32_t at)
{
    struct tenure *tenure = context;
    const struct switches *switches = &tenure->switches;

    if (tenure->inheriting && forwarding_record(switches->env->fabric, switches->list[at].guid))
        readback_inherit(&tenure->switches, at);
    else
        distrust(tenure, at);
}

/* Whether a distrusted switch is read first depends on its ports, so it waits for a snapshot. */
static void apply_distrust(struct tenure *tenure)
{
    size_t due = tenure->distrusted_due;

    for (size_t at = 0; tenure->distrust_all_due && at < tenure->switches.count; at++)
        distrust(tenure, at);
    for (size_t i = 0; i < due; i++) {
        uint32_t at = snapshot_find(tenure->switches.snapshot, tenure->distrusted[i]);

        if (at != ROUTE_NO_SWITCH)
            distrust(tenure, at);
    }
    tenure->distrusted_count -= due;
    if (due)
        memmove(tenure->distrusted, tenure->distrusted + due,
                tenure->distrusted_count * sizeof(*tenure->distrusted));
    tenure->distrust_all &= !tenure->distrust_all_due;
}

static void begin_pass(struct tenure *tenure)
{
    if (tenure->snapshot) {
        switches_update(&tenure->switches, tenure->snapshot, switch_added, tenure);
        tenure->snapshot = NULL;
        if (tenure->inheriting)
            multicast_inherit(&tenure->multicast);
        tenure->inheriting = false;
        apply_distrust(tenure);
    }
    tenure->switches.recovered = false;
    multicast_retry(&tenure->multicast);
    unicast_begin(&tenure->unicast);
}

static bool pass_is_due(const struct tenure *tenure)
{
    return tenure->snapshot || tenure->unicast.again || tenure->switches.recovered;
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
    if (tenure->inheriting)
        return NEVER;
    for (size_t at = 0; tenure->audit_wanted && at < tenure->switches.count; at++)
        audit_switch(&tenure->audit, &tenure->switches.list[at]);
    tenure->audit_wanted = false;

    unicast_step(&tenure->unicast);
    usec_t trees = multicast_step(&tenure->multicast);
    usec_t audit = audit_step(&tenure->audit);
    usec_t probes = switches_step(&tenure->switches);
    if (tenure->unicast.phase == UNICAST_IDLE && pass_is_due(tenure))
        return now;
    return MIN(trees, MIN(audit, probes));
}

const struct forward_stats *forward_stats(const struct forward *forward)
{
    return &forward->stats;
}
