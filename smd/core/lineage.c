#include "smd/core/lineage.h"

#include <xxhash.h>

#include "smd/config/changes.h"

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
    append(draft->ancestors, &draft->record.n_ancestors, ANCESTORS_MAX, record->ancestors,
           record->n_ancestors);
    append(draft->old_m_keys, &draft->record.n_old_m_keys, OLD_M_KEYS_MAX, record->old_m_keys,
           record->n_old_m_keys);
}

static void supersede(struct policy_draft *draft, const State__Policy *record, uint64_t its_m_key)
{
    append(draft->ancestors, &draft->record.n_ancestors, ANCESTORS_MAX, &record->id,
           record->id != draft->record.id);
    append(draft->old_m_keys, &draft->record.n_old_m_keys, OLD_M_KEYS_MAX, &its_m_key, 1);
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

static void close_previous(struct fabric *fabric)
{
    state__policy__free_unpacked(fabric->parts[TABLE_POLICY_HISTORY], NULL);
}

static bool apply_previous(struct fabric *fabric, const uint8_t *key UNUSED,
                           const ProtobufCMessage *value)
{
    close_previous(fabric);
    fabric->parts[TABLE_POLICY_HISTORY] = value ? record_take(value) : NULL;
    return true;
}

const struct table previous_policy_table = {
    .id = TABLE_POLICY_HISTORY,
    .name = "previous policy",
    .message = &state__policy__descriptor,
    .close = close_previous,
    .apply = apply_previous,
};

const State__Policy *generations_latest(const struct fabric *fabric)
{
    return fabric->parts[TABLE_POLICY_HISTORY];
}

/* An earlier generation that is being made. It owns the patches' texts. */
struct patching {
    State__EarlierPolicy message;
    State__PolicyPatch patches[PART_COUNT], *list[PART_COUNT];
};

static void add_patch(struct patching *patching, uint32_t kind, const char *from, const char *to)
{
    State__PolicyPatch *patch = &patching->patches[kind];

    state__policy_patch__init(patch);
    patch->kind = kind;
    patching->list[patching->message.n_patches++] = patch;
    if (!to)
        return;

    struct common_ends ends = common_ends_of(from ? from : "", to);
    patch->has_head = patch->has_tail = true;
    patch->head = (uint32_t)ends.head;
    patch->tail = (uint32_t)ends.tail;

    /* One that is too long to be kept need only show that it is. */
    size_t length = MIN(strlen(to) - ends.head - ends.tail, PATCH_BYTES_MAX);
    patch->text = xasprintf("%.*s", (int)length, to + ends.head);
}

static void make_patches(struct patching *patching, const State__Policy *later,
                         const State__Policy *earlier)
{
    struct policy_source from = source_of_record(later), to = source_of_record(earlier);

    state__earlier_policy__init(&patching->message);
    patching->message.generation = earlier->generation;
    patching->message.change = earlier->change;
    patching->message.has_restorable = patching->message.restorable = true;
    patching->message.patches = patching->list;
    for (uint32_t kind = 0; kind < PART_COUNT; kind++)
        if (!texts_equal(from.text[kind], to.text[kind]))
            add_patch(patching, kind, from.text[kind], to.text[kind]);
}

void generations_push(struct fabric *fabric, const State__Policy *record)
{
    const State__Policy *previous = generations_latest(fabric);
    State__EarlierPolicy kept[EARLIER_MAX], *list[EARLIER_MAX];
    State__Policy pushed = *record;
    struct patching patching = {0};
    size_t bytes = 0;

    pushed.earlier = list;
    pushed.n_earlier = previous ? MIN(previous->n_earlier + 1, EARLIER_MAX) : 0;
    if (previous)
        make_patches(&patching, record, previous);
    for (size_t i = 0; i < pushed.n_earlier; i++) {
        kept[i] = i ? *previous->earlier[i - 1] : patching.message;
        list[i] = &kept[i];
        bytes += state__earlier_policy__get_packed_size(&kept[i]);
        if (bytes > PATCH_BYTES_MAX) {
            kept[i].restorable = false;
            kept[i].n_patches = 0;
        }
    }
    fabric_put(fabric, &previous_policy_table, NULL, &pushed.base);
    for (size_t kind = 0; kind < PART_COUNT; kind++)
        free(patching.patches[kind].text);
}

static bool apply_patch(char **text, const State__PolicyPatch *patch)
{
    const char *from = *text ? *text : "";
    size_t size = strlen(from);
    char *patched = NULL;

    if ((uint64_t)patch->head + patch->tail > size)
        return false;
    if (patch->text)
        patched =
            xasprintf("%.*s%s%s", (int)patch->head, from, patch->text, from + size - patch->tail);
    free(*text);
    *text = patched;
    return true;
}

static bool step_back(struct policy_source *source, const State__EarlierPolicy *earlier)
{
    for (size_t i = 0; i < earlier->n_patches; i++)
        if (earlier->patches[i]->kind < PART_COUNT &&
            !apply_patch(&source->text[earlier->patches[i]->kind], earlier->patches[i]))
            return false;
    return earlier->restorable;
}

bool generations_restore(const State__Policy *previous, uint64_t generation,
                         struct policy_source *source, struct error *error)
{
    struct policy_source latest = source_of_record(previous);
    uint64_t reached = previous->generation;

    *source = policy_source_copy(&latest);
    for (size_t i = 0; reached != generation && i < previous->n_earlier; i++) {
        if (!step_back(source, previous->earlier[i]))
            break;
        reached = previous->earlier[i]->generation;
    }
    if (reached == generation)
        return true;
    policy_source_free(source);
    return fail_with(error, "generation %" PRIu64 " is not kept: see smctl config history",
                     generation);
}
