#include "smd/core/policy.h"

#include <xxhash.h>

#include "base/activity.h"
#include "base/log.h"
#include "smd/config/keys.h"

static const struct alarm_kind policy_conflict_alarm = {.name = "policy-conflict"};

/* A policy for policy_free(), or NULL. */
static struct policy *parsed_already(const struct policy_history *history,
                                     const struct policy_source *source, const char *found)
{
    const struct policy *candidates[] = {parsing_policy(history->parsing),
                                         parsing_policy(history->merged), history->offered,
                                         history->policy};

    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] && policy_comes_from(candidates[i], source, found))
            return policy_hold(candidates[i]);
    return NULL;
}

/* A policy for policy_free(), parsed in place unless it is at hand; or NULL, with a reason. */
static struct policy *parse_record(const struct fabric *fabric, const State__Policy *record,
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

static void forget_parsing(struct policy_history *history)
{
    parsing_free(history->parsing);
    parsing_free(history->merged);
    history->parsing = history->merged = NULL;
}

/* Has `parsing` be that of this packed record. Returns whether it is over. */
static bool await_parsing(struct fabric *fabric, struct bytes value)
{
    struct policy_history *history = fabric->policy_history;

    if (history->parsing && !parsing_is_over(history->parsing))
        return false;

    uint64_t hash = XXH3_64bits(value.data, value.size);
    if (history->parsing && hash == history->parsing_hash)
        return true;
    forget_parsing(history);
    history->parsing_hash = hash;
    history->parsing = parsing_start(
        &fabric->jobs,
        &(struct parsing_order){.record = {xmemdup(value.data, value.size), value.size}});
    return parsing_is_over(history->parsing);
}

static bool prepare_current(struct fabric *fabric, struct bytes value)
{
    return value.size <= BRIEF_SIZE_MAX || await_parsing(fabric, value);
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
    struct policy *policy = record ? parse_record(fabric, record, &error) : NULL;

    forget_parsing(history);
    if (record && !policy) {
        log_error("cannot read generation %" PRIu64 " of the policy: %s", record->generation,
                  error.text);
        return false;
    }
    state__policy__free_unpacked(history->current, NULL);
    record = history->current = value ? record_take(value) : NULL;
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

void fabric_policy_put(struct fabric *fabric, const State__Policy *record,
                       const struct policy *policy)
{
    fabric->policy_history->offered = policy;
    fabric_put(fabric, &policy_table, NULL, &record->base);
    fabric->policy_history->offered = NULL;
}

bool policy_record_is_large(const State__Policy *record)
{
    return record && state__policy__get_packed_size(record) > RECORD_VALUE_LARGE;
}

static struct merge_verdict judge(const struct fabric *fabric, const State__Policy *theirs,
                                  const struct policy *their_policy)
{
    return lineage_judge(fabric->policy_history->current, theirs,
                         policy_differences(fabric->policy, their_policy) != 0);
}

/* For a rollback. Returns whether there was anything to write. */
static bool keep_loser(struct fabric *fabric, const struct merge_verdict *verdict)
{
    if (!(verdict->conflict || (verdict->adopt && verdict->differ)) ||
        is_same_generation(verdict->loser, generations_latest(fabric)))
        return false;
    generations_push(fabric, verdict->loser);
    return true;
}

/* A winner that lacks the file may get the loser's found text, and is then a policy of its own. */
static bool outcome_is_parsed(struct fabric *fabric, const struct merge_verdict *verdict)
{
    struct policy_history *history = fabric->policy_history;
    struct policy_source source = source_of_record(verdict->winner);

    if (source.text[policy_found_part()] || verdict->found == verdict->winner->found_partitions)
        return true;
    if (!history->merged)
        history->merged = parsing_start(
            &fabric->jobs, &(struct parsing_order){.source = policy_source_copy(&source),
                                                   .found = verdict->found});
    return parsing_is_over(history->merged);
}

static bool prepare_merge(struct fabric *fabric, struct bytes value)
{
    const struct policy_history *history = fabric->policy_history;

    if (!await_parsing(fabric, value))
        return false;

    const struct policy *policy = parsing_policy(history->parsing);
    if (!policy || !history->current)
        return true;

    struct merge_verdict verdict = judge(fabric, parsing_record(history->parsing), policy);
    if (!outcome_is_parsed(fabric, &verdict))
        return false;
    /* A turn has time to write only one large record. */
    return !policy_record_is_large(verdict.loser) || !keep_loser(fabric, &verdict);
}

static void merge_policies(struct fabric *fabric, const State__Policy *theirs,
                           const struct policy *their_policy)
{
    struct merge_verdict verdict = judge(fabric, theirs, their_policy);
    struct policy_draft draft;

    lineage_merge(&draft, &verdict, verdict.adopt ? fabric->policy->m_key : their_policy->m_key);
    keep_loser(fabric, &verdict);
    if (verdict.adopt && verdict.differ)
        log_notice("taking generation %" PRIu64 " of the policy from a returning node",
                   theirs->generation);
    fabric_policy_put(fabric, &draft.record, their_policy);
}

static void merge(struct fabric *fabric, const uint8_t *key UNUSED, const ProtobufCMessage *value)
{
    const State__Policy *theirs = (const State__Policy *)value;
    struct error error;
    struct policy *policy = parse_record(fabric, theirs, &error);

    /* The memory that this frees serves the copies that follow. */
    parsing_free(fabric->policy_history->parsing);
    fabric->policy_history->parsing = NULL;
    if (!policy)
        log_error("cannot read a returning node's policy: %s", error.text);
    else if (fabric->policy_history->current)
        merge_policies(fabric, theirs, policy);
    else
        fabric_policy_put(fabric, theirs, policy);
    forget_parsing(fabric->policy_history);
    policy_free(policy);
}

static void open_history(struct fabric *fabric)
{
    fabric->policy_history = xcalloc(1, sizeof(*fabric->policy_history));
}

static void close_history(struct fabric *fabric)
{
    struct policy_history *history = fabric->policy_history;

    forget_parsing(history);
    state__policy__free_unpacked(history->current, NULL);
    policy_free(history->policy);
    free(history);
}

const struct table policy_table = {
    .id = TABLE_POLICY,
    .name = "policy",
    .message = &state__policy__descriptor,
    .is_promise = true,
    .open = open_history,
    .close = close_history,
    .apply = apply_current,
    .prepare = prepare_current,
    .prepare_merge = prepare_merge,
    .merge = merge,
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

bool fabric_policy_is_archived(const struct fabric *fabric)
{
    return is_same_generation(fabric->policy_history->current, generations_latest(fabric));
}

bool fabric_policy_history(const struct fabric *fabric, size_t index, struct generation *row)
{
    const State__Policy *record =
        index ? generations_latest(fabric) : fabric->policy_history->current;

    index += index && fabric_policy_is_archived(fabric);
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

size_t fabric_m_keys(const struct fabric *fabric, uint64_t m_keys[M_KEYS_MAX])
{
    return lineage_m_keys(fabric->policy_history->current, fabric->policy->m_key,
                          fabric->own_policy->m_key, m_keys);
}
