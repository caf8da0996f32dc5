#include "smd/features/forwarding/forward.h"

#include "smd/features/forwarding/unicast.h"

/*
 * A lone request costs several times as much in wake-ups as one of a burst. Unused multicast
 * blocks are many and seldom wrong, so they are read more slowly still.
 */
#define REST_PER_BLOCK (4 * MSEC)
#define REST_PER_UNUSED_BLOCK (40 * MSEC)
#define REST_FOR_ROUTE SECOND
#define AUDIT_BURST 128

/* `audit_next` counts unicast blocks, and then each position of each multicast block. */
#define FIRST_MFT_ROW (LFT_CHUNKS_MAX * CHUNK_BLOCKS)

struct forward {
    struct forward_env env;
    struct switches switches;
    struct unicast unicast;
    struct multicast multicast;
    struct {
        struct transfer_client client;
        bool wanted, running;
        size_t next_switch;
        unsigned in_flight;
        usec_t resume_at;
    } audit;

    struct draft draft;

    /* These wait for the next pass. */
    struct fabric_map *map;
    uint64_t *distrusted; /* 0 stands for every switch */
    size_t distrusted_count, distrusted_capacity;
    size_t distrusted_due; /* how many of them came before `map` was made */
};

static void note_mismatch(struct forward *forward, const struct switch_state *state,
                          const char *table, unsigned block)
{
    struct switches *switches = &forward->switches;

    switches->env->stats->audit_mismatches++;
    log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                "block %u of the %s table of switch %s is not as it should be; mending it", block,
                table, switches_name(switches, state->guid).text);
}

static void compare_lft(struct forward *forward, struct switch_state *state, unsigned block,
                        const uint8_t *data)
{
    const struct fabric *fabric = forward->env.fabric;
    const uint8_t *wanted = lft_block(forwarding_table(fabric, state->guid), block);

    /* The tables are changing, so it is read again afterwards. */
    if (forward->unicast.phase != UNICAST_IDLE) {
        state->audit_next = MIN(state->audit_next, block);
        return;
    }
    if (state->found.ports || !wanted || !memcmp(wanted, data, LIDS_PER_BLOCK))
        return;
    note_mismatch(forward, state, "unicast", block);
    bit_set(state->unread, block);
    forward->unicast.again = true;
}

static void compare_mft(struct forward *forward, struct switch_state *state, uint32_t modifier,
                        const uint8_t *data)
{
    unsigned block = MFT_MODIFIER_BLOCK(modifier);
    uint8_t wanted[SMP_DATA_SIZE];

    trees_block(forward->env.fabric, state->guid, block, MFT_MODIFIER_POSITION(modifier), wanted);
    if (bit_test(state->suspect, block) || !memcmp(wanted, data, sizeof(wanted)))
        return;
    note_mismatch(forward, state, "multicast", block);
    multicast_suspect(&forward->multicast, state, block);
}

static void block_read(void *context, const struct transfer *transfer)
{
    struct forward *forward = context;
    struct switch_state *state = transfer->state;

    forward->audit.in_flight--;
    if (!state || !transfer->data)
        return;
    if (transfer->request->attribute == ATTR_LFT)
        compare_lft(forward, state, transfer->request->modifier, transfer->data);
    else
        compare_mft(forward, state, transfer->request->modifier, transfer->data);
}

static bool ask(struct forward *forward, const struct switch_state *state, uint16_t attribute,
                uint32_t modifier, usec_t rest)
{
    if (!transfer_start(&forward->audit.client, state->guid, 0, attribute, modifier, NULL))
        return false;
    forward->audit.in_flight++;
    forward->audit.resume_at += rest;
    return true;
}

/* Returns false when the switch is done, or does not answer. */
static bool read_next(struct forward *forward, uint32_t at)
{
    struct switches *switches = &forward->switches;
    struct switch_state *state = &switches->list[at];
    const struct lft *wanted = forwarding_table(switches->env->fabric, state->guid);

    if (lft_block(wanted, state->audit_next))
        return ask(forward, state, ATTR_LFT, state->audit_next++, REST_PER_BLOCK);

    unsigned row = MAX(state->audit_next, FIRST_MFT_ROW) - FIRST_MFT_ROW;
    unsigned positions = map_mft_positions(switches->map, at), block = row / positions;
    bool used = block < forward->multicast.block_count;
    state->audit_next = FIRST_MFT_ROW + row + 1;
    return block < map_mft_blocks(switches->map, at) &&
           (used || !switches->map->facts[at].obeys_top) &&
           ask(forward, state, ATTR_MFT, MFT_MODIFIER(block, row % positions),
               used ? REST_PER_BLOCK : REST_PER_UNUSED_BLOCK);
}

/* No switch is in reach until a full sweep has found it again. */
static bool must_wait(const struct switches *switches, const struct switch_state *state)
{
    const struct forward_env *env = switches->env;

    return state->trouble != TROUBLE_BLAMED &&
           (switch_is_silent(switches, state) ||
            !env->address(env->context, state->guid, &(struct smp_request){0}));
}

/* One block from each switch, so that a silent one holds up little, and all are asked at once. */
static void read_burst(struct forward *forward)
{
    struct switches *switches = &forward->switches;
    bool waiting = false;

    for (size_t i = 0; i < switches->count && forward->audit.in_flight < AUDIT_BURST; i++) {
        uint32_t at = forward->audit.next_switch++ % switches->count;
        struct switch_state *state = &switches->list[at];

        if (state->audit_next == AUDIT_DONE)
            continue;
        if (must_wait(switches, state))
            waiting = true;
        else if (!read_next(forward, at))
            state->audit_next = AUDIT_DONE;
    }
    forward->audit.running = forward->audit.in_flight > 0 || waiting;
    if (!forward->audit.in_flight)
        forward->audit.resume_at += REST_FOR_ROUTE;
}

/*
 * Reads tables back at a gentle pace, a little from each switch in turn. It changes nothing itself:
 * a block that differs is marked, and the ordinary passes mend it.
 */
static usec_t audit_step(struct forward *forward)
{
    usec_t now = forward->switches.now;

    if (!forward->audit.running || forward->audit.in_flight ||
        forward->unicast.phase != UNICAST_IDLE)
        return NEVER;
    if (now < forward->audit.resume_at)
        return forward->audit.resume_at;
    forward->audit.resume_at = now;
    read_burst(forward);
    return forward->audit.running && !forward->audit.in_flight ? forward->audit.resume_at : NEVER;
}

struct forward *forward_new(const struct forward_env *env)
{
    struct forward *forward = xcalloc(1, sizeof(*forward));

    forward->env = *env;
    forward->switches.env = &forward->env;
    forward->switches.health_seen = env->requests->health.changes;
    multicast_init(&forward->multicast, &forward->switches);
    forward->unicast.switches = &forward->switches;
    forward->unicast.multicast = &forward->multicast;
    forward->audit.client = (struct transfer_client){&forward->switches, forward, block_read};
    return forward;
}

void forward_free(struct forward *forward)
{
    if (!forward)
        return;
    plan_free(forward->unicast.plan);
    free(forward->unicast.fanout.turns);
    multicast_destroy(&forward->multicast);

    struct fabric_map *last = forward->switches.map;
    switches_update(&forward->switches, NULL);
    requests_cancel(forward->env.requests, &forward->switches);
    map_release(last);
    map_release(forward->map);
    draft_discard(&forward->draft);
    free(forward->switches.room.ports);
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

void forward_move_lid(struct forward *forward, struct plan *plan)
{
    assert(!forward->map && !forward->switches.map);
    forward->map = map_hold(plan->map);
    forward->unicast.plan = plan;
}

/* Nothing is known of the switch's tables. */
static void distrust(struct forward *forward, uint32_t at)
{
    struct switches *switches = &forward->switches;
    struct switch_state *state = &switches->list[at];
    bool live = switches->map->facts[at].live;
    unsigned used_rows = forward->multicast.open_blocks * map_mft_positions(switches->map, at);

    health_recover(&forward->env.requests->health, switch_id(state), HEALTH_SUSPECT, switches->now);
    memset(state->unread, live ? 0xff : 0, sizeof(state->unread));
    memset(state->blank, live ? 0 : 0xff, sizeof(state->blank));
    /* If a live one stays silent, its copy is still the best guess at what it holds. */
    if (!live) {
        free(state->found.ports);
        state->found = (struct lft){0};
    }
    for (unsigned block = 0; block < forward->multicast.block_count; block++)
        multicast_suspect(&forward->multicast, state, block);
    /* Another SM may have left entries in the blocks that no group uses. */
    state->audit_next = MIN(state->audit_next, FIRST_MFT_ROW + used_rows);
    forward->audit.running = true;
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

/* What the log leaves open about the switch. */
static void readback_inherit(struct switches *switches, uint32_t at)
{
    struct switch_state *state = &switches->list[at];
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);
    unsigned missing = forwarding_missing_of(switches->env->fabric, state->guid);

    for (unsigned i = 0; i < LFT_CHUNKS_MAX; i++)
        state->unread[i] = (missing >> i & 1 ? UINT64_MAX : record->unsettled[i]) &
                           bits_below(record->lid_count / LIDS_PER_BLOCK, i);
}

/* With the tenure's first map, the log still describes the switches. */
static void take_map(struct forward *forward)
{
    struct switches *switches = &forward->switches;
    struct fabric_map *former = switches->map;

    switches_update(switches, forward->map);
    forward->map = NULL;
    for (uint32_t at = 0; at < switches->count; at++) {
        uint64_t guid = switches->list[at].guid;

        if (former && map_find(former, guid) != ROUTE_NO_SWITCH)
            continue;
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

uint16_t forward_multicast_top(const struct forward *forward)
{
    unsigned blocks = forward->multicast.open_blocks;

    return MIN(LID_MULTICAST_MIN + blocks * MLIDS_PER_BLOCK - 1, LID_MULTICAST_MAX);
}

void forward_audit(struct forward *forward)
{
    forward->audit.wanted = true;
}

usec_t forward_step(struct forward *forward, usec_t now)
{
    forward->switches.now = now;
    if (forward->unicast.phase == UNICAST_IDLE && pass_is_due(forward)) {
        if (forward->map)
            take_map(forward);
        forward->switches.recovered = false;
        multicast_retry(&forward->multicast);
        unicast_begin(&forward->unicast);
    }
    if (!forward->switches.map)
        return NEVER;
    for (size_t at = 0; forward->audit.wanted && at < forward->switches.count; at++)
        forward->switches.list[at].audit_next = 0;
    forward->audit.running |= forward->audit.wanted;
    forward->audit.wanted = false;

    unicast_step(&forward->unicast);
    usec_t trees = multicast_step(&forward->multicast);
    usec_t audit = audit_step(forward);
    usec_t retries = recovery_step(&forward->switches);
    if (forward->unicast.phase == UNICAST_IDLE &&
        (pass_is_due(forward) || !plan_make_room(&forward->switches)))
        return now;
    return MIN(trees, MIN(audit, retries));
}
