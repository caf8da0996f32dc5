#include "replica/install_delta.h"

#include "replica/disk.h"
#include "replica/wire.h"

bool change_is_prepared(struct replica *replica, const struct record_change *change)
{
    return !replica->hooks.prepare || !change_is_valid(change) ||
           replica->hooks.prepare(replica->hooks.context, change->key, change->value);
}

static bool apply(struct replica *replica, const struct record_change *change)
{
    if (!change_is_valid(change))
        return false;
    if (!record_set_has(&replica->records, change->key, change->value) &&
        !replica->hooks.apply(replica->hooks.context, change->key, change->value))
        return false;
    record_set_move(&replica->records, change->key, change->value, change->sequence, change->owner);
    return true;
}

static void undo(struct replica *replica, struct bytes key, const struct record *old)
{
    struct record_change change = {key, old ? old->value : (struct bytes){0},
                                   old ? old->sequence : 0, NULL};
    bool applied = apply(replica, &change);

    assert(applied);
}

/* Succeeds only if every record is understood, and the result has the master's digest. */
static bool apply_all(struct replica *replica, const struct record_change *changes, size_t count,
                      uint64_t digest)
{
    struct record **old = xcalloc(count, sizeof(*old));
    size_t done = 0;

    for (; done < count; done++) {
        old[done] = record_hold(record_set_find(&replica->records, changes[done].key));
        if (!apply(replica, &changes[done]))
            break;
    }

    bool whole = done == count && replica->records.digest == digest;
    while (!whole && done-- > 0)
        undo(replica, changes[done].key, old[done]);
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
