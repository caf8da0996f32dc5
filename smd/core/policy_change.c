/* Makes the policy's records, with their lineage: for a change, a rollback, or a merge. */
#include <xxhash.h>

#include "base/log.h"
#include "base/message.h"
#include "smd/config/changes.h"
#include "smd/core/policy_internal.h"

#define ANCESTORS_MAX 1024
#define OLD_M_KEYS_MAX (M_KEYS_MAX - 2)
#define SEED_GENERATION 1

static_assert(POLICY_SIZE_MAX + ANCESTORS_MAX * 16 + PATCH_BYTES_MAX +
                      (EARLIER_MAX + 1) * 2 * SUMMARY_SIZE <
                  RECORD_VALUE_MAX,
              "a policy is one record, with those before it");

/* A record that is being made. It borrows its texts. */
struct draft {
    State__Policy record;
    State__PolicyPart parts[PART_COUNT], *part_list[PART_COUNT];
    uint64_t ancestors[ANCESTORS_MAX];
    uint64_t old_m_keys[OLD_M_KEYS_MAX];
    State__PolicyChange change;
    struct policy_summary summary;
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
        (char *)found_text_beside(source, parent ? parent->found_partitions : NULL);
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

static struct parsing *parse_as_next(const struct fabric *fabric, struct parsing_order order)
{
    const struct policy_history *history = fabric->policy_history;

    order.found = history->current ? history->current->found_partitions : NULL;
    order.replaced = history->policy;
    order.replaced_id = fabric_policy_id(fabric);
    return parsing_start(&fabric->jobs, &order);
}

struct parsing *policy_decode(const struct fabric *fabric, struct bytes bytes)
{
    return parse_as_next(
        fabric,
        (struct parsing_order){.record = bytes.data ? bytes : (struct bytes){xcalloc(0, 1), 0}});
}

struct parsing *fabric_policy_earlier(const struct fabric *fabric, uint64_t *generation,
                                      struct error *error)
{
    const State__Policy *previous = fabric->policy_history->previous;
    struct policy_source source;

    if (*generation && *generation == fabric_policy_generation(fabric))
        return parse_as_next(
            fabric, (struct parsing_order){.source = policy_source_copy(&fabric->policy->source)});
    bool archived = history_is_archived(fabric->policy_history);
    if (!previous || (archived && previous->n_earlier == 0)) {
        fail_with(error, "there is no earlier policy to go back to");
        return NULL;
    }
    if (!*generation)
        *generation = archived ? previous->earlier[0]->generation : previous->generation;
    if (!generations_restore(previous, *generation, &source, error))
        return NULL;
    return parse_as_next(fabric, (struct parsing_order){.source = source});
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

static bool is_large(const State__Policy *record)
{
    return record && state__policy__get_packed_size(record) > RECORD_VALUE_LARGE;
}

bool fabric_policy_is_large(const struct fabric *fabric)
{
    return is_large(fabric->policy_history->current);
}

void fabric_policy_archive(struct fabric *fabric)
{
    const struct policy_history *history = fabric->policy_history;

    if (history->current && !history_is_archived(history))
        generations_push(fabric, history->current, history->previous);
}

/* `policy` is what the record parses to, or is likely to. */
static void put_parsed(struct fabric *fabric, const State__Policy *record,
                       const struct policy *policy)
{
    fabric->policy_history->offered = policy;
    fabric_put(fabric, &policy_table, NULL, &record->base);
    fabric->policy_history->offered = NULL;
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
    put_parsed(fabric, &draft.record, policy);
    return true;
}

bool fabric_policy_seed(struct fabric *fabric, const struct policy *own)
{
    struct policy_author author = {.cause = "first start", .uid = NO_USER};

    return !fabric->policy_history->current && fabric_policy_change(fabric, own, &author);
}

void fabric_policy_inherit(struct fabric *fabric, const struct policy *policy)
{
    State__Policy record = *fabric->policy_history->current;

    record.found_partitions = policy->found;
    put_parsed(fabric, &record, policy);
}

static bool descends_from(const State__Policy *record, const State__Policy *other)
{
    return record->id == other->id || holds(record->ancestors, record->n_ancestors, other->id);
}

/*
 * Of two unrelated policies the master's stays, unless it is only what the master found in its
 * files on starting with an empty store, and the other was applied or has the file that must never
 * be guessed at.
 */
static bool yields_to(const State__Policy *ours, const State__Policy *theirs)
{
    return ours->generation == SEED_GENERATION &&
           (theirs->generation > SEED_GENERATION ||
            (!source_of_record(ours).text[policy_found_part()] &&
             source_of_record(theirs).text[policy_found_part()]));
}

struct verdict {
    const State__Policy *winner, *loser;
    bool adopt, differ, conflict;
    const char *found; /* the found text that the winner is left with */
};

static struct verdict judge(const struct fabric *fabric, const State__Policy *theirs,
                            const struct policy *their_policy)
{
    const State__Policy *ours = fabric->policy_history->current;
    bool ours_descends = descends_from(ours, theirs), theirs_descends = descends_from(theirs, ours);
    struct verdict verdict = {
        .adopt = !ours_descends && (theirs_descends || yields_to(ours, theirs)),
        .differ = policy_differences(fabric->policy, their_policy) != 0,
    };

    verdict.conflict = verdict.differ && !ours_descends && !theirs_descends;
    verdict.winner = verdict.adopt ? theirs : ours;
    verdict.loser = verdict.adopt ? ours : theirs;

    struct policy_source source = source_of_record(verdict.winner);
    verdict.found = verdict.winner->found_partitions;
    if (!verdict.found)
        verdict.found = found_text_beside(&source, verdict.loser->found_partitions);
    return verdict;
}

/* For a rollback. Returns whether there was anything to write. */
static bool keep_loser(struct fabric *fabric, const struct verdict *verdict)
{
    const State__Policy *previous = fabric->policy_history->previous;

    if (!(verdict->conflict || (verdict->adopt && verdict->differ)) ||
        is_same_generation(verdict->loser, previous))
        return false;
    generations_push(fabric, verdict->loser, previous);
    return true;
}

/* A winner that lacks the file may get the loser's found text, and is then a policy of its own. */
static bool outcome_is_parsed(struct fabric *fabric, const struct verdict *verdict)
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

bool policy_prepare_merge(struct fabric *fabric, struct bytes value)
{
    const struct policy_history *history = fabric->policy_history;
    struct error error;

    if (!history_await_parsing(fabric, value))
        return false;

    struct policy *policy = history->current ? parsing_result(history->parsing, &error) : NULL;
    if (!policy)
        return true;

    struct verdict verdict = judge(fabric, parsing_record(history->parsing), policy);
    policy_free(policy);
    if (!outcome_is_parsed(fabric, &verdict))
        return false;
    /* A turn has time to write only one large record. */
    return !is_large(verdict.loser) || !keep_loser(fabric, &verdict);
}

static void merge_policies(struct fabric *fabric, const State__Policy *theirs,
                           const struct policy *their_policy)
{
    struct verdict verdict = judge(fabric, theirs, their_policy);
    struct draft draft;

    draft_from(&draft, verdict.winner);
    supersede(&draft, verdict.loser, verdict.adopt ? fabric->policy->m_key : their_policy->m_key);
    inherit(&draft, verdict.winner);
    inherit(&draft, verdict.loser);
    draft.record.found_partitions = (char *)verdict.found;
    if (verdict.conflict)
        draft.record.has_conflict = draft.record.conflict = true;
    keep_loser(fabric, &verdict);
    if (verdict.adopt && verdict.differ)
        log_notice("taking generation %" PRIu64 " of the policy from a returning node",
                   theirs->generation);
    put_parsed(fabric, &draft.record, their_policy);
}

void policy_merge(struct fabric *fabric, const uint8_t *key UNUSED, const ProtobufCMessage *value)
{
    const State__Policy *theirs = (const State__Policy *)value;
    struct error error;
    struct policy *policy = history_parse(fabric, theirs, &error);

    /* The memory that this frees serves the copies that follow. */
    parsing_free(fabric->policy_history->parsing);
    fabric->policy_history->parsing = NULL;
    if (!policy)
        log_error("cannot read a returning node's policy: %s", error.text);
    else if (fabric->policy_history->current)
        merge_policies(fabric, theirs, policy);
    else
        put_parsed(fabric, theirs, policy);
    history_forget_parsing(fabric->policy_history);
    policy_free(policy);
}
