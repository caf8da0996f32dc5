#include "replica/feed.h"

#include "replica/journal.h"
#include "replica/shipment.h"
#include "replica/wire.h"

/* What may be on the way to one standby. It bounds how long a heartbeat waits behind data. */
#define PARTS_IN_FLIGHT 8
#define DELTAS_IN_FLIGHT 256
#define DELTA_BYTES_IN_FLIGHT ((uint64_t)4 << 20)

void feed_clear(struct feed *feed)
{
    shipment_clear(&feed->snapshot);
    record_set_clear(&feed->offered);
    *feed = (struct feed){0};
}

static void start_snapshot(struct replica *replica, struct member *member)
{
    struct feed *feed = &member->feed;

    delta_seal(replica);
    shipment_begin_snapshot(&feed->snapshot, replica);
    feed->parts_received = 0;
    feed->confirmed = false;
    feed->phase = FEED_SNAPSHOT;
}

static void choose_start(struct replica *replica, struct member *member,
                         const struct history *theirs, bool wants_snapshot)
{
    struct feed *feed = &member->feed;
    uint64_t common = history_common(&replica->history, theirs);
    /*
     * Such a standby rejects the snapshot, says why, and keeps its records for a merge after its
     * upgrade. To merge them now would put the master in doubt again at each of its sessions.
     */
    bool outdated = member->said_format < replica_held_format(replica);

    if (!outdated && history_may_hide_promises(&replica->history, theirs)) {
        feed->phase = FEED_MERGING;
        feed->merge_after = common;
    } else if (common != theirs->last.sequence || wants_snapshot || outdated ||
               (common < replica->history.last.sequence &&
                !delta_log_at(&replica->log, common + 1))) {
        start_snapshot(replica, member);
    } else {
        feed->phase = FEED_STREAM;
        feed->sent = feed->acknowledged = common;
    }
}

bool feed_start(struct replica *replica, struct member *member, const Wire__Heartbeat *heartbeat)
{
    struct history theirs;

    if (!history_read(&theirs, heartbeat->follow->history, heartbeat->progress))
        return false;
    delta_seal(replica);
    feed_clear(&member->feed);
    member->feed.session = heartbeat->follow->session;
    choose_start(replica, member, &theirs, heartbeat->follow->wants_snapshot);
    member->heartbeat_due = true;
    return true;
}

/* A part that is lost or refused stops the merge; the standby then starts another session. */
void feed_on_merge(struct replica *replica, struct member *member, const Wire__Part *part)
{
    struct feed *feed = &member->feed;

    if (feed->phase != FEED_MERGING || feed->offer_is_whole ||
        part->epoch != replica->leader.epoch || part->session != feed->session ||
        part->index != feed->merge_parts)
        return;
    if (feed->merge_parts++ == 0)
        replica->hooks.diverged(replica->hooks.context, member->peer.name);
    for (size_t i = 0; i < part->n_changes; i++) {
        struct record_change change = change_from_wire(part->changes[i], 0);
        if (change_is_valid(&change))
            record_set_move(&feed->offered, change.key, change.value, 0, change.owner);
    }
    feed->offer_is_whole = part->last;
}

/* Returns false if the record must wait. */
static bool merge_record(struct replica *replica, const struct record *record)
{
    const struct replica_hooks *hooks = &replica->hooks;

    if (record_set_has(&replica->records, record->key, record->value))
        return true;

    /* The record may be a promise, which counts for more than a member that cannot apply it. */
    replica->allowed_format = MAX(replica->allowed_format, format_of_key(replica, record->key));
    bool ready =
        !hooks->prepare_merge || hooks->prepare_merge(hooks->context, record->key, record->value);
    if (ready)
        hooks->merge(hooks->context, record->key, record->value);
    formats_update(replica);
    return ready;
}

/* Returns whether nothing that was offered is left. */
static bool merge_offered(struct replica *replica, struct feed *feed)
{
    for (const struct record *record; (record = feed->offered.first);) {
        /* Another large record would have the last one packed in the same turn. */
        if (replica->leader.open_large || !slice_has_time(&replica->slice) ||
            !merge_record(replica, record))
            return false;
        record_set_put(&feed->offered, record->key, (struct bytes){0}, 0);
    }
    return true;
}

/* One standby at a time, or each could undo what was prepared for another. */
void feed_merge(struct replica *replica)
{
    FOR_EACH_MEMBER (replica, member) {
        struct feed *feed = &member->feed;

        if (feed->phase != FEED_MERGING)
            continue;
        if (!merge_offered(replica, feed))
            return;
        if (feed->offer_is_whole) {
            feed->merge_mark = replica->history.last.sequence + (replica->leader.open != NULL);
            feed->phase = FEED_MERGED;
        }
    }
}

static void send_deltas(struct replica *replica, struct member *member)
{
    struct feed *feed = &member->feed;

    while (feed->sent < replica->history.last.sequence &&
           feed->sent - feed->acknowledged < DELTAS_IN_FLIGHT &&
           delta_log_bytes(&replica->log, feed->acknowledged, feed->sent) < DELTA_BYTES_IN_FLIGHT &&
           slice_has_time(&replica->slice)) {
        const struct logged_delta *delta = delta_log_at(&replica->log, feed->sent + 1);

        if (!delta) {
            start_snapshot(replica, member);
            return;
        }
        send_envelope(replica, member,
                      &(Wire__Envelope){.body_case = WIRE__ENVELOPE__BODY_DELTA,
                                        .delta = {delta->size, delta->data}});
        feed->sent++;
    }
}

void feed_flush(struct replica *replica, struct member *member)
{
    struct feed *feed = &member->feed;

    /* The standby keeps its own state until the union is safe. */
    if (feed->phase == FEED_MERGED && replica->committed >= feed->merge_mark)
        start_snapshot(replica, member);
    while (feed->phase == FEED_SNAPSHOT &&
           feed->snapshot.parts < (uint64_t)feed->parts_received + PARTS_IN_FLIGHT &&
           slice_has_time(&replica->slice)) {
        if (shipment_send(&feed->snapshot, replica, member, replica->leader.epoch, feed->session)) {
            feed->sent = feed->acknowledged = feed->snapshot.at.position.sequence;
            feed->phase = FEED_STREAM;
            shipment_clear(&feed->snapshot);
        }
    }
    if (feed->phase == FEED_STREAM)
        send_deltas(replica, member);
}
