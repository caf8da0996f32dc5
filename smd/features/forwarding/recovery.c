#include "smd/features/forwarding/recovery.h"

#include "smd/features/forwarding/trouble.h"

/* No switch has a route while a full sweep rediscovers it, but that ends sooner than this. */
#define BLAME_AFTER (6 * SECOND)

/* To the window a retrial is at another device, so that a dropped Set holds up no other SMP. */
#define RETRIAL_DEVICE(guid) (~(guid))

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

void recovery_abandon(struct switches *switches, const struct switch_state *state)
{
    window_abandon(switches->env->requests->window, RETRIAL_DEVICE(state->guid));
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

static void ping(struct switches *switches, struct switch_state *state,
                 struct device_health *health)
{
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_SWITCH_INFO},
        .device = state->guid,
        .callback = on_ping,
        .context = switches,
    };

    health->ask.at = NEVER;
    if (!switch_ask(switches, state, &request))
        ping_failed(switches, state, health);
}

/* The sweep itself asks after a switch that it has found silent. Returns when to look again. */
static usec_t await_answer(struct switches *switches, struct switch_state *state,
                           struct device_health *health)
{
    state->trouble = MAX(state->trouble, TROUBLE_EXCUSED);
    if (health->state == HEALTH_SILENT)
        acquit_tables(state);
    else if (switches->now >= health->ask.at)
        ping(switches, state, health);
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
