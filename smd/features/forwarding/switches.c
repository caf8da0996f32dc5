#include "smd/features/forwarding/switches.h"

#include <stdio.h>

/* No switch has a route while a full sweep rediscovers it, but that ends sooner than this. */
#define BLAME_AFTER (6 * SECOND)

/* To the window a retrial is at another device, so that a dropped Set holds up no other SMP. */
#define RETRIAL_DEVICE(guid) (~(guid))

#define RETRIAL_FIRST (100 * MSEC)
#define RETRIAL_UNANSWERED_MAX (4 * SECOND)
#define RETRIAL_REFUSED_MAX (30 * SECOND)

static const struct alarm_kind tables_unwritten_alarm = {
    .name = "tables-unwritten", .of_tenure = true, .shortfall = true};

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

/* Unless one is planned already. A switch that answered the latest Set is left alone for longer. */
static void trouble_plan_retrial(struct switches *switches, struct switch_state *state,
                                 bool answered)
{
    if (state->retrial.at == NEVER)
        backoff_plan(&state->retrial, switches->now, RETRIAL_FIRST,
                     answered ? RETRIAL_REFUSED_MAX : RETRIAL_UNANSWERED_MAX);
    switches->retry_at = MIN(switches->retry_at, state->retrial.at);
}

static void note_failure(struct switches *switches, struct switch_state *state,
                         enum trouble trouble)
{
    bool first = state->trouble == TROUBLE_NONE;

    state->trouble = MAX(state->trouble, trouble);
    if (first)
        switches->env->switch_failed(switches->env->context, state->guid);
}

void trouble_note_silence(struct switches *switches, struct switch_state *state,
                          enum trouble trouble)
{
    health_worsen(&switches->env->requests->health, switch_id(state), HEALTH_SUSPECT,
                  switches->now);
    note_failure(switches, state, trouble);
}

static uint8_t refusal_of(const struct table_state *table)
{
    return table->attribute == ATTR_LFT ? REFUSED_LFT : REFUSED_MFT;
}

static uint8_t refused_tables(struct switch_state *state)
{
    uint8_t refused = 0;

    FOR_EACH_TABLE (table, state)
        refused |= table->uptake == UPTAKE_GOOD ? 0 : refusal_of(table);
    return refused;
}

void trouble_note_refusal(struct switches *switches, struct switch_state *state,
                          struct table_state *table, enum uptake uptake, const char *how)
{
    if (table->uptake == UPTAKE_GOOD)
        log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                    "switch %s refused a block of its %s table, %s",
                    switches_name(switches, state->guid).text,
                    table->attribute == ATTR_LFT ? "unicast" : "multicast", how);
    table->uptake = MAX(table->uptake, uptake);
    trouble_plan_retrial(switches, state, true);
    note_failure(switches, state, TROUBLE_BLAMED);
    switches->env->switch_refuses(switches->env->context, state->guid, refused_tables(state));
}

static bool is_unsettled(const struct switches *switches, const struct switch_state *state,
                         const struct table_state *table)
{
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);

    if (table->attribute == ATTR_MFT)
        return BITS_ANY(state->suspect);
    return !record || BITS_ANY(record->unsettled);
}

static void review(struct switches *switches, struct switch_state *state)
{
    const struct forward_env *env = switches->env;
    bool had_refused = refused_tables(state), unsettled = false;

    FOR_EACH_TABLE (table, state) {
        if (is_unsettled(switches, state, table))
            unsettled = true;
        else if (table->uptake == UPTAKE_CATCHING_UP)
            table->uptake = UPTAKE_GOOD;
    }
    if (had_refused)
        env->switch_refuses(env->context, state->guid, refused_tables(state));
    if (!unsettled) {
        alarm_clear(&env->fabric->alarms, &tables_unwritten_alarm, state->guid);
        if (!switch_is_silent(switches, state) && !refused_tables(state))
            state->trouble = TROUBLE_NONE;
    } else if (state->trouble == TROUBLE_BLAMED) {
        alarm_raise(&env->fabric->alarms, &tables_unwritten_alarm, state->guid,
                    "switch %s may lack some routes: its tables could not be written",
                    switches_name(switches, state->guid).text);
    }
}

void trouble_review(struct switches *switches)
{
    for (size_t i = 0; i < switches->count; i++)
        if (switches->list[i].trouble != TROUBLE_NONE)
            review(switches, &switches->list[i]);
}

static void trouble_blame(struct switches *switches, struct switch_state *state)
{
    if (state->trouble != TROUBLE_BLAMED) {
        state->trouble = TROUBLE_BLAMED;
        review(switches, state);
    }
}

/* How it failed an earlier master is not known, so no pass waits for it before a retrial. */
static void trouble_inherit(struct switches *switches, struct switch_state *state)
{
    const struct node *node = topology_node(switches->env->fabric->topology, state->guid);

    FOR_EACH_TABLE (table, state) {
        if (node && node->ports[0].refused & refusal_of(table)) {
            table->uptake = UPTAKE_DROPS_SETS;
            state->trouble = TROUBLE_BLAMED;
            trouble_plan_retrial(switches, state, false);
        }
    }
}

static void end_retrial(struct switches *switches, struct switch_state *state,
                        struct table_state *table, enum mad_outcome outcome)
{
    bool still_withheld = false;

    table->on_retrial = false;
    if (outcome != MAD_ANSWERED)
        trouble_plan_retrial(switches, state, false);
    if (outcome == MAD_LOST)
        return;
    table->uptake =
        MIN(table->uptake, outcome == MAD_ANSWERED ? UPTAKE_CATCHING_UP : UPTAKE_REFUSES);
    switches->recovered |= outcome == MAD_ANSWERED || state->withheld;
    FOR_EACH_TABLE (each, state)
        still_withheld |= each->uptake >= UPTAKE_DROPS_SETS || each->on_retrial;
    state->withheld &= still_withheld;
}

static mad_callback on_retrial;

/* With `data`, its Set. Returns false if there is no route. */
static bool ask_for_retrial(struct switches *switches, const struct switch_state *state,
                            uint16_t attribute, uint32_t modifier, const uint8_t *data)
{
    struct mad_request request = {
        .smp = {.method = data ? METHOD_SET : METHOD_GET,
                .attribute = attribute,
                .modifier = modifier},
        .device = RETRIAL_DEVICE(state->guid),
        .callback = on_retrial,
        .context = switches,
    };

    if (data)
        memcpy(request.smp.data, data, SMP_DATA_SIZE);
    return switch_ask(switches, state, &request);
}

static void on_retrial(void *context, const struct mad_result *result)
{
    struct switches *switches = context;
    const struct smp_request *request = result->request;
    struct switch_state *state = switches_find(switches, RETRIAL_DEVICE(result->device));
    struct table_state *table = state ? table_of(state, request->attribute) : NULL;

    switches->now = result->now;
    if (!table || !table->on_retrial)
        return;
    if (request->method == METHOD_SET || result->outcome == MAD_LOST)
        end_retrial(switches, state, table, result->outcome);
    else if (result->outcome ==
             MAD_REFUSED) /* the block is hidden, so only a real write can tell */
        end_retrial(switches, state, table, MAD_ANSWERED);
    else if (!ask_for_retrial(switches, state, request->attribute, request->modifier, result->data))
        end_retrial(switches, state, table, MAD_LOST);
}

/* The block is one that the switch lacks, if there is any. */
static void start_retrial(struct switches *switches, struct switch_state *state,
                          struct table_state *table)
{
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);
    int block = table->attribute == ATTR_MFT ? BITS_FIRST(state->suspect)
                : record                     ? BITS_FIRST(record->unsettled)
                                             : 0;

    /* A write that is under way could be undone by the bytes that were read before it. */
    table->on_retrial = state->writes == 0 &&
                        ask_for_retrial(switches, state, table->attribute, MAX(block, 0), NULL);
    if (!table->on_retrial)
        trouble_plan_retrial(switches, state, false);
}

/* The silence is the whole switch's, and so says nothing of its tables. */
static void acquit_tables(struct switch_state *state)
{
    FOR_EACH_TABLE (table, state)
        table->unanswered = table->unanswered_before = false;
}

/* Twice it has answered the first ping, but nothing about a table: it is not silent at all. */
static void judge_silence(struct switches *switches, struct switch_state *state)
{
    FOR_EACH_TABLE (table, state) {
        if (table->unanswered && (table->unanswered_before || table->uptake >= UPTAKE_REFUSES))
            trouble_note_refusal(switches, state, table, UPTAKE_DROPS_ALL, "by answering all else");
        table->unanswered_before |= table->unanswered;
        table->unanswered = false;
    }
}

static void ping_failed(struct switches *switches, struct switch_state *state,
                        struct device_health *health)
{
    acquit_tables(state);
    health_ask_later(health, switches->now);
    switches->retry_at = MIN(switches->retry_at, health->ask.at);
}

static void on_ping(void *context, const struct mad_result *result)
{
    struct switches *switches = context;
    struct health *all = &switches->env->requests->health;
    struct switch_state *state = switches_find(switches, result->device);
    struct device_health *health = state ? health_find(all, switch_id(state)) : NULL;

    switches->now = result->now;
    if (!health || health->state != HEALTH_SUSPECT)
        return;
    if (result->outcome == MAD_LOST) {
        ping_failed(switches, state, health);
        trouble_blame(switches, state);
        return;
    }
    if (state->trouble != TROUBLE_BLAMED)
        health->ask.interval = 0;
    health_recover(all, health->id, HEALTH_SUSPECT, switches->now);
}

/* The sweep itself asks after a switch that it has found silent. Returns when to look again. */
static usec_t await_answer(struct switches *switches, struct switch_state *state,
                           struct device_health *health)
{
    struct mad_request ping = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_SWITCH_INFO},
        .device = state->guid,
        .callback = on_ping,
        .context = switches,
    };

    state->trouble = MAX(state->trouble, TROUBLE_EXCUSED);
    if (health->state == HEALTH_SILENT) {
        acquit_tables(state);
    } else if (switches->now >= health->ask.at) {
        health->ask.at = NEVER;
        if (!switch_ask(switches, state, &ping))
            ping_failed(switches, state, health);
    }
    if (switches->now >= health->since + BLAME_AFTER)
        trouble_blame(switches, state);
    return MIN(health->state == HEALTH_SUSPECT ? health->ask.at : NEVER,
               state->trouble == TROUBLE_BLAMED ? NEVER : health->since + BLAME_AFTER);
}

/* Returns when to look again. */
static usec_t follow(struct switches *switches, struct switch_state *state)
{
    struct device_health *health = health_find(&switches->env->requests->health, switch_id(state));

    if (health && health->state != HEALTH_ANSWERING)
        return await_answer(switches, state, health);
    if (health && health->change > switches->health_seen) {
        switches->recovered = true;
        judge_silence(switches, state);
    } else if (switches->now < state->retrial.at) {
        return state->retrial.at;
    }
    state->retrial.at = NEVER;
    FOR_EACH_TABLE (table, state)
        if (table->uptake >= UPTAKE_REFUSES && !table->on_retrial)
            start_retrial(switches, state, table);
    return state->retrial.at;
}

usec_t recovery_step(struct switches *switches)
{
    const struct health *health = &switches->env->requests->health;

    if (switches->now < switches->retry_at && switches->health_seen == health->changes)
        return switches->retry_at;

    switches->retry_at = NEVER;
    for (size_t i = 0; i < switches->count; i++) {
        usec_t due = follow(switches, &switches->list[i]);

        switches->retry_at = MIN(switches->retry_at, due);
    }
    switches->health_seen = health->changes;
    return switches->retry_at;
}

static void forget(struct switches *switches, const struct switch_state *state)
{
    const struct forward_env *env = switches->env;

    window_abandon(env->requests->window, RETRIAL_DEVICE(state->guid));
    free(state->found.ports);
    if (state->trouble == TROUBLE_NONE)
        return;
    alarm_clear(&env->fabric->alarms, &tables_unwritten_alarm, state->guid);
    health_recover(&env->requests->health, switch_id(state), HEALTH_SUSPECT, switches->now);
}

void switches_update(struct switches *switches, struct fabric_map *map)
{
    size_t count = map ? map->graph.switch_count : 0;
    struct switch_state *list = map ? xcalloc(count, sizeof(*list)) : NULL;

    for (size_t at = 0; at < switches->count; at++)
        if (!map || map_find(map, switches->list[at].guid) == ROUTE_NO_SWITCH)
            forget(switches, &switches->list[at]);
    for (size_t at = 0; at < count; at++) {
        const struct switch_state *old = switches_find(switches, map->graph.switches[at].guid);

        list[at] = old ? *old
                       : (struct switch_state){
                             .guid = map->graph.switches[at].guid,
                             .audit_next = AUDIT_DONE,
                             .tables = {{.attribute = ATTR_LFT}, {.attribute = ATTR_MFT}},
                             .retrial.at = NEVER,
                         };
        if (!old)
            trouble_inherit(switches, &list[at]);
    }
    free(switches->list);
    switches->list = list;
    switches->count = count;
    switches->map = map;
    switches->retry_at = switches->now;
}
