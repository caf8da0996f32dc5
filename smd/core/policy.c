/* The policy's two tables, and what is read from them. */
#include "smd/core/policy.h"

#include <xxhash.h>

#include "base/activity.h"
#include "base/log.h"
#include "smd/config/keys.h"
#include "smd/core/policy_internal.h"

static const struct alarm_kind policy_conflict_alarm = {.name = "policy-conflict"};

/* Each of these two gives a policy for policy_free(), or NULL. */
static struct policy *result_of(const struct parsing *parsing)
{
    struct error ignored;

    return parsing && parsing_is_over(parsing) ? parsing_result(parsing, &ignored) : NULL;
}

static struct policy *parsed_already(const struct policy_history *history,
                                     const struct policy_source *source, const char *found)
{
    struct policy *prepared = result_of(history->parsing), *merged = result_of(history->merged);
    const struct policy *candidates[] = {prepared, merged, history->offered, history->policy};
    struct policy *policy = NULL;

    for (size_t i = 0; !policy && i < COUNT_OF(candidates); i++)
        if (candidates[i] && policy_comes_from(candidates[i], source, found))
            policy = policy_hold(candidates[i]);
    policy_free(prepared);
    policy_free(merged);
    return policy;
}

struct policy *history_parse(const struct fabric *fabric, const State__Policy *record,
                             struct error *error)
{
    struct policy_source source = source_of_record(record);
    const char *found = record->found_partitions;
    struct policy *policy = parsing_is_brief(&source, found)
                                ? NULL
                                : parsed_already(fabric->policy_history, &source, found);

    ACTIVITY("taking up a policy");
    if (!policy && (policy = policy_load(&source, error)))
        policy_use_found(policy, found);
    return policy;
}

void history_forget_parsing(struct policy_history *history)
{
    parsing_free(history->parsing);
    parsing_free(history->merged);
    history->parsing = history->merged = NULL;
}

bool history_await_parsing(struct fabric *fabric, struct bytes value)
{
    struct policy_history *history = fabric->policy_history;

    if (history->parsing && !parsing_is_over(history->parsing))
        return false;

    uint64_t hash = XXH3_64bits(value.data, value.size);
    if (history->parsing && hash == history->parsing_hash)
        return true;
    history_forget_parsing(history);
    history->parsing_hash = hash;
    history->parsing = parsing_start(
        &fabric->jobs,
        &(struct parsing_order){.record = {xmemdup(value.data, value.size), value.size}});
    return parsing_is_over(history->parsing);
}

static bool prepare_current(struct fabric *fabric, struct bytes value)
{
    return value.size <= BRIEF_SIZE_MAX || history_await_parsing(fabric, value);
}

static void keep_record(State__Policy **kept, const ProtobufCMessage *value)
{
    state__policy__free_unpacked(*kept, NULL);
    *kept = value ? record_take(value) : NULL;
}

void fabric_set_own_policy(struct fabric *fabric, const struct policy *own)
{
    struct policy_history *history = fabric->policy_history;

    fabric->own_policy = own;
    fabric->policy = history->policy ? history->policy : own;
    history->drift = history->policy ? policy_differences(own, history->policy) : 0;
}

static bool apply_current(struct fabric *fabric, const uint8_t *key UNUSED,
                          const ProtobufCMessage *value)
{
    struct policy_history *history = fabric->policy_history;
    const State__Policy *record = (const State__Policy *)value;
    struct error error;
    struct policy *policy = record ? history_parse(fabric, record, &error) : NULL;

    history_forget_parsing(history);
    if (record && !policy) {
        log_error("cannot read generation %" PRIu64 " of the policy: %s", record->generation,
                  error.text);
        return false;
    }
    keep_record(&history->current, value);
    record = history->current;
    parsed_policy_free(&fabric->jobs, history->policy);
    history->policy = policy;

    unsigned drifted = history->drift;
    fabric_set_own_policy(fabric, fabric->own_policy);
    if (record && history->drift && !drifted)
        log_info("this node's files and flags differ from policy generation %" PRIu64
                 ": see smctl status",
                 record->generation);
    if (record && record->conflict)
        alarm_raise(&fabric->alarms, &policy_conflict_alarm, 0,
                    "nodes that were apart had different policies: 'smctl config apply' settles "
                    "it, and 'smctl config rollback' takes the other");
    else
        alarm_clear_kind(&fabric->alarms, &policy_conflict_alarm);

    const struct inheritance *inheritance = policy_file(policy_found_part())->inheritance;
    if (fabric->policy->found)
        alarm_raise(&fabric->alarms, inheritance->alarm, 0, "%s", inheritance->advice);
    else
        alarm_clear_kind(&fabric->alarms, inheritance->alarm);
    return true;
}

static bool apply_previous(struct fabric *fabric, const uint8_t *key UNUSED,
                           const ProtobufCMessage *value)
{
    keep_record(&fabric->policy_history->previous, value);
    return true;
}

static void open_history(struct fabric *fabric)
{
    fabric->policy_history = xcalloc(1, sizeof(*fabric->policy_history));
}

static void close_history(struct fabric *fabric)
{
    struct policy_history *history = fabric->policy_history;

    history_forget_parsing(history);
    keep_record(&history->current, NULL);
    keep_record(&history->previous, NULL);
    policy_free(history->policy);
    free(history);
}

const struct table policy_table = {
    .id = TABLE_POLICY,
    .name = "policy",
    .message = &state__policy__descriptor,
    .open = open_history,
    .close = close_history,
    .apply = apply_current,
    .prepare = prepare_current,
    .prepare_merge = policy_prepare_merge,
    .merge = policy_merge,
};

const struct table previous_policy_table = {
    .id = TABLE_POLICY_HISTORY,
    .name = "previous policy",
    .message = &state__policy__descriptor,
    .apply = apply_previous,
};

uint64_t fabric_policy_generation(const struct fabric *fabric)
{
    const State__Policy *current = fabric->policy_history->current;

    return current ? current->generation : 0;
}

uint64_t fabric_policy_id(const struct fabric *fabric)
{
    const State__Policy *current = fabric->policy_history->current;

    return current ? current->id : 0;
}

bool fabric_policy_in_conflict(const struct fabric *fabric)
{
    const State__Policy *current = fabric->policy_history->current;

    return current && current->conflict;
}

bool fabric_policy_history(const struct fabric *fabric, size_t index, struct generation *row)
{
    const struct policy_history *history = fabric->policy_history;
    const State__Policy *record = index ? history->previous : history->current;

    index += index && history_is_archived(history);
    if (!record || index > record->n_earlier + 1)
        return false;
    if (index > 1) {
        const State__EarlierPolicy *earlier = record->earlier[index - 2];

        *row = (struct generation){earlier->generation, earlier->change, earlier->restorable};
    } else {
        *row = (struct generation){record->generation, record->change, true};
    }
    return true;
}

bool fabric_policy_undid(const struct fabric *fabric, enum policy_part part, uint64_t generation)
{
    struct generation row;

    for (size_t i = 0; fabric_policy_history(fabric, i, &row) && row.change; i++)
        if (row.change->parts >> part & 1)
            return row.change->restored && row.change->restored < generation;
    return false;
}

unsigned fabric_policy_drift(const struct fabric *fabric)
{
    return fabric->policy_history->drift;
}
