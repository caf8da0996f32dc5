#include "smd/core/lineage.h"

#include <xxhash.h>

#define SEED_GENERATION 1

struct policy_source source_of_record(const State__Policy *record)
{
    struct policy_source source = {0};

    for (size_t i = 0; i < record->n_parts; i++)
        if (record->parts[i]->kind < PART_COUNT)
            source.text[record->parts[i]->kind] = record->parts[i]->text;
    return source;
}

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

size_t lineage_m_keys(const State__Policy *record, uint64_t wanted, uint64_t own,
                      uint64_t m_keys[M_KEYS_MAX])
{
    size_t count = 1;

    m_keys[0] = wanted;
    if (record)
        append(m_keys, &count, M_KEYS_MAX, record->old_m_keys, record->n_old_m_keys);
    /* The last resort, if the generation that brought it was lost with a store. */
    append(m_keys, &count, M_KEYS_MAX, &own, 1);
    return count;
}

static void add_ancestors(struct policy_draft *draft, const uint64_t *ids, size_t count)
{
    append(draft->ancestors, &draft->record.n_ancestors, ANCESTORS_MAX, ids, count);
}

static void add_m_keys(struct policy_draft *draft, const uint64_t *m_keys, size_t count)
{
    append(draft->old_m_keys, &draft->record.n_old_m_keys, OLD_M_KEYS_MAX, m_keys, count);
}

/* Starts with no lineage. */
static void draft_from(struct policy_draft *draft, const State__Policy *record)
{
    draft->record = *record;
    draft->record.ancestors = draft->ancestors;
    draft->record.old_m_keys = draft->old_m_keys;
    draft->record.n_ancestors = draft->record.n_old_m_keys = 0;
}

static void inherit(struct policy_draft *draft, const State__Policy *record)
{
    add_ancestors(draft, record->ancestors, record->n_ancestors);
    add_m_keys(draft, record->old_m_keys, record->n_old_m_keys);
}

static void supersede(struct policy_draft *draft, const State__Policy *record, uint64_t its_m_key)
{
    add_ancestors(draft, &record->id, record->id != draft->record.id);
    add_m_keys(draft, &its_m_key, 1);
}

void lineage_start(struct policy_draft *draft, const State__Policy *parent,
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

void lineage_add_parent(struct policy_draft *draft, const State__Policy *parent, uint64_t its_m_key)
{
    supersede(draft, parent, its_m_key);
    inherit(draft, parent);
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

struct merge_verdict lineage_judge(const State__Policy *ours, const State__Policy *theirs,
                                   bool differ)
{
    bool ours_descends = descends_from(ours, theirs), theirs_descends = descends_from(theirs, ours);
    struct merge_verdict verdict = {
        .adopt = !ours_descends && (theirs_descends || yields_to(ours, theirs)),
        .differ = differ,
        .conflict = differ && !ours_descends && !theirs_descends,
    };

    verdict.winner = verdict.adopt ? theirs : ours;
    verdict.loser = verdict.adopt ? ours : theirs;

    struct policy_source source = source_of_record(verdict.winner);
    verdict.found = verdict.winner->found_partitions;
    if (!verdict.found)
        verdict.found = found_text_beside(&source, verdict.loser->found_partitions);
    return verdict;
}

void lineage_merge(struct policy_draft *draft, const struct merge_verdict *verdict,
                   uint64_t losers_m_key)
{
    draft_from(draft, verdict->winner);
    supersede(draft, verdict->loser, losers_m_key);
    inherit(draft, verdict->winner);
    inherit(draft, verdict->loser);
    draft->record.found_partitions = (char *)verdict->found;
    if (verdict->conflict)
        draft->record.has_conflict = draft->record.conflict = true;
}
