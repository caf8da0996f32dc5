#include "replica/leader.h"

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

/* Starts the session that the heartbeat asks for. False if its history is malformed. */
static bool feed_start(struct replica *replica, struct member *member,
                       const Wire__Heartbeat *heartbeat)
{
    struct feed *feed = &member->feed;
    struct history theirs;

    if (!history_read(&theirs, heartbeat->follow->history, heartbeat->progress))
        return false;
    delta_seal(replica);
    feed_clear(feed);
    feed->session = heartbeat->follow->session;
    member->heartbeat_due = true;

    uint64_t common = history_common(&replica->history, &theirs);
    /*
     * Such a standby rejects the snapshot, says why, and keeps its records for a merge after its
     * upgrade. To merge them now would put the master in doubt again at each of its sessions.
     */
    bool outdated = member->said_format < replica_held_format(replica);

    if (!outdated && history_may_hide_promises(&replica->history, &theirs)) {
        feed->phase = FEED_MERGING;
        feed->merge_after = common;
    } else if (common != theirs.last.sequence || heartbeat->follow->wants_snapshot || outdated ||
               (common < replica->history.last.sequence &&
                !delta_log_at(&replica->log, common + 1))) {
        start_snapshot(replica, member);
    } else {
        feed->phase = FEED_STREAM;
        feed->sent = feed->acknowledged = common;
    }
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

/* One standby at a time, or each could undo what was prepared for another. */
static void feed_merge(struct replica *replica)
{
    FOR_EACH_MEMBER (replica, member) {
        struct feed *feed = &member->feed;

        if (feed->phase != FEED_MERGING)
            continue;
        for (const struct record *record; (record = feed->offered.first);) {
            /* Another large record would have the last one packed in the same turn. */
            if (replica->leader.open_large || !slice_has_time(&replica->slice) ||
                !merge_record(replica, record))
                return;
            record_set_put(&feed->offered, record->key, (struct bytes){0}, 0);
        }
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

void leader_end(struct replica *replica)
{
    delta_seal(replica);
    replica->leader = (struct leader){0};
    FOR_EACH_MEMBER (replica, member) {
        if (member->grant.state == GRANT_LEASED)
            replica->leases_until = MAX(replica->leases_until, member->grant.wait_until);
        feed_clear(&member->feed);
        member->grant = (struct grant){.wait_until = LONG_AGO};
    }
}

/* Some node may still hold an earlier master's lease, and would take over without our promises. */
static bool behind_barrier(struct replica *replica, usec_t now)
{
    if (now < replica->leader.former_members_until)
        return true;
    FOR_EACH_MEMBER (replica, member)
        if (!member->grant.joined && now < replica->leader.barrier_until)
            return true;
    return false;
}

/* The log must show this before anything is acknowledged without the standby. See history.c. */
static void stop_waiting(struct replica *replica, struct member *member)
{
    if (member->grant.state == GRANT_NONE)
        return;
    if (member->grant.state == GRANT_LEASED) {
        delta_open(replica);
        replica->leader.open_drops_standby = true;
        delta_seal(replica);
    }
    member->grant.state = GRANT_NONE;
    member->heartbeat_due = true;
}

void leader_forget(struct replica *replica, struct member *member)
{
    struct leader *leader = &replica->leader;

    if (member->grant.state == GRANT_LEASED)
        leader->removed_until = MAX(leader->removed_until, member->grant.wait_until);
    else if (!member->grant.joined)
        leader->former_members_until = MAX(leader->former_members_until, leader->barrier_until);
    stop_waiting(replica, member);
}

/* A standby whose disk does not keep up loses its lease, so that it cannot hold up every write. */
static void note_durable(struct replica *replica, usec_t now, struct grant *grant, uint64_t durable)
{
    grant->durable = MAX(grant->durable, durable);
    if (grant->durable >= grant->owed) {
        grant->slow =
            now - grant->owed_since > replica_time(replica, TIME_DISK_CAUGHT_UP) && grant->slow;
        grant->owed = replica->history.last.sequence;
        grant->owed_since = now;
    } else if (now - grant->owed_since > replica_time(replica, TIME_LEASE)) {
        grant->slow = true;
    }
}

static void note_progress(struct replica *replica, usec_t now, struct member *member,
                          const Wire__Heartbeat *heartbeat)
{
    const Wire__Follow *follow = heartbeat->follow;
    struct feed *feed = &member->feed;
    uint64_t applied = heartbeat->progress->position->sequence;

    feed->parts_received = follow->parts;
    feed->confirmed = follow->has_durable && feed->phase == FEED_STREAM &&
                      applied <= replica->history.last.sequence && follow->durable <= applied;
    if (!feed->confirmed)
        return;
    feed->acknowledged = MAX(feed->acknowledged, applied);
    feed->sent = MAX(feed->sent, applied);
    member->grant.applied = MAX(member->grant.applied, applied);
    note_durable(replica, now, &member->grant, follow->durable);
}

void leader_on_follow(struct replica *replica, usec_t now, struct member *member,
                      const Wire__Heartbeat *heartbeat)
{
    const Wire__Follow *follow = heartbeat->follow;
    struct grant *grant = &member->grant;

    if (!follow || follow->epoch != replica->leader.epoch) {
        feed_clear(&member->feed);
        return;
    }
    grant->joined = true;
    if (follow->declines_lease)
        stop_waiting(replica, member);
    if (member->feed.phase == FEED_NONE || follow->session != member->feed.session) {
        member->feed.confirmed = false;
        if (!follow->history || !feed_start(replica, member, heartbeat))
            return;
        grant->applied = MIN(grant->applied, member->feed.sent);
        grant->durable = MIN(grant->durable, member->feed.sent);
        grant->owed = replica->history.last.sequence;
        grant->owed_since = now;
    }
    note_progress(replica, now, member, heartbeat);

    if ((grant->state == GRANT_NONE || replica->leader.commits_held) && !follow->declines_lease &&
        !grant->slow && member->feed.phase == FEED_STREAM &&
        delta_log_bytes(&replica->log, member->feed.acknowledged, replica->history.last.sequence) <
            DELTA_SIZE_MAX) {
        grant->state = MAX(grant->state, GRANT_AWAITED);
        grant->wait_until =
            MAX(grant->wait_until, now + with_drift(replica_time(replica, TIME_LEASE)));
    }
}

/* Any successor must know how long a lease can be, so a longer timeout is committed before use. */
static bool may_grant(struct replica *replica, usec_t now, const struct member *member)
{
    const struct grant *grant = &member->grant;

    return grant->state != GRANT_NONE && !grant->slow && member->feed.confirmed &&
           replica->committed >= replica->leader.longer_leases_from &&
           grant->durable >= replica->leader.first_sequence &&
           grant->applied >= replica->leader.replicated && grant->durable >= replica->committed &&
           !replica->leader.commits_held && !behind_barrier(replica, now);
}

void leader_describe(struct replica *replica, usec_t now, struct member *member, Wire__Lead *lead)
{
    const struct feed *feed = &member->feed;
    struct grant *grant = &member->grant;

    lead->session = feed->session;
    lead->has_merge_after = feed->phase == FEED_MERGING;
    lead->merge_after = feed->merge_after;
    lead->sent->sequence = feed->sent;
    lead->sent->epoch = history_epoch_at(&replica->history, feed->sent);
    if (feed->phase != FEED_STREAM)
        lead->sent = NULL;
    lead->committed = replica->committed;
    lead->waited_for = grant->state != GRANT_NONE;
    /* While a removed member may hold a lease, no list is ours, and a successor waits it out. */
    lead->members = now < replica->leader.removed_until ? 0 : replica->members_hash;
    if (may_grant(replica, now, member)) {
        lead->has_lease_us = true;
        lead->lease_us = (uint64_t)replica_time(replica, TIME_LEASE);
        grant->state = GRANT_LEASED;
        grant->wait_until =
            MAX(grant->wait_until,
                member->peer.heard_at + with_drift(replica_time(replica, TIME_LEASE)));
    }
}

static void advance_commit(struct replica *replica, usec_t now)
{
    struct leader *leader = &replica->leader;
    bool from_memory = replica->disk.state != DISK_WORKS && leader->from_memory;
    uint64_t applied = replica->history.last.sequence;
    uint64_t safe = from_memory ? applied : replica->disk.durable;
    bool drop_is_stored = safe >= replica->history.dropped_at;

    /* The standbys that are waited for must be the only nodes that can hold a lease. */
    if (leader->commits_held || behind_barrier(replica, now) || now < leader->removed_until)
        return;
    FOR_EACH_MEMBER (replica, member) {
        if (member->grant.state != GRANT_NONE) {
            applied = MIN(applied, member->grant.applied);
            safe = MIN(safe, member->grant.durable);
        }
    }
    if (applied >= leader->first_sequence)
        leader->replicated = MAX(leader->replicated, applied);
    if (drop_is_stored && safe > replica->committed && safe >= leader->first_sequence) {
        replica->committed = safe;
        heartbeats_due(replica);
    }
}

void leader_update(struct replica *replica, usec_t now)
{
    FOR_EACH_MEMBER (replica, member) {
        struct grant *grant = &member->grant;

        /* After a stall, the standby that seems lost may be our successor. */
        if (grant->state != GRANT_NONE && now >= grant->wait_until &&
            !replica->leader.commits_held) {
            if (grant->state == GRANT_LEASED)
                log_warning("standby %s is out of sync: commits no longer wait for it",
                            member->peer.name);
            /* Or one that is heard but receives nothing would be waited for again and again. */
            grant->slow |= grant->durable < replica->history.last.sequence;
            stop_waiting(replica, member);
        }
    }
    feed_merge(replica);
    if (formats_are_unlogged(replica))
        delta_open(replica);
    advance_commit(replica, now);
    FOR_EACH_MEMBER (replica, member)
        if (member->grant.state != GRANT_LEASED && may_grant(replica, now, member))
            member->heartbeat_due = true;
}

usec_t leader_deadline(struct replica *replica, usec_t now)
{
    const struct leader *leader = &replica->leader;
    usec_t deadline = NEVER;

    /* Without a disk or a standby, nothing will wake us to go on. */
    uint64_t committed = replica->committed, replicated = leader->replicated;
    advance_commit(replica, now);
    if (replica->committed != committed || leader->replicated != replicated)
        return now;

    if (now < leader->barrier_until)
        deadline = leader->barrier_until;
    FOR_EACH_MEMBER (replica, member)
        if (member->grant.state != GRANT_NONE && now < member->grant.wait_until)
            deadline = MIN(deadline, member->grant.wait_until);
    return deadline;
}
