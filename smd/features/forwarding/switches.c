#include "smd/features/forwarding/switches.h"

#include <stdio.h>

#include "smd/features/forwarding/retrial.h"

#define RETRY_FIRST (100 * MSEC)
#define RETRY_UNANSWERED_MAX (4 * SECOND)
#define RETRY_REFUSED_MAX (30 * SECOND)
/* No switch has a route while a full sweep rediscovers it, but that ends sooner than this. */
#define BLAME_AFTER (6 * SECOND)

/* Each loss has already cost the window's own retries. */
#define LOSSES_MAX 4
/* Sets of one block that are lost, while Gets show that none applied. */
#define DROPS_MAX 2

/* The window's tag. */
#define TAG_AT(tag) ((uint32_t)(tag))
#define TAG_LOSS (UINT64_C(1) << 32)
#define TAG_LOSSES(tag) ((tag) >> 32 & 0xff)
#define TAG_AFTER_LOSS (UINT64_C(1) << 40) /* the request before this one was lost */
#define TAG_WRITE (UINT64_C(1) << 41)
#define TAG_IGNORED (UINT64_C(1) << 42) /* the Set was answered with other contents */
#define TAG_DROP (UINT64_C(1) << 48)
#define TAG_DROPS(tag) ((tag) >> 48 & 0xff)

static const struct alarm_kind tables_unwritten_alarm = {
    .name = "tables-unwritten", .of_tenure = true, .shortfall = true};

struct switch_state *switches_find(const struct switches *switches, uint64_t guid)
{
    uint32_t at = switches->snapshot ? snapshot_find(switches->snapshot, guid) : ROUTE_NO_SWITCH;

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

static struct health *health_in(const struct switches *switches)
{
    return &switches->env->requests->health;
}

static struct device_id id_of(const struct switch_state *state)
{
    return (struct device_id){.node_guid = state->guid};
}

bool switch_is_silent(const struct switches *switches, const struct switch_state *state)
{
    return health_of(health_in(switches), id_of(state)) != HEALTH_ANSWERING;
}

void switch_give_another_chance(struct switches *switches, const struct switch_state *state)
{
    health_recover(health_in(switches), id_of(state), HEALTH_SUSPECT, switches->now);
}

static void plan_retrial(struct switches *switches, struct switch_state *state, usec_t longest)
{
    if (state->retrial.at == NEVER)
        backoff_plan(&state->retrial, switches->now, RETRY_FIRST, longest);
    switches->retry_at = MIN(switches->retry_at, state->retrial.at);
}

static void note_failure(struct switches *switches, struct switch_state *state, bool silent)
{
    bool first = !state->troubled;

    state->troubled = true;
    if (silent)
        health_worsen(health_in(switches), id_of(state), HEALTH_SUSPECT, switches->now);
    else
        plan_retrial(switches, state, RETRY_REFUSED_MAX);
    if (first)
        switches->env->switch_failed(switches->env->context, state->guid);
}

static void count_transfer(struct forward_stats *stats, const struct smp_request *request)
{
    if (request->method != METHOD_SET)
        return;
    stats->lft_blocks_written += request->attribute == ATTR_LFT;
    stats->mft_blocks_written += request->attribute == ATTR_MFT;
}

static mad_callback transfer_answered;

static bool submit(struct transfer_client *client, struct switch_state *state,
                   struct smp_request *request, uint64_t tag)
{
    struct switches *switches = client->switches;
    const struct forward_env *env = switches->env;

    if (!env->address(env->context, state->guid, request)) {
        note_failure(switches, state, true);
        return false;
    }
    count_transfer(switches->stats, request);
    requests_submit(env->requests, &(struct mad_request){
                                       .smp = *request,
                                       .device = state->guid,
                                       .owner = switches,
                                       .callback = transfer_answered,
                                       .context = client,
                                       .tag = tag,
                                   });
    return true;
}

static void set_refused(struct switches *switches, struct switch_state *state, uint8_t tables)
{
    state->refused = tables;
    switches->env->switch_refuses(switches->env->context, state->guid, tables);
}

static void note_refusal(struct switches *switches, struct switch_state *state, uint8_t table,
                         const char *how)
{
    if (!(state->refused & table))
        log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                    "switch %s refused a block of its %s table, %s",
                    switches_name(switches, state->guid).text,
                    table == REFUSED_LFT ? "unicast" : "multicast", how);
    state->blamed = true;
    state->failing |= table;
    note_failure(switches, state, false);
    set_refused(switches, state, state->refused | table);
}

static void note_status(struct switches *switches, struct switch_state *state,
                        const struct mad_result *result)
{
    char how[32];

    snprintf(how, sizeof(how), "with status 0x%04x", result->status);
    note_refusal(switches, state, table_of(result->request->attribute), how);
}

/* A Get has shown that the Set did not apply. Returns whether it is sent again. */
static bool write_again(struct transfer_client *client, struct switch_state *state,
                        const struct mad_result *result)
{
    struct smp_request request = *result->request;
    uint8_t table = table_of(request.attribute);

    if (result->tag & TAG_IGNORED) {
        note_refusal(client->switches, state, table, "and kept what it held");
        return false;
    }
    if (TAG_DROPS(result->tag) >= DROPS_MAX || state->dropping & table) {
        state->dropping |= table;
        note_refusal(client->switches, state, table, "by answering only Gets");
        return false;
    }
    request.method = METHOD_SET;
    return submit(client, state, &request, result->tag & ~TAG_AFTER_LOSS);
}

/*
 * Returns whether the transfer goes on. A Set that is lost may have applied, so the block is read,
 * and written again only if it differs. Two losses in a row mean that the switch is silent.
 */
static bool try_again(struct transfer_client *client, struct switch_state *state,
                      const struct mad_result *result)
{
    struct smp_request request = *result->request;
    bool was_set = request.method == METHOD_SET;
    uint64_t tag = result->tag;

    request.method = METHOD_GET;
    if (result->outcome != MAD_LOST)
        return was_set ? submit(client, state, &request, tag | TAG_IGNORED)
                       : write_again(client, state, result);
    if (switch_is_silent(client->switches, state) || (tag & TAG_AFTER_LOSS) ||
        TAG_LOSSES(tag) == LOSSES_MAX) {
        state->blamed = true;
        state->unanswered |= result->abandoned ? 0 : table_of(request.attribute);
        note_failure(client->switches, state, true);
        return false;
    }
    if (was_set && !result->abandoned)
        tag += TAG_DROP;
    return submit(client, state, &request, (tag + TAG_LOSS) | TAG_AFTER_LOSS);
}

/* A switch need not keep LID 0's entry, and may show port 0 where there is no route. */
static bool holds_routes(const struct smp_request *wanted, const uint8_t *held)
{
    for (unsigned i = wanted->modifier == 0; i < LIDS_PER_BLOCK; i++)
        if (held[i] != wanted->data[i] && (held[i] != 0 || wanted->data[i] != LFT_NO_PORT))
            return false;
    return true;
}

/* A switch need not keep its own port in a mask. */
static bool holds_masks(const struct smp_request *wanted, const uint8_t *held)
{
    uint64_t own_port = MFT_MODIFIER_POSITION(wanted->modifier) == 0;

    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
        if ((ib_get(held, MFT_ENTRY(i)) ^ ib_get(wanted->data, MFT_ENTRY(i))) & ~own_port)
            return false;
    return true;
}

static bool needs_another_try(const struct mad_result *result)
{
    const struct smp_request *request = result->request;

    if (result->outcome == MAD_LOST || !(result->tag & TAG_WRITE))
        return result->outcome == MAD_LOST;
    if (result->outcome == MAD_REFUSED)
        return request->method == METHOD_GET;
    if (memcmp(result->data, request->data, SMP_DATA_SIZE) == 0)
        return false;
    if (result->tag & TAG_AFTER_LOSS)
        return true;
    return !(request->attribute == ATTR_LFT ? holds_routes : holds_masks)(request, result->data);
}

static void transfer_answered(void *context, const struct mad_result *result)
{
    struct transfer_client *client = context;
    struct switches *switches = client->switches;
    struct switch_state *state = switches_find(switches, result->device);
    const uint8_t *data = NULL;

    switches->now = result->now;
    if (state && needs_another_try(result)) {
        if (try_again(client, state, result))
            return;
    } else if (state && result->outcome == MAD_ANSWERED) {
        data = result->data;
        state->unanswered_before &= ~table_of(result->request->attribute);
    } else if (state && (result->tag & TAG_WRITE)) {
        note_status(switches, state, result);
    }
    if (state && state->writes > 0 && (result->tag & TAG_WRITE))
        state->writes--;
    client->done(client->context, TAG_AT(result->tag), result->request, data);
}

bool transfer_start(struct transfer_client *client, uint64_t guid, uint32_t at, uint16_t attribute,
                    uint32_t modifier, const uint8_t *data)
{
    struct switch_state *state = switches_find(client->switches, guid);
    struct smp_request request = {
        .method = data ? METHOD_SET : METHOD_GET,
        .attribute = attribute,
        .modifier = modifier,
    };

    if (!state || switch_is_silent(client->switches, state))
        return false;
    if ((data ? state->dropping | state->on_retrial : state->hidden) & table_of(attribute)) {
        state->withheld = true;
        return false;
    }
    if (!data)
        return submit(client, state, &request, at);
    memcpy(request.data, data, SMP_DATA_SIZE);
    if (!submit(client, state, &request, at | TAG_WRITE))
        return false;
    state->writes++;
    return true;
}

static uint8_t unsettled_tables(const struct switches *switches, const struct switch_state *state)
{
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);

    return (!record || BITS_ANY(record->unsettled) ? REFUSED_LFT : 0) |
           (BITS_ANY(state->suspect) ? REFUSED_MFT : 0);
}

static void review(struct switches *switches, struct switch_state *state)
{
    struct alarms *alarms = &switches->env->fabric->alarms;
    uint8_t unsettled = unsettled_tables(switches, state);

    if (state->refused)
        set_refused(switches, state, state->refused & (unsettled | state->failing));
    if (!unsettled) {
        alarm_clear(alarms, &tables_unwritten_alarm, state->guid);
        state->troubled = switch_is_silent(switches, state) || state->refused;
        state->blamed &= state->troubled;
    } else if (state->blamed) {
        alarm_raise(alarms, &tables_unwritten_alarm, state->guid,
                    "switch %s may lack some routes: its tables could not be written",
                    switches_name(switches, state->guid).text);
    }
}

void switches_ask_later(struct switches *switches, struct switch_state *state)
{
    plan_retrial(switches, state, RETRY_UNANSWERED_MAX);
}

void switches_retried(struct switches *switches, struct switch_state *state, uint8_t table,
                      enum mad_outcome outcome)
{
    state->on_retrial &= ~table;
    if (outcome == MAD_ANSWERED)
        state->failing &= ~table;
    else
        switches_ask_later(switches, state);
    if (outcome == MAD_LOST)
        return;
    state->dropping &= ~table;
    state->hidden &= ~table;
    switches->recovered |= outcome == MAD_ANSWERED || state->withheld;
    state->withheld &= state->dropping || state->on_retrial;
}

static void blame(struct switches *switches, struct switch_state *state)
{
    if (!state->blamed) {
        state->blamed = true;
        review(switches, state);
    }
}

/* Twice it has answered the first ping, but nothing about a table: it is not silent at all. */
static void judge_silence(struct switches *switches, struct switch_state *state)
{
    uint8_t hidden = state->unanswered & (state->unanswered_before | state->failing);

    state->unanswered_before |= state->unanswered;
    state->unanswered = 0;
    state->dropping |= hidden;
    state->hidden |= hidden;
    for (unsigned table = REFUSED_LFT; table <= REFUSED_MFT; table <<= 1)
        if (hidden & table)
            note_refusal(switches, state, table, "by answering all else");
}

static void ping_failed(struct switches *switches, struct switch_state *state,
                        struct device_health *health)
{
    state->unanswered = state->unanswered_before = 0;
    health_ask_later(health, switches->now);
    switches->retry_at = MIN(switches->retry_at, health->ask.at);
}

static void ping_answered(void *context, const struct mad_result *result)
{
    struct switches *switches = context;
    struct switch_state *state = switches_find(switches, result->device);
    struct device_health *health = state ? health_find(health_in(switches), id_of(state)) : NULL;

    switches->now = result->now;
    if (!health || health->state != HEALTH_SUSPECT)
        return;
    if (result->outcome == MAD_LOST) {
        ping_failed(switches, state, health);
        blame(switches, state);
        return;
    }
    if (!state->blamed)
        health->ask.interval = 0;
    switch_give_another_chance(switches, state);
}

static void ping(struct switches *switches, struct switch_state *state,
                 struct device_health *health)
{
    const struct forward_env *env = switches->env;
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_SWITCH_INFO},
        .device = state->guid,
        .owner = switches,
        .callback = ping_answered,
        .context = switches,
    };

    health->ask.at = NEVER;
    if (env->address(env->context, state->guid, &request.smp))
        requests_submit(env->requests, &request);
    else
        ping_failed(switches, state, health);
}

/* The sweep asks after a switch that it has found silent. Returns when to look again. */
static usec_t await_answer(struct switches *switches, struct switch_state *state,
                           struct device_health *health)
{
    state->troubled = true;
    if (health->state == HEALTH_SILENT)
        state->unanswered = state->unanswered_before = 0;
    else if (switches->now >= health->ask.at)
        ping(switches, state, health);
    if (switches->now >= health->since + BLAME_AFTER)
        blame(switches, state);
    return MIN(health->state == HEALTH_SUSPECT ? health->ask.at : NEVER,
               state->blamed ? NEVER : health->since + BLAME_AFTER);
}

/* Returns when to look again. */
static usec_t follow_health(struct switches *switches, struct switch_state *state)
{
    struct device_health *health = health_find(health_in(switches), id_of(state));

    if (health && health->state != HEALTH_ANSWERING)
        return await_answer(switches, state, health);

    bool is_back = health && health->change > switches->health_seen;
    if (is_back) {
        switches->recovered = true;
        judge_silence(switches, state);
    }
    if (is_back || switches->now >= state->retrial.at) {
        state->retrial.at = NEVER;
        retrial_start(switches, state);
    }
    return state->retrial.at;
}

usec_t switches_step(struct switches *switches)
{
    if (switches->now < switches->retry_at && switches->health_seen == health_in(switches)->changes)
        return switches->retry_at;

    switches->retry_at = NEVER;
    for (size_t i = 0; i < switches->count; i++) {
        usec_t due = follow_health(switches, &switches->list[i]);

        switches->retry_at = MIN(switches->retry_at, due);
    }
    switches->health_seen = health_in(switches)->changes;
    return switches->retry_at;
}

void switches_review(struct switches *switches)
{
    for (size_t i = 0; i < switches->count; i++)
        if (switches->list[i].troubled)
            review(switches, &switches->list[i]);
}

static void forget_switches(struct switches *switches)
{
    for (size_t i = 0; i < switches->count; i++) {
        if (switches->list[i].troubled) {
            alarm_clear(&switches->env->fabric->alarms, &tables_unwritten_alarm,
                        switches->list[i].guid);
            switch_give_another_chance(switches, &switches->list[i]);
        }
        free(switches->list[i].found.ports);
    }
    free(switches->list);
    snapshot_release(switches->snapshot);
}

/* How it failed an earlier master is not known, so no pass waits for it before a retrial. */
static void inherit_refusals(struct switches *switches, struct switch_state *state)
{
    const struct node *node = topology_node(switches->env->fabric->topology, state->guid);

    state->refused = node ? node->ports[0].refused & (REFUSED_LFT | REFUSED_MFT) : 0;
    state->failing = state->dropping = state->refused;
    state->troubled = state->blamed = state->refused != 0;
    if (state->refused)
        switches_ask_later(switches, state);
}

void switches_update(struct switches *switches, struct snapshot *snapshot,
                     void (*added)(void *context, uint32_t at), void *context)
{
    size_t count = snapshot->graph.switch_count;
    struct switch_state *list = xcalloc(count, sizeof(*list));
    bool *is_new = xcalloc(count, sizeof(*is_new));

    for (size_t i = 0; i < count; i++) {
        uint64_t guid = snapshot->graph.switches[i].guid;
        struct switch_state *old = switches_find(switches, guid);
        struct switch_state fresh = {.guid = guid, .audit_next = AUDIT_DONE, .retrial.at = NEVER};

        list[i] = old ? *old : fresh;
        is_new[i] = !old;
        if (old)
            *old = fresh;
    }
    for (size_t i = 0; i < switches->count; i++)
        retrial_abandon(switches, &switches->list[i]);
    forget_switches(switches);
    switches->list = list;
    switches->count = count;
    switches->snapshot = snapshot;
    switches->retry_at = switches->now;
    for (size_t i = 0; i < count; i++)
        if (is_new[i]) {
            inherit_refusals(switches, &list[i]);
            added(context, i);
        }
    free(is_new);
}

void switches_init(struct switches *switches, const struct forward_env *env,
                   struct forward_stats *stats)
{
    *switches = (struct switches){.env = env,
                                  .stats = stats,
                                  .retry_at = NEVER,
                                  .health_seen = env->requests->health.changes};
}

void switches_destroy(struct switches *switches)
{
    requests_cancel(switches->env->requests, switches);
    forget_switches(switches);
}
