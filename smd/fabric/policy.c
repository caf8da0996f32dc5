#include "smd/fabric/policy.h"

#include <xxhash.h>

#include "base/activity.h"
#include "base/log.h"
#include "base/message.h"
#include "smd/fabric/generations.h"
#include "smd/policy/changes.h"

#define ANCESTORS_MAX 1024
#define OLD_M_KEYS_MAX (M_KEYS_MAX - 2)
#define SEED_GENERATION 1

static_assert(POLICY_SIZE_MAX + ANCESTORS_MAX * 16 + PATCH_BYTES_MAX +
                      (EARLIER_MAX + 1) * 2 * SUMMARY_SIZE <
                  RECORD_VALUE_MAX,
              "a policy is one record, with those before it");

struct policy_history {
    State__Policy *current, *previous; /* either may be NULL */
    struct policy *policy;             /* parsed from `current` */
    unsigned drift;

    /* A large record is parsed before it is applied. */
    struct parsing *parsing;      /* of one from the master */
    uint64_t parsing_hash;        /* of that record */
    const struct policy *offered; /* while the master writes one */

    const char *node;
    int64_t (*wall_clock_ms)(void);
};

/* A record that is being made. It borrows its texts. */
struct draft {
    State__Policy record;
    State__PolicyPart parts[PART_COUNT], *part_list[PART_COUNT];
    uint64_t ancestors[ANCESTORS_MAX];
    uint64_t old_m_keys[OLD_M_KEYS_MAX];
    State__PolicyChange change;
    struct policy_summary summary;
};

/* A policy that is at hand, for policy_free(); or NULL. */
static struct policy *parsed_already(const struct policy_history *history,
                                     const struct policy_source *source, const char *found)
{
    struct error ignored;
    struct policy *prepared = history->parsing && parsing_is_over(history->parsing)
                                  ? parsing_result(history->parsing, &ignored)
                                  : NULL;
    const struct policy *candidates[] = {prepared, history->offered, history->policy};
    struct policy *policy = NULL;

    for (size_t i = 0; !policy && i < COUNT_OF(candidates); i++)
        if (candidates[i] && policy_comes_from(candidates[i], source, found))
            policy = policy_hold(candidates[i]);
    policy_free(prepared);
    return policy;
}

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
    history->parsing = NULL;
}

static bool prepare_current(struct fabric *fabric, struct bytes value)
{
    struct policy_history *history = fabric->policy_history;

    if (history->parsing && !parsing_is_over(history->parsing))
        return false;

    uint64_t hash = XXH3_64bits(value.data, value.size);
    if (history->parsing && hash == history->parsing_hash)
        return true;

    State__Policy *record = state__policy__unpack(NULL, value.size, value.data);
    struct policy_source source = record ? source_of_record(record) : (struct policy_source){0};
    forget_parsing(history);
    history->parsing_hash = hash;
    if (record && !parsing_is_brief(&source, record->found_partitions))
        history->parsing = parsing_start(
            &fabric->jobs,
            &(struct parsing_order){.source = source, .found = record->found_partitions});
    state__policy__free_unpacked(record, NULL);
    return !history->parsing || parsing_is_over(history->parsing);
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
    struct policy *policy = record ? parse_record(fabric, record, &error) : NULL;

    forget_parsing(history);
    if (record && !policy) {
        log_error("cannot read generation %" PRIu64 " of the policy: %s", record->generation,
                  error.text);
        return false;
    }
    keep_record(&history->current, value);
    record = history->current;
    policy_free(history->policy);
    history->policy = policy;

    unsigned drifted = history->drift;
    fabric_set_own_policy(fabric, fabric->own_policy);
    if (record && history->drift && !drifted)
        log_info("this node's files and flags differ from policy generation %" PRIu64
                 ": see smctl status",
                 record->generation);
    if (record && record->conflict)
        alarm_raise(&fabric->alarms, "policy-conflict", 0,
                    "nodes that were apart had different policies: 'smctl config apply' settles "
                    "it, and 'smctl config rollback' takes the other");
    else
        alarm_clear_kind(&fabric->alarms, "policy-conflict");
    if (fabric->policy->found_partitions)
        alarm_raise(&fabric->alarms, "partitions-inherited", 0,
                    "there is no partitions file, so ports keep the P_Keys that smd found, and new "
                    "ones get only limited default membership: install the site's file, and run "
                    "'smctl config apply'");
    else
        alarm_clear_kind(&fabric->alarms, "partitions-inherited");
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

    forget_parsing(history);
    keep_record(&history->current, NULL);
    keep_record(&history->previous, NULL);
    policy_free(history->policy);
    free(history);
}

static void merge_current(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value);

const struct table policy_table = {
    .id = TABLE_POLICY,
    .name = "policy",
    .message = &state__policy__descriptor,
    .open = open_history,
    .close = close_history,
    .apply = apply_current,
    .prepare = prepare_current,
    .merge = merge_current,
};

const struct table previous_policy_table = {
    .id = TABLE_POLICY_HISTORY,
    .name = "previous policy",
    .message = &state__policy__descriptor,
    .apply = apply_previous,
};

static bool holds(const uint64_t *list, size_t count, uint64_t value)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == value)
            return true;
    return false;
}

/* Appends what is new, while there is room. 0 is never needed: a port without a key is open. */
static void append(uint64_t *list, size_t *count, size_t room, const uint64_t *more, size_t amount)
{
    for (size_t i = 0; i < amount && *count < room; i++)
        if (more[i] != 0 && !holds(list, *count, more[i]))
            list[(*count)++] = more[i];
}

static void add_ancestors(struct draft *draft, const uint64_t *ids, size_t count)
{
    append(draft->ancestors, &draft->record.n_ancestors, ANCESTORS_MAX, ids, count);
}

static void add_m_keys(struct draft *draft, const uint64_t *m_keys, size_t count)
{
    append(draft->old_m_keys, &draft->record.n_old_m_keys, OLD_M_KEYS_MAX, m_keys, count);
}

/* Starts with no lineage. */
static void draft_from(struct draft *draft, const State__Policy *record)
{
    draft->record = *record;
    draft->record.ancestors = draft->ancestors;
    draft->record.old_m_keys = draft->old_m_keys;
    draft->record.n_ancestors = draft->record.n_old_m_keys = 0;
}

static void inherit(struct draft *draft, const State__Policy *record)
{
    add_ancestors(draft, record->ancestors, record->n_ancestors);
    add_m_keys(draft, record->old_m_keys, record->n_old_m_keys);
}

static void supersede(struct draft *draft, const State__Policy *record, uint64_t its_m_key)
{
    add_ancestors(draft, &record->id, record->id != draft->record.id);
    add_m_keys(draft, &its_m_key, 1);
}

/* The id is a hash, so nodes that make the same edit while apart agree when they meet. */
static void draft_child(struct draft *draft, const State__Policy *parent,
                        const struct policy_source *source)
{
    draft_from(draft, &(State__Policy)STATE__POLICY__INIT);
    draft->record.generation = parent ? parent->generation + 1 : SEED_GENERATION;
    draft->record.id = parent ? parent->id : 0;
    draft->record.found_partitions =
        (char *)found_partitions_beside(source, parent ? parent->found_partitions : NULL);
    draft->record.parts = draft->part_list;
    for (uint32_t kind = 0; kind < PART_COUNT; kind++) {
        State__PolicyPart *part = &draft->parts[kind];

        if (!source->text[kind])
            continue;
        state__policy_part__init(part);
        part->kind = kind;
        part->text = source->text[kind];
        draft->part_list[draft->record.n_parts++] = part;
        draft->record.id =
            XXH3_64bits_withSeed(part->text, strlen(part->text), draft->record.id + kind);
    }
}

struct bytes policy_encode(const struct policy *policy)
{
    struct draft draft;

    draft_child(&draft, NULL, &policy->source);
    return message_pack(&draft.record.base);
}

static struct parsing *parse_as_next(const struct fabric *fabric,
                                     const struct policy_source *source)
{
    const State__Policy *current = fabric->policy_history->current;

    return parsing_start(&fabric->jobs, &(struct parsing_order){
                                            .source = *source,
                                            .found = found_partitions_beside(
                                                source, current ? current->found_partitions : NULL),
                                            .replaced = fabric->policy_history->policy,
                                            .replaced_id = fabric_policy_id(fabric),
                                        });
}

struct parsing *policy_decode(const struct fabric *fabric, struct bytes bytes, struct error *error)
{
    State__Policy *record = state__policy__unpack(NULL, bytes.size, bytes.data);

    if (!record) {
        fail_with(error, "the request holds no policy");
        return NULL;
    }

    struct policy_source source = source_of_record(record);
    struct parsing *parsing = parse_as_next(fabric, &source);
    state__policy__free_unpacked(record, NULL);
    return parsing;
}

static void summarise(struct draft *draft, const struct fabric *fabric, const struct policy *to)
{
    if (to->summary && to->summary_since == fabric_policy_id(fabric))
        draft->summary = *to->summary;
    else
        draft->summary = policy_summarise(fabric->policy, to);
    draft->change.has_parts = true;
    draft->change.parts = draft->summary.parts;
    draft->change.summary = draft->summary.parts ? draft->summary.text : NULL;
}

static void sign(struct draft *draft, const struct policy_history *history,
                 const struct policy_author *author)
{
    State__PolicyChange *change = draft->record.change = &draft->change;

    state__policy_change__init(change);
    change->cause = (char *)author->cause;
    change->node = (char *)(author->node ? author->node : history->node);
    change->has_uid = author->uid != NO_USER;
    change->uid = author->uid;
    change->has_time_ms = history->wall_clock_ms != NULL;
    change->time_ms = history->wall_clock_ms ? history->wall_clock_ms() : 0;
    change->has_restored = author->restores != 0;
    change->restored = author->restores;
}

void fabric_policy_sign(struct fabric *fabric, const char *node, int64_t (*wall_clock_ms)(void))
{
    fabric->policy_history->node = node;
    fabric->policy_history->wall_clock_ms = wall_clock_ms;
}

/* Whether the policy in force has joined the earlier ones already, ahead of its replacement. */
static bool is_archived(const struct policy_history *history)
{
    return history->current && history->previous && history->previous->id == history->current->id &&
           history->previous->generation == history->current->generation;
}

void fabric_policy_archive(struct fabric *fabric)
{
    const struct policy_history *history = fabric->policy_history;

    if (history->current && !is_archived(history))
        generations_push(fabric, history->current, history->previous);
}

bool fabric_policy_change(struct fabric *fabric, const struct policy *policy,
                          const struct policy_author *author)
{
    struct policy_history *history = fabric->policy_history;
    const State__Policy *current = history->current;
    bool differs = !current || policy_differences(fabric->policy, policy);
    struct draft draft;

    if (!differs && !current->conflict)
        return false;
    draft_child(&draft, current, &policy->source);
    sign(&draft, history, author);
    if (current) {
        summarise(&draft, fabric, policy);
        supersede(&draft, current, fabric->policy->m_key);
        inherit(&draft, current);
        if (differs)
            fabric_policy_archive(fabric);
    }
    history->offered = policy;
    fabric_put(fabric, &policy_table, NULL, &draft.record.base);
    history->offered = NULL;
    return true;
}

bool fabric_policy_replace(struct fabric *fabric, const struct policy *policy)
{
    return fabric_policy_change(fabric, policy, &(struct policy_author){.uid = NO_USER});
}

bool fabric_policy_seed(struct fabric *fabric, const struct policy *own)
{
    struct policy_author author = {.cause = "first start", .uid = NO_USER};

    return !fabric->policy_history->current && fabric_policy_change(fabric, own, &author);
}

void fabric_policy_inherit(struct fabric *fabric, const char *partitions)
{
    State__Policy record = *fabric->policy_history->current;

    record.found_partitions = (char *)found_partitions_beside(&fabric->policy->source, partitions);
    fabric_put(fabric, &policy_table, NULL, &record.base);
}

static bool descends_from(const State__Policy *record, const State__Policy *other)
{
    return record->id == other->id || holds(record->ancestors, record->n_ancestors, other->id);
}

/*
 * Of two unrelated policies the master's stays, unless it is only what the master found in its
 * files on starting with an empty store, and the other was applied or has partitions to lose.
 */
static bool yields_to(const State__Policy *ours, const State__Policy *theirs)
{
    return ours->generation == SEED_GENERATION &&
           (theirs->generation > SEED_GENERATION ||
            (!source_of_record(ours).text[PART_PARTITIONS] &&
             source_of_record(theirs).text[PART_PARTITIONS]));
}

static void merge_policies(struct fabric *fabric, const State__Policy *theirs,
                           const struct policy *their_policy)
{
    const State__Policy *ours = fabric->policy_history->current;
    bool ours_descends = descends_from(ours, theirs), theirs_descends = descends_from(theirs, ours);
    bool adopt = !ours_descends && (theirs_descends || yields_to(ours, theirs));
    bool differ = policy_differences(fabric->policy, their_policy) != 0;
    bool conflict = differ && !ours_descends && !theirs_descends;
    const State__Policy *winner = adopt ? theirs : ours, *loser = adopt ? ours : theirs;
    struct policy_source source = source_of_record(winner);
    struct draft draft;

    draft_from(&draft, winner);
    supersede(&draft, loser, adopt ? fabric->policy->m_key : their_policy->m_key);
    inherit(&draft, winner);
    inherit(&draft, loser);
    if (!winner->found_partitions)
        draft.record.found_partitions =
            (char *)found_partitions_beside(&source, loser->found_partitions);
    if (conflict)
        draft.record.has_conflict = draft.record.conflict = true;
    if (adopt && differ)
        fabric_policy_archive(fabric);
    else if (conflict)
        generations_push(fabric, loser, fabric->policy_history->previous);
    if (adopt && differ)
        log_notice("taking generation %" PRIu64 " of the policy from a returning node",
                   theirs->generation);
    fabric_put(fabric, &policy_table, NULL, &draft.record.base);
}

static void merge_current(struct fabric *fabric, const uint8_t *key UNUSED,
                          const ProtobufCMessage *value)
{
    const State__Policy *theirs = (const State__Policy *)value;
    struct error error;
    struct policy *policy = parse_record(fabric, theirs, &error);

    fabric->policy_history->offered = policy;
    if (!policy)
        log_error("cannot read a returning node's policy: %s", error.text);
    else if (fabric->policy_history->current)
        merge_policies(fabric, theirs, policy);
    else
        fabric_put(fabric, &policy_table, NULL, value);
    fabric->policy_history->offered = NULL;
    policy_free(policy);
}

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

    index += index && is_archived(history);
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
    const State__Policy *current = fabric->policy_history->current;
    size_t count = 1;

    m_keys[0] = fabric->policy->m_key;
    if (current)
        append(m_keys, &count, M_KEYS_MAX, current->old_m_keys, current->n_old_m_keys);
    /* The last resort, if the generation that brought it was lost with a store. */
    append(m_keys, &count, M_KEYS_MAX, &fabric->own_policy->m_key, 1);
    return count;
}

struct parsing *fabric_policy_earlier(const struct fabric *fabric, uint64_t *generation,
                                      struct error *error)
{
    const State__Policy *previous = fabric->policy_history->previous;
    struct policy_source source;

    if (*generation && *generation == fabric_policy_generation(fabric))
        return parse_as_next(fabric, &fabric->policy->source);
    bool archived = is_archived(fabric->policy_history);
    if (!previous || (archived && previous->n_earlier == 0)) {
        fail_with(error, "there is no earlier policy to go back to");
        return NULL;
    }
    if (!*generation)
        *generation = archived ? previous->earlier[0]->generation : previous->generation;
    if (!generations_restore(previous, *generation, &source, error))
        return NULL;

    struct parsing *parsing = parse_as_next(fabric, &source);
    policy_source_free(&source);
    return parsing;
}
