#include "smd/core/generations.h"

#include "smd/config/changes.h"
#include "smd/core/lineage.h"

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
