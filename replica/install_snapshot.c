#include "replica/install_snapshot.h"

#include "replica/disk.h"
#include "replica/install_delta.h"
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

static void add_change(struct installation *installation, struct record_change change)
{
    installation->changes = grow(installation->changes, &installation->capacity,
                                 installation->count + 1, sizeof(change));
    installation->changes[installation->count++] = change;
}

static void find_erased(struct installation *installation)
{
    const struct record *record = installation->next;

    if (!record) {
        installation->stage = STAGE_FIND_WRITTEN;
        installation->next = installation->records.first;
        return;
    }
    if (!record_set_find(&installation->records, record->key))
        add_change(installation, (struct record_change){.key = record->key});
    installation->next = record->next;
}

static void find_written(const struct replica *replica, struct installation *installation)
{
    const struct record *record = installation->next;

    if (!record) {
        installation->stage = STAGE_APPLY;
        return;
    }

    const struct record *own = record_set_find(&replica->records, record->key);
    if (!own || own->hash != record->hash || own->sequence != record->sequence)
        add_change(installation,
                   (struct record_change){record->key, record->value, record->sequence, NULL});
    installation->next = record->next;
}

/* Returns false if the change is being prepared. */
static bool apply_next(struct replica *replica, struct installation *installation, bool may_wait)
{
    if (installation->applied == installation->count) {
        installation->stage = STAGE_STORE;
        return true;
    }

    const struct record_change *change = &installation->changes[installation->applied];
    bool is_news = !record_set_has(&replica->records, change->key, change->value);
    if (is_news && may_wait && !change_is_prepared(replica, change))
        return false;
    if (change_is_valid(change) &&
        (!is_news || replica->hooks.apply(replica->hooks.context, change->key, change->value)))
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

static void free_old_record(struct installation *installation)
{
    const struct record *old = installation->records.first;

    if (old)
        record_set_put(&installation->records, old->key, (struct bytes){0}, 0);
    else
        installation->stage = STAGE_WHOLE;
}

/* Returns false if it must wait. */
static bool do_piece(struct replica *replica, struct installation *installation, bool may_wait)
{
    if (installation->stage == STAGE_FIND_ERASED)
        find_erased(installation);
    else if (installation->stage == STAGE_FIND_WRITTEN)
        find_written(replica, installation);
    else if (installation->stage == STAGE_APPLY)
        return apply_next(replica, installation, may_wait);
    else if (installation->stage == STAGE_UNDO)
        undo_last(replica, installation);
    else if (installation->stage == STAGE_TIDY)
        free_old_record(installation);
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
