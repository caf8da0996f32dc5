#include "replica/journal.h"

#include "replica/wire.h"

const struct alarm_kind record_refused_alarm = {.name = "record-refused"};

void delta_open(struct replica *replica)
{
    if (replica->leader.open)
        return;
    replica->leader.open = batch_new();
    replica->leader.digest_before_open = replica->records.digest;
}

static void log_delta(struct replica *replica, Wire__Delta *delta)
{
    const struct leader *leader = &replica->leader;
    Wire__Position position = WIRE__POSITION__INIT;

    position.epoch = leader->epoch;
    position.sequence = replica->history.last.sequence + 1;
    delta->position = &position;
    delta->previous_epoch = replica->history.last.epoch;
    delta->digest = replica->records.digest;
    delta->has_leased = delta->leased =
        leader->under_lease && position.sequence == leader->first_sequence;
    delta->has_drops_standby = delta->drops_standby = leader->open_drops_standby;
    if (position.sequence == leader->first_sequence || formats_are_unlogged(replica)) {
        struct member_formats formats = formats_of_members(replica);
        delta->formats = member_formats_message(&formats);
    }

    struct bytes packed = message_pack(&delta->base);
    delta_log_append(&replica->log, position.sequence, (uint8_t *)packed.data, packed.size);
    replica->disk.history_changed |= history_advance(&replica->history, delta);
    wire__member_formats__free_unpacked(delta->formats, NULL);
    delta->position = NULL;
}

void delta_seal(struct replica *replica)
{
    struct leader *leader = &replica->leader;
    Wire__Delta delta = WIRE__DELTA__INIT;

    if (!leader->open)
        return;
    delta.format = FORMAT_FIRST;
    delta.n_changes = leader->open->count;
    delta.changes = changes_new(delta.n_changes);
    for (size_t i = 0; i < delta.n_changes; i++) {
        const struct batch_change *gathered = &leader->open->changes[i];
        struct record_change change = {gathered->key, gathered->value,
                                       replica->history.last.sequence + 1, NULL};

        if (leader->open_large && i == leader->open_large_at)
            change.value = leader->open_large->value;
        change_fill(delta.changes[i], change.key, change.value);
        delta.format = MAX(delta.format, format_of_key(replica, change.key));
        disk_note(replica, &change);
    }
    disk_touch(replica);
    log_delta(replica, &delta);
    free(delta.changes);
    batch_free(leader->open);
    record_release(leader->open_large);
    leader->open = NULL;
    leader->open_large = NULL;
    leader->open_size = 0;
    leader->open_drops_standby = leader->seal_put_off = false;
}

static void write_record(struct replica *replica, struct bytes key, struct bytes value,
                         uint8_t **owner)
{
    struct leader *leader = &replica->leader;
    bool is_large = value.size > RECORD_VALUE_LARGE;

    assert(leader->epoch && key_is_valid(key));
    if (record_set_has(&replica->records, key, value))
        return;
    if (leader->open_size > DELTA_SIZE_MAX || (is_large && leader->open_large))
        delta_seal(replica);
    /* What we cannot apply, no standby could, and no store that held it would open. */
    if (!replica->hooks.apply(replica->hooks.context, key, value)) {
        alarm_raise(replica->settings.alarms, &record_refused_alarm, key.data[0],
                    "a record for table %u was malformed and has not been stored; this is a bug",
                    key.data[0]);
        return;
    }
    delta_open(replica);
    record_set_move(&replica->records, key, value, replica->history.last.sequence + 1, owner);
    if (is_large) {
        leader->open_large = record_hold(record_set_find(&replica->records, key));
        leader->open_large_at = leader->open->count;
        value = (struct bytes){0};
    }
    batch_add(leader->open, key, value, (struct bytes){0});
    leader->open_size += key.size + value.size;
}

static void journal_write(void *replica, struct bytes key, struct bytes value)
{
    write_record(replica, key, value, NULL);
}

static void journal_give(void *replica, struct bytes key, struct bytes value)
{
    uint8_t *owner = (uint8_t *)value.data;

    write_record(replica, key, value, &owner);
    free(owner);
}

static uint64_t journal_take_mark(void *context)
{
    struct replica *replica = context;

    if (replica->leader.open_size > DELTA_SIZE_WANTED)
        delta_seal(replica);
    return replica->history.last.sequence + (replica->leader.open != NULL);
}

static bool is_committed(const struct replica *replica, uint64_t mark)
{
    return !replica->leader.commits_held && mark <= replica->committed;
}

static bool journal_is_committed(void *replica, uint64_t mark)
{
    return is_committed(replica, mark);
}

/* What earlier tenures wrote counts only once this one has passed its barrier. */
bool replica_has_committed(const struct replica *replica, struct bytes key)
{
    const struct record *record = record_set_find(&replica->records, key);

    return record && is_committed(replica, MAX(record->sequence, replica->leader.first_sequence));
}

static bool journal_is_replicated(void *context, uint64_t mark)
{
    const struct leader *leader = &((struct replica *)context)->leader;

    return !leader->commits_held && mark <= leader->replicated;
}

struct journal replica_journal(struct replica *replica)
{
    return (struct journal){
        replica,     journal_write, journal_take_mark, journal_is_committed, journal_is_replicated,
        journal_give};
}
