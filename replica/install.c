#include "replica/install.h"

#include "replica/wire.h"

enum stage {
    STAGE_FIND_ERASED,
    STAGE_FIND_WRITTEN,
    STAGE_APPLY,
    STAGE_STORE,
    STAGE_TIDY,
    STAGE_UNDO,
    STAGE_WHOLE,
    STAGE_UNDONE,
};

struct installation {
    struct record_set records;
    struct history history;

    enum stage stage;
    const struct record *next;     /* to compare */
    struct record_change *changes; /* they point into the two sets of records */
    size_t count, capacity;
    size_t applied, stored;
};

static bool change_is_prepared(struct replica *replica, const struct record_change *change)
{
    return !replica->hooks.prepare || !change_is_valid(change) ||
           replica->hooks.prepare(replica->hooks.context, change->key, change->value);
}

/* To the owner's state, and not yet to the records. */
static bool apply(struct replica *replica, const struct record_change *change)
{
    return change_is_valid(change) &&
           (record_set_has(&replica->records, change->key, change->value) ||
            replica->hooks.apply(replica->hooks.context, change->key, change->value));
}

/* Succeeds only if every record is understood, and the result has the master's digest. */
static bool apply_all(struct replica *replica, const struct record_change *changes, size_t count,
                      uint64_t digest)
{
    struct record **old = xcalloc(count, sizeof(*old));
    size_t done = 0;

    for (; done < count; done++) {
        const struct record_change *change = &changes[done];

        old[done] = record_hold(record_set_find(&replica->records, change->key));
        if (!apply(replica, change))
            break;
        record_set_move(&replica->records, change->key, change->value, change->sequence,
                        change->owner);
    }

    bool whole = done == count && replica->records.digest == digest;
    while (!whole && done-- > 0) {
        struct bytes key = changes[done].key,
                     value = old[done] ? old[done]->value : (struct bytes){0};
        bool undone = apply(replica, &(struct record_change){.key = key, .value = value});

        assert(undone);
        record_set_put(&replica->records, key, value, old[done] ? old[done]->sequence : 0);
    }
    for (size_t i = 0; whole && i < count; i++)
        disk_note(replica, &changes[i]);
    for (size_t i = 0; i < count; i++)
        record_release(old[i]);
    free(old);
    return whole;
}

bool install_delta(struct replica *replica, const Wire__Delta *delta, struct bytes *packed)
{
    uint64_t sequence = delta->position->sequence;
    struct record_change *changes = xcalloc(delta->n_changes, sizeof(*changes));

    for (size_t i = 0; i < delta->n_changes; i++)
        changes[i] = change_from_wire(delta->changes[i], sequence);

    bool whole =
        delta->position->epoch != 0 && apply_all(replica, changes, delta->n_changes, delta->digest);
    free(changes);
    if (!whole)
        return false;

    replica->disk.history_changed |= history_advance(&replica->history, delta);
    disk_touch(replica);
    /* Should this node become master, others may lack what it has. */
    delta_log_append(&replica->log, sequence, (uint8_t *)packed->data, packed->size);
    *packed = (struct bytes){0};
    return true;
}

size_t install_prepare(struct replica *replica, const Wire__Delta *delta, size_t prepared)
{
    for (; prepared < delta->n_changes; prepared++) {
        struct record_change change = change_from_wire(delta->changes[prepared], 0);

        if (!change_is_prepared(replica, &change))
            break;
    }
    return prepared;
}

struct installation *installation_new(const struct replica *replica, struct record_set *records,
                                      const Wire__Part *last)
{
    struct installation *installation = xcalloc(1, sizeof(*installation));

    installation->next = replica->records.first;
    installation->records = *records;
    *records = (struct record_set){0};
    if (history_read(&installation->history, last->history, last->progress) &&
        last->progress->digest == installation->records.digest)
        return installation;
    installation_free(installation);
    return NULL;
}

void installation_free(struct installation *installation)
{
    if (!installation)
        return;
    record_set_clear(&installation->records);
    free(installation->changes);
    free(installation);
}

/* First each of our records, to find those that are erased; then each of the snapshot's. */
static void compare_next(const struct replica *replica, struct installation *installation)
{
    const struct record *record = installation->next;
    bool is_ours = installation->stage == STAGE_FIND_ERASED;

    if (!record) {
        installation->stage = is_ours ? STAGE_FIND_WRITTEN : STAGE_APPLY;
        installation->next = installation->records.first;
        return;
    }
    installation->next = record->next;

    const struct record *other =
        record_set_find(is_ours ? &installation->records : &replica->records, record->key);
    if (other && (is_ours || (other->hash == record->hash && other->sequence == record->sequence)))
        return;
    installation->changes = grow(installation->changes, &installation->capacity,
                                 installation->count + 1, sizeof(*installation->changes));
    installation->changes[installation->count++] = (struct record_change){
        record->key, is_ours ? (struct bytes){0} : record->value, record->sequence, NULL};
}

/* Returns false if the change is being prepared. */
static bool apply_next(struct replica *replica, struct installation *installation, bool may_wait)
{
    if (installation->applied == installation->count) {
        installation->stage = STAGE_STORE;
        return true;
    }

    const struct record_change *change = &installation->changes[installation->applied];
    if (may_wait && !record_set_has(&replica->records, change->key, change->value) &&
        !change_is_prepared(replica, change))
        return false;
    if (apply(replica, change))
        installation->applied++;
    else
        installation->stage = STAGE_UNDO;
    return true;
}

static void undo_last(struct replica *replica, struct installation *installation)
{
    if (installation->applied == 0) {
        installation->stage = STAGE_UNDONE;
        return;
    }

    struct bytes key = installation->changes[--installation->applied].key;
    const struct record *old = record_set_find(&replica->records, key);
    bool applied =
        replica->hooks.apply(replica->hooks.context, key, old ? old->value : (struct bytes){0});
    assert(applied);
}

/* The installation is left with the old records, to free. */
static void take_over(struct replica *replica, struct installation *installation)
{
    if (replica->disk.copying) /* from the old records; the retry starts again */
        disk_free(replica);

    struct record_set old_records = replica->records;

    replica->records = installation->records;
    replica->history = installation->history;
    installation->records = old_records;
    installation->stage = STAGE_TIDY;
    replica->committed = 0;
    delta_log_clear(&replica->log);
    /* What is on disk, or on its way there, belongs to another history now. */
    replica->disk.durable = replica->disk.writing_up_to = 0;
    replica->disk.history_changed = true;
    disk_touch(replica);
    replica->hooks.replaced(replica->hooks.context);
}

/* Returns false if it must wait. */
static bool do_piece(struct replica *replica, struct installation *installation, bool may_wait)
{
    if (installation->stage < STAGE_APPLY)
        compare_next(replica, installation);
    else if (installation->stage == STAGE_APPLY)
        return apply_next(replica, installation, may_wait);
    else if (installation->stage == STAGE_UNDO)
        undo_last(replica, installation);
    else if (installation->stage == STAGE_TIDY && installation->records.first)
        record_set_put(&installation->records, installation->records.first->key, (struct bytes){0},
                       0);
    else if (installation->stage == STAGE_TIDY)
        installation->stage = STAGE_WHOLE;
    else if (installation->stored < installation->count)
        disk_note(replica, &installation->changes[installation->stored++]);
    else
        take_over(replica, installation);
    return true;
}

enum installation_state installation_advance(struct replica *replica,
                                             struct installation *installation, struct slice *slice)
{
    while (installation->stage < STAGE_WHOLE)
        if ((slice && !slice_has_time(slice)) || !do_piece(replica, installation, slice != NULL))
            return INSTALLATION_RUNS;
    return installation->stage == STAGE_WHOLE ? INSTALLATION_WHOLE : INSTALLATION_UNDONE;
}

bool installation_holds_disk(const struct installation *installation)
{
    return installation && installation->stage == STAGE_STORE;
}
