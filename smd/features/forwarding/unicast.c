#include "smd/features/forwarding/unicast.h"

#include "base/message.h"

static const struct alarm_kind credit_loop_alarm = {.name = "credit-loop", .of_tenure = true};
static const struct alarm_kind lft_capacity_alarm = {.name = "lft-capacity", .of_tenure = true};
static const struct alarm_kind routing_failed_alarm = {
    .name = "routing-failed", .of_tenure = true, .shortfall = true};

/* As far as the old table or the new one reaches. */
static unsigned block_count(const struct switches *switches, uint32_t at)
{
    const struct lft_record *record =
        forwarding_record(switches->env->fabric, switches->list[at].guid);

    return map_lft_blocks(switches->map, at,
                          MAX(switches->map->lid_count, record ? record->lid_count : 0));
}

/* Returns where the block goes in the switch's own copy, which starts as the wanted table. */
static uint8_t *found_block(const struct switches *switches, uint32_t at, unsigned block)
{
    struct lft *found = &switches->list[at].found;
    const struct lft *wanted = forwarding_table(switches->env->fabric, switches->list[at].guid);
    uint32_t end = (block + 1) * LIDS_PER_BLOCK;

    if (!found->ports && wanted->lid_count)
        *found = (struct lft){xmemdup(wanted->ports, wanted->lid_count), wanted->lid_count};
    if (found->lid_count < end) {
        /* Blocks come in order, so this is the same size nearly every time. */
        found->ports = xreallocarray(found->ports, block_count(switches, at), LIDS_PER_BLOCK);
        memset(found->ports + found->lid_count, LFT_NO_PORT, end - found->lid_count);
        found->lid_count = end;
    }
    return found->ports + block * LIDS_PER_BLOCK;
}

static bool read_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct switch_state *state = &((struct switches *)context)->list[at];
    int block = BITS_FIRST(state->unread);

    if (block < 0 || !transfer_start(client, state->guid, at, ATTR_LFT, block, NULL))
        return false;
    bit_clear(state->unread, block);
    return true;
}

/* A chunk that never came from a peer is as good from the switch, if its hash is right. */
static void recover_chunks(struct fabric *fabric, struct switch_state *state)
{
    const struct lft_record *record = forwarding_record(fabric, state->guid);

    if (!record || state->found.lid_count < record->lid_count)
        return;

    struct lft found = {state->found.ports, record->lid_count};
    for (unsigned i = 0; i < lft_chunk_count(record->lid_count); i++)
        forwarding_fill(fabric, (struct chunk_id){state->guid, record->hashes[i], i},
                        lft_chunk(&found, i));

    const struct lft *wanted = forwarding_table(fabric, state->guid);
    if (!forwarding_missing_of(fabric, state->guid) && wanted->lid_count &&
        wanted->lid_count == state->found.lid_count &&
        !memcmp(wanted->ports, found.ports, wanted->lid_count)) {
        free(state->found.ports);
        state->found = (struct lft){0};
    }
}

static void block_read(void *context, const struct transfer *transfer)
{
    struct switches *switches = context;
    struct switch_state *state = transfer->state;
    struct fabric *fabric = switches->env->fabric;
    unsigned block = transfer->request->modifier;
    const uint8_t *wanted = lft_block(forwarding_table(fabric, state->guid), block);

    if (!transfer->data)
        bit_set(switch_is_silent(switches, state) ? state->unread : state->blank, block);
    /* While a chunk is missing, the bytes to compare with may still change. */
    else if (state->found.ports || !wanted || memcmp(wanted, transfer->data, LIDS_PER_BLOCK) != 0 ||
             forwarding_missing_of(fabric, state->guid))
        memcpy(found_block(switches, transfer->at, block), transfer->data, LIDS_PER_BLOCK);
    /* Now, because hashing all the tables in one step would hold up heartbeats. */
    if (state->found.ports && !BITS_ANY(state->unread))
        recover_chunks(fabric, state);
}

/* A pass first reads every `unread` block of the switches that answer. */
void unicast_begin(struct unicast *unicast)
{
    struct switches *switches = unicast->switches;

    unicast->again = false;
    unicast->phase = UNICAST_READING;
    for (size_t at = 0; at < switches->count; at++) {
        uint64_t *unread = switches->list[at].unread;
        unsigned blocks = bits_first(unread, LFT_CHUNKS_MAX) < 0 ? 0 : block_count(switches, at);

        for (unsigned i = 0; i < LFT_CHUNKS_MAX; i++)
            unread[i] &= bits_below(blocks, i);
    }
    fanout_start(&unicast->fanout, switches, switches->count, read_next, block_read, switches);
}

/* Afterwards: returns whether a switch that answers differs from its wanted table. */
static bool readback_finish(struct switches *switches)
{
    struct fabric *fabric = switches->env->fabric;
    bool differs = false;

    for (size_t at = 0; at < switches->count; at++) {
        struct switch_state *state = &switches->list[at];

        if (state->found.ports)
            recover_chunks(fabric, state);
        differs |= !switch_is_silent(switches, state) &&
                   table_of(state, ATTR_LFT)->uptake < UPTAKE_DROPS_SETS &&
                   (state->found.ports || BITS_ANY(state->blank) ||
                    !forwarding_record(fabric, state->guid));
    }
    return differs;
}

static struct fabric *fabric_of(const struct unicast *unicast)
{
    return unicast->switches->env->fabric;
}

/* They come from the log, so that a successor raises them too. */
static void review_alarms(struct fabric *fabric)
{
    const State__Routing *routing = forwarding_routing(fabric);

    if (routing && routing->credit_loop)
        alarm_raise(&fabric->alarms, &credit_loop_alarm, 0,
                    "the routes of routing_engine %s can deadlock: %s", routing->engine,
                    routing->credit_loop);
    else
        alarm_clear_kind(&fabric->alarms, &credit_loop_alarm);
    if (routing && routing->lids_beyond_capacity)
        alarm_raise(&fabric->alarms, &lft_capacity_alarm, 0,
                    "%" PRIu32 " LIDs do not fit the forwarding table of every switch, and cannot "
                    "be reached through those switches",
                    routing->lids_beyond_capacity);
    else
        alarm_clear_kind(&fabric->alarms, &lft_capacity_alarm);
}

static void log_unsettled(const struct switches *switches)
{
    struct fabric *fabric = switches->env->fabric;

    for (size_t at = 0; at < switches->count; at++) {
        const struct switch_state *state = &switches->list[at];
        uint64_t unsettled[LFT_CHUNKS_MAX];
        const struct lft_record *record = forwarding_record(fabric, state->guid);

        /* Where a copy differs, what the log already says stands too. */
        for (unsigned i = 0; record && i < LFT_CHUNKS_MAX; i++)
            unsettled[i] = (state->unread[i] | state->blank[i] |
                            (state->found.ports ? record->unsettled[i] : 0)) &
                           bits_below(record->lid_count / LIDS_PER_BLOCK, i);
        if (record)
            forwarding_put_unsettled(fabric, state->guid, unsettled);
    }
}

static void settle(struct unicast *unicast)
{
    log_unsettled(unicast->switches);
    plan_free(unicast->plan);
    unicast->plan = NULL;
    unicast->phase = UNICAST_IDLE;
    review_alarms(fabric_of(unicast));
    trouble_review(unicast->switches);
}

static void await_standbys(struct unicast *unicast, enum unicast_phase phase)
{
    unicast->mark = journal_mark(&fabric_of(unicast)->journal);
    unicast->phase = phase;
}

static bool is_replicated(const struct unicast *unicast)
{
    return journal_replicated(&fabric_of(unicast)->journal, unicast->mark);
}

static void finish_writing(struct unicast *unicast)
{
    if (!loops_find(&unicast->rollout)) {
        settle(unicast);
        return;
    }
    log_unsettled(unicast->switches);
    await_standbys(unicast, UNICAST_REPLICATING_CUTS);
}

/* Whether all tables are known, and already deliver to this node's home LID. */
static bool home_is_routed(const struct unicast *unicast)
{
    const struct route_destination *home = &unicast->switches->map->home;
    uint64_t guid = unicast->switches->list[home->at].guid;

    for (size_t at = 0; at < unicast->switches->count; at++) {
        const struct switch_state *state = &unicast->switches->list[at];

        if (state->found.ports || !forwarding_record(fabric_of(unicast), state->guid))
            return false;
    }
    return forwarding_missing(fabric_of(unicast), NULL, 0) == 0 &&
           lft_port(forwarding_table(fabric_of(unicast), guid), home->lid) == home->port;
}

static void follow_unchanged_routes(struct unicast *unicast)
{
    const State__Routing *routing = forwarding_routing(fabric_of(unicast));
    struct fabric_map *map = unicast->switches->map;

    if (!unicast->multicast->map || unicast->multicast->map->hash != map->hash)
        multicast_follow(unicast->multicast, map,
                         route_forest_recall(&map->graph, routing ? from_wire(routing->memory)
                                                                  : (struct bytes){0}));
}

static void forget_failure(struct unicast *unicast)
{
    unicast->unroutable = 0;
    alarm_clear_kind(&fabric_of(unicast)->alarms, &routing_failed_alarm);
}

static void decide(struct unicast *unicast)
{
    struct fabric *fabric = fabric_of(unicast);
    const struct fabric_map *map = unicast->switches->map;
    bool differs = readback_finish(unicast->switches);
    const State__Routing *routing = forwarding_routing(fabric);
    uint64_t settings = plan_settings_hash(fabric->policy);
    bool rebalance = unicast->rebalance || (routing && routing->settings != settings);
    bool lid_moves =
        routing && (routing->moving_lid != map->moving_lid || routing->home_lid != map->home.lid);
    bool hopeless = !unicast->rebalance && unicast->unroutable == (map->hash ^ settings);

    unicast->phase = UNICAST_PLANNING;
    if (unicast->plan)
        return;
    if (lid_moves && map->moving_lid && routing->graph && !differs && home_is_routed(unicast)) {
        /* Hosts wait for this, so it goes ahead of whatever else has changed. */
        unicast->again = true;
        unicast->plan = plan_start(unicast->switches, PLAN_MOVE_LID);
    } else if (!hopeless &&
               (rebalance || differs || lid_moves || !routing || routing->graph != map->hash)) {
        unicast->rebalance = false;
        unicast->plan = plan_start(unicast->switches, rebalance ? PLAN_REBALANCE : PLAN_REPAIR);
    } else {
        if (!hopeless)
            forget_failure(unicast);
        follow_unchanged_routes(unicast);
        settle(unicast);
    }
}

static State__Routing describe_routing(const struct plan *plan, const State__Routing *old)
{
    const struct route_result *result = &plan->result;
    bool keeps_loads = result->inherited && old && !result->adoption.entries;
    State__Routing routing = STATE__ROUTING__INIT;

    routing.graph = plan->map->hash;
    routing.settings = plan->settings_hash;
    routing.engine = (char *)result->engine;
    routing.memory = (ProtobufCBinaryData){result->memory_size, result->memory};
    routing.credit_loop = result->verdict.credit_loop ? (char *)result->verdict.problem : NULL;
    routing.lids_beyond_capacity = result->verdict.beyond_capacity;
    routing.has_inherited_load = routing.has_fresh_load = result->inherited;
    routing.inherited_load = keeps_loads ? old->inherited_load : result->adoption.kept_load;
    routing.fresh_load = keeps_loads ? old->fresh_load : result->adoption.fresh_load;
    if (old && plan->kind == PLAN_MOVE_LID)
        routing = *old;
    routing.moving_lid = plan->map->moving_lid;
    routing.home_lid = plan->map->home.lid;
    return routing;
}

static void announce(struct unicast *unicast, const State__Routing *old)
{
    const struct route_result *result = &unicast->plan->result;
    const struct route_adoption *adoption = &result->adoption;
    usec_t took = unicast->switches->now - unicast->plan->started;
    size_t blocks = 0;

    for (size_t at = 0; at < unicast->switches->count; at++)
        for (size_t i = 0; i < LFT_CHUNKS_MAX; i++)
            blocks += __builtin_popcountll(unicast->plan->switches[at].record.unsettled[i]);
    unicast->switches->env->stats->routings++;
    unicast->switches->env->stats->routing_time += took;
    if (old && strcmp(old->engine, result->engine) != 0)
        log_notice("the routing engine changed from %s to %s%s%s", old->engine, result->engine,
                   result->warning[0] ? ": " : "", result->warning);
    else if (result->warning[0] && (!unicast->explained || unicast->plan->kind == PLAN_REBALANCE))
        log_warning("routing with %s: %s", result->engine, result->warning);
    unicast->explained = result->warning[0];
    log_info("routed %zu switches with %s in %" PRId64 " ms: %zu blocks to write",
             unicast->switches->count, result->engine, took / MSEC, blocks);
    if (!adoption->entries)
        return;
    log_notice("of the %zu entries found in forwarding tables, %zu stay and %zu move",
               adoption->entries, adoption->entries - adoption->moved, adoption->moved);
    unicast->switches->env->adopted(unicast->switches->env->context, adoption);
}

/* A long run of records may reach a successor in part, so the routing is void until the last. */
static void publish(struct unicast *unicast)
{
    struct fabric *fabric = fabric_of(unicast);
    struct plan *plan = unicast->plan;
    State__Routing routing = describe_routing(plan, forwarding_routing(fabric));
    uint64_t graph_hash = routing.graph;

    routing.graph = 0;
    fabric_put(fabric, &routing_table, NULL, &routing.base);
    forwarding_erase_others(fabric, &plan->graph);
    for (size_t at = 0; at < plan->graph.switch_count; at++)
        forwarding_put(fabric, plan->graph.switches[at].guid, &plan->switches[at].record,
                       plan->store, route_table(&plan->result.tables, at));
    routing = *forwarding_routing(fabric);
    routing.graph = graph_hash;
    fabric_put(fabric, &routing_table, NULL, &routing.base);
    await_standbys(unicast, UNICAST_REPLICATING);
}

static void reject_plan(struct unicast *unicast)
{
    struct plan *plan = unicast->plan;
    const char *problem = plan->result.verdict.problem;

    alarm_raise(&fabric_of(unicast)->alarms, &routing_failed_alarm, 0,
                "no new routes were written, because none passed the check: %s",
                problem[0] ? problem : plan->result.warning);
    unicast->unroutable = plan->map->hash ^ plan->settings_hash;
    plan_give_back(plan, unicast->switches);
    follow_unchanged_routes(unicast);
    settle(unicast);
}

static void accept_plan(struct unicast *unicast)
{
    struct plan *plan = unicast->plan;

    if (plan->kind != PLAN_MOVE_LID) {
        forget_failure(unicast);
        announce(unicast, forwarding_routing(fabric_of(unicast)));
        multicast_follow(unicast->multicast, plan->map, plan->result.forest);
        plan->result.forest = NULL;
    }
    publish(unicast);
}

void unicast_step(struct unicast *unicast)
{
    if (unicast->phase == UNICAST_READING && fanout_step(&unicast->fanout))
        decide(unicast);
    if (unicast->phase == UNICAST_PLANNING && unicast->plan->state == PLAN_FINISHED)
        (unicast->plan->result.usable ? accept_plan : reject_plan)(unicast);
    if (unicast->phase == UNICAST_REPLICATING && is_replicated(unicast)) {
        rollout_start(&unicast->rollout, unicast->switches, unicast->plan, &unicast->fanout);
        unicast->phase = UNICAST_WRITING;
    }
    if (unicast->phase == UNICAST_WRITING && rollout_step(&unicast->rollout))
        finish_writing(unicast);
    for (;; finish_writing(unicast)) {
        if (unicast->phase == UNICAST_REPLICATING_CUTS && is_replicated(unicast)) {
            loops_start_cutting(&unicast->rollout);
            unicast->phase = UNICAST_CUTTING;
        }
        if (unicast->phase != UNICAST_CUTTING || !fanout_step(&unicast->fanout))
            return;
    }
}
