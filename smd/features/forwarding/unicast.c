#include "smd/features/forwarding/unicast.h"

#include "base/message.h"
#include "smd/features/forwarding/loops.h"
#include "smd/features/forwarding/readback.h"
#include "smd/features/forwarding/trouble.h"

static const struct alarm_kind credit_loop_alarm = {.name = "credit-loop", .of_tenure = true};
static const struct alarm_kind lft_capacity_alarm = {.name = "lft-capacity", .of_tenure = true};
static const struct alarm_kind routing_failed_alarm = {
    .name = "routing-failed", .of_tenure = true, .shortfall = true};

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

static void start_plan(struct unicast *unicast, enum plan_kind kind)
{
    unicast->started = unicast->switches->now;
    unicast->plan = plan_start(unicast->switches, kind);
    unicast->phase = UNICAST_PLANNING;
}

/* Whether the wanted tables already deliver to this node's home LID. */
static bool home_is_routed(const struct unicast *unicast)
{
    const struct route_destination *home = &unicast->switches->map->home;
    uint64_t guid = unicast->switches->list[home->at].guid;

    return lft_port(forwarding_table(fabric_of(unicast), guid), home->lid) == home->port;
}

static bool all_tables_known(const struct unicast *unicast)
{
    for (size_t at = 0; at < unicast->switches->count; at++) {
        const struct switch_state *state = &unicast->switches->list[at];

        if (state->found.ports || !forwarding_record(fabric_of(unicast), state->guid))
            return false;
    }
    return forwarding_missing(fabric_of(unicast), NULL, 0) == 0;
}

static void follow_unchanged_routes(struct unicast *unicast)
{
    const State__Routing *routing = forwarding_routing(fabric_of(unicast));
    struct fabric_map *map = unicast->switches->map;

    if (!multicast_follows(unicast->multicast, map))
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

    if (lid_moves && map->moving_lid && routing->graph && !differs && home_is_routed(unicast) &&
        all_tables_known(unicast)) {
        /* Hosts wait for this, so it goes ahead of whatever else has changed. */
        unicast->again = true;
        start_plan(unicast, PLAN_MOVE_LID);
    } else if (!hopeless &&
               (rebalance || differs || lid_moves || !routing || routing->graph != map->hash)) {
        unicast->rebalance = false;
        start_plan(unicast, rebalance ? PLAN_REBALANCE : PLAN_REPAIR);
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
    usec_t took = unicast->switches->now - unicast->started;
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
}

static void announce_adoption(const struct forward_env *env, const struct route_adoption *adoption)
{
    log_notice("of the %zu entries found in forwarding tables, %zu stay and %zu move",
               adoption->entries, adoption->entries - adoption->moved, adoption->moved);
    env->adopted(env->context, adoption);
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
        if (plan->result.adoption.entries)
            announce_adoption(unicast->switches->env, &plan->result.adoption);
        multicast_follow(unicast->multicast, plan->map, plan->result.forest);
        plan->result.forest = NULL;
    }
    publish(unicast);
}

/* Returns whether a round of cuts has just ended. */
static bool cutting_step(struct unicast *unicast)
{
    if (unicast->phase == UNICAST_REPLICATING_CUTS && is_replicated(unicast)) {
        loops_start_cutting(&unicast->rollout);
        unicast->phase = UNICAST_CUTTING;
    }
    return unicast->phase == UNICAST_CUTTING && fanout_step(&unicast->fanout);
}

void unicast_begin(struct unicast *unicast)
{
    unicast->again = false;
    unicast->phase = UNICAST_READING;
    readback_start(&unicast->fanout, unicast->switches);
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
    while (cutting_step(unicast))
        finish_writing(unicast);
}

void unicast_destroy(struct unicast *unicast)
{
    plan_free(unicast->plan);
    fanout_destroy(&unicast->fanout);
}
