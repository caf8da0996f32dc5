#include "replica/disk.h"

#include <endian.h>

#include "replica/wire.h"

#define RETRY_INTERVAL (5 * SECOND)
#define STUCK_AFTER (10 * SECOND)
#define PROOF_INTERVAL (2 * SECOND)

/* One hiccup is no reason to move the master, unless it is a long one. */
#define SLOW_WRITE SECOND
#define SLOW_WRITES_IN_A_ROW 2
#define VERY_SLOW_WRITE (3 * SECOND)
#define QUICK_WRITES_IN_A_ROW 3
#define BYTES_PER_SECOND_MIN ((uint64_t)8 << 20)

static const struct alarm_kind store_failed_alarm = {.name = "store-failed"};
static const struct alarm_kind store_slow_alarm = {.name = "store-slow"};

static const struct bytes progress_key = {(const uint8_t *)"\0progress", 9};
static const struct bytes history_key = {(const uint8_t *)"\0history", 8};

static void add_record(struct batch *batch, const struct record_change *change)
{
    uint64_t sequence = htobe64(change->sequence);
    struct bytes head = {(const uint8_t *)&sequence, sizeof(sequence)};

    batch_add(batch, change->key, change->value.data ? head : (struct bytes){0}, change->value);
}

static void add_message(struct batch *batch, struct bytes key, const ProtobufCMessage *message)
{
    struct bytes value = message_pack(message);

    batch_add(batch, key, value, (struct bytes){0});
    bytes_free(value);
}

void disk_touch(struct replica *replica)
{
    struct disk *disk = &replica->disk;

    if (!disk->pending && disk->state != DISK_FAILED)
        disk->pending = batch_new();
}

void disk_note(struct replica *replica, const struct record_change *change)
{
    struct disk *disk = &replica->disk;

    disk_touch(replica);
    if (!disk->pending)
        return;
    if (change->value.size <= RECORD_VALUE_LARGE) {
        add_record(disk->pending, change);
        return;
    }
    if (!disk->large)
        disk->large = batch_new();
    batch_add(disk->large, change->key, (struct bytes){0}, (struct bytes){0});
}

void disk_free(struct replica *replica)
{
    struct disk *disk = &replica->disk;

    batch_free(disk->pending);
    batch_free(disk->large);
    record_reader_free(disk->copying);
    disk->pending = disk->large = NULL;
    disk->copying = NULL;
}

static void give_up(struct replica *replica, usec_t now, const char *failure)
{
    struct disk *disk = &replica->disk;

    disk_free(replica);
    /* The first retry is at once, since a file that was only deleted can be written anew. */
    disk->retry_at = now + (disk->state == DISK_WORKS ? 0 : RETRY_INTERVAL);
    disk->state = DISK_FAILED;
    alarm_raise(replica->settings.alarms, &store_failed_alarm, 0, "the store cannot be written: %s",
                failure);
}

/* The latest version, so that it cannot undo a change that was noted meanwhile. */
static void add_latest(struct replica *replica, struct bytes key)
{
    const struct record *record = record_set_find(&replica->records, key);

    if (record)
        add_record(replica->disk.pending,
                   &(struct record_change){record->key, record->value, record->sequence, NULL});
}

/* In a slice of its own, so that deltas flow meanwhile. Returns whether all is copied. */
static bool copy_everything(struct replica *replica)
{
    struct disk *disk = &replica->disk;

    for (struct slice slice = {0}; !record_reader_is_done(disk->copying);) {
        if (!slice_has_time(&slice))
            return false;

        struct record *record = record_reader_take(disk->copying);
        add_latest(replica, record->key);
        record_release(record);
    }
    record_reader_free(disk->copying);
    disk->copying = NULL;
    return true;
}

/* Each waits for a turn that has time, but for one turn only. Returns whether all are copied. */
static bool copy_large(struct replica *replica)
{
    struct disk *disk = &replica->disk;

    while (disk->large->count > 0) {
        disk->large_put_off = !slice_has_time(&replica->slice) && !disk->large_put_off;
        if (disk->large_put_off)
            return false;

        struct bytes key = disk->large->changes[--disk->large->count].key;
        add_latest(replica, key);
        bytes_free(key);
    }
    batch_free(disk->large);
    disk->large = NULL;
    return true;
}

static void write_batch(struct replica *replica, usec_t now, struct batch *batch)
{
    uint64_t size = 0;

    for (size_t i = 0; i < batch->count; i++)
        size += batch->changes[i].value.size;
    replica->disk.writing = true;
    replica->disk.writing_since = now + (usec_t)(size * SECOND / BYTES_PER_SECOND_MIN);
    replica->hooks.write(replica->hooks.context, batch);
}

static void start_writing(struct replica *replica, usec_t now, struct batch *batch)
{
    struct disk *disk = &replica->disk;
    struct progress_message progress;

    if (disk->history_changed || batch->replace) {
        Wire__History *history = history_message(&replica->history);
        add_message(batch, history_key, &history->base);
        wire__history__free_unpacked(history, NULL);
    }
    batch->format = replica_held_format(replica);
    history_progress(&replica->history, replica->records.digest, batch->format, &progress);
    progress.progress.has_rejected_format = replica->rejected_format != 0;
    progress.progress.rejected_format = replica->rejected_format;
    add_message(batch, progress_key, &progress.progress.base);
    disk->pending = NULL;
    disk->history_changed = false;
    disk->writing_up_to = replica->history.last.sequence;
    if (batch->replace)
        disk->state = DISK_REWRITING;
    write_batch(replica, now, batch);
}

static void call_slow(struct replica *replica)
{
    replica->disk.slow = true;
    replica->disk.quick_writes = 0;
    alarm_raise(replica->settings.alarms, &store_slow_alarm, 0,
                "the store's disk takes over a second to sync, so this node ranks last");
}

static void note_duration(struct replica *replica, usec_t took)
{
    struct disk *disk = &replica->disk;
    bool slow = took > SLOW_WRITE;

    disk->slow_writes = slow ? disk->slow_writes + 1 : 0;
    disk->quick_writes = slow ? 0 : MIN(disk->quick_writes + 1, QUICK_WRITES_IN_A_ROW);
    if (disk->slow_writes >= SLOW_WRITES_IN_A_ROW)
        call_slow(replica);
    if (disk->slow && disk->quick_writes == QUICK_WRITES_IN_A_ROW) {
        disk->slow = false;
        alarm_clear(replica->settings.alarms, &store_slow_alarm, 0);
    }
}

bool disk_flush(struct replica *replica, usec_t now)
{
    struct disk *disk = &replica->disk;

    if (disk->writing) {
        if (now - disk->writing_since > VERY_SLOW_WRITE && (!disk->slow || disk->quick_writes))
            call_slow(replica);
        if (now - disk->writing_since > STUCK_AFTER && disk->state != DISK_FAILED)
            give_up(replica, now, "a write has hung for ten seconds");
        return false;
    }
    if (disk->state == DISK_FAILED && !disk->pending && now >= disk->retry_at) {
        disk->pending = batch_new();
        disk->pending->replace = true;
        /* To grow the list later would copy it whole. */
        disk->pending->changes = grow(NULL, &disk->pending->capacity, 2 * replica->records.count,
                                      sizeof(struct batch_change));
        disk->copying = record_reader_new(&replica->records);
    }
    if ((disk->copying && !copy_everything(replica)) || (disk->large && !copy_large(replica)))
        return true;
    if (disk->pending)
        start_writing(replica, now, disk->pending);
    else if (disk->state == DISK_WORKS && now >= disk->proof_at)
        /* An empty batch is synced like any other, and so shows that the disk still works. */
        write_batch(replica, now, batch_new());
    return false;
}

void replica_on_written(struct replica *replica, usec_t now, const char *failure)
{
    struct disk *disk = &replica->disk;

    disk->writing = false;
    if (failure) {
        give_up(replica, now, failure);
        return;
    }
    note_duration(replica, now - disk->writing_since);
    disk->proof_at = now + (disk->slow_writes == 1 ? 0 : PROOF_INTERVAL);
    if (disk->state == DISK_REWRITING) {
        disk->state = DISK_WORKS;
        alarm_clear(replica->settings.alarms, &store_failed_alarm, 0);
    }
    disk->durable = disk->writing_up_to;
    if (replica->follower.master >= 0)
        replica->members[replica->follower.master].heartbeat_due = true;
}

bool replica_disk_failed(const struct replica *replica)
{
    return replica->disk.state != DISK_WORKS;
}

void replica_prove_disk(struct replica *replica)
{
    replica->disk.proof_at = replica->disk.retry_at = LONG_AGO;
}

bool replica_disk_is_idle(const struct replica *replica, usec_t now)
{
    const struct disk *disk = &replica->disk;

    return !disk->writing && !disk->pending &&
           now < (disk->state == DISK_WORKS ? disk->proof_at : disk->retry_at);
}

static bool load_progress(struct replica *replica, struct bytes value)
{
    Wire__Progress *progress = wire__progress__unpack(NULL, value.size, value.data);
    if (!progress)
        return false;

    bool known = progress->format <= replica->settings.newest_format;
    replica->rejected_format = progress->rejected_format;
    replica->history.last =
        (struct position){progress->position->epoch, progress->position->sequence};
    replica->history.dropped_at = progress->dropped_at;
    replica->disk.durable = replica->disk.writing_up_to = progress->position->sequence;
    wire__progress__free_unpacked(progress, NULL);
    return known;
}

bool replica_load(struct replica *replica, struct bytes key, struct bytes value)
{
    uint64_t sequence;

    if (bytes_equal(key, progress_key))
        return load_progress(replica, value);
    if (bytes_equal(key, history_key)) {
        Wire__History *message = wire__history__unpack(NULL, value.size, value.data);
        bool valid = history_read_tenures(&replica->history, message);

        wire__history__free_unpacked(message, NULL);
        return valid;
    }
    if (!key_is_valid(key) || value.size < sizeof(sequence))
        return false;

    memcpy(&sequence, value.data, sizeof(sequence));
    value = (struct bytes){value.data + sizeof(sequence), value.size - sizeof(sequence)};
    if (!replica->hooks.apply(replica->hooks.context, key, value))
        return false;
    record_set_put(&replica->records, key, value, be64toh(sequence));
    return true;
}
