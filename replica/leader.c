/* The master's side: gathering deltas, committing them, and granting leases. */
#include "replica/internal.h"

/* A delta ends at the first mark past the smaller size, and anywhere past the larger. */
#define DELTA_SIZE_WANTED ((size_t)128 << 10)
#define DELTA_SIZE_MAX RECORD_VALUE_LARGE

static const struct alarm_kind record_refused_alarm = {.name = "record-refused"};

static void open_delta(struct replica *replica)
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
    delta->format = RECORD_FORMAT;
    delta->position = &position;
    delta->previous_epoch = replica->history.last.epoch;
    delta->digest = replica->records.digest;
    delta->has_leased = delta->leased =
        leader->under_lease && position.sequence == leader->first_sequence;
    delta->has_drops_standby = delta->drops_standby = leader->open_drops_standby;

    struct bytes packed = message_pack(&delta->base);
    delta_log_append(&replica->log, position.sequence, (uint8_t *)packed.data, packed.size);
    replica->disk.history_changed |= history_advance(&replica->history, delta);
    delta->position = NULL;
}

void leader_seal(struct replica *replica)
{
    struct leader *leader = &replica->leader;
    Wire__Delta delta = WIRE__DELTA__INIT;

    if (!leader->open)
        return;
    delta.n_changes = leader->open->count;
    delta.changes = changes_new(delta.n_changes);
    for (size_t i = 0; i < delta.n_changes; i++) {
        const struct batch_change *gathered = &leader->open->changes[i];
        struct change change = {gathered->key, gathered->value, replica->history.last.sequence + 1,
                                NULL};

        if (leader->open_large && i == leader->open_large_at)
            change.value = leader->open_large->value;
        change_fill(delta.changes[i], change.key, change.value);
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

/* To write a large record is enough for one turn, and to pack it is enough for the next. */
bool leader_puts_off_seal(struct replica *replica)
{
    struct leader *leader = &replica->leader;

    leader->seal_put_off = leader->open_large && !leader->seal_put_off;
    return leader->seal_put_off;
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
        leader_seal(replica);
    /* What we cannot apply, no standby could, and no store that held it would open. */
    if (!replica->hooks.apply(replica->hooks.context, key, value)) {
        alarm_raise(replica->settings.alarms, &record_refused_alarm, key.data[0],
                    "a record for table %u was malformed and has not been stored; this is a bug",
                    key.data[0]);
        return;
    }
    open_delta(replica);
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
        leader_seal(replica);
    return replica->history.last.sequence + (replica->leader.open != NULL);
}

static bool journal_is_committed(void *context, uint64_t mark)
{
    const struct replica *replica = context;

    return !replica->leader.commits_held && mark <= replica->committed;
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

static uint64_t next_epoch(struct replica *replica)
{
    uint32_t number = epoch_number(replica->history.last.epoch);

    FOR_EACH_MEMBER (replica, member)
        number = MAX(number, epoch_number(member->peer.position.epoch));
    return (uint64_t)(number + 1) << 32 | (uint32_t)random_next(&replica->random) | 1;
}

void replica_lead(struct replica *replica, usec_t now, bool under_lease)
{
    struct follower was = replica->follower;
    usec_t barrier = now + with_drift(MAX(lease_length(replica), was.lease_length));
    bool same_members = !under_lease || was.master_members == members_hash(replica);

    replica_leave(replica);
    barrier = MAX(barrier, replica->leases_until);
    replica->leader = (struct leader){
        .epoch = next_epoch(replica),
        .first_sequence = replica->history.last.sequence + 1,
        .under_lease = under_lease,
        .barrier_until = barrier,
        .removed_until = LONG_AGO,
        .strangers_until = same_members ? LONG_AGO : barrier,
    };
    /* A master holds no lease, so our predecessor cannot take over believing that it has all. */
    if (under_lease && was.master >= 0)
        replica->members[was.master].grant.joined = true;
    open_delta(replica);
}

void leader_end(struct replica *replica)
{
    leader_seal(replica);
    replica->leader = (struct leader){0};
    FOR_EACH_MEMBER (replica, member) {
        if (member->grant.granted)
            replica->leases_until = MAX(replica->leases_until, member->grant.wait_until);
        feed_clear(&member->feed);
        member->grant = (struct grant){.wait_until = LONG_AGO};
    }
}

/* Some node may still hold an earlier master's lease, and would take over without our promises. */
static bool behind_barrier(struct replica *replica, usec_t now)
{
    if (now < replica->leader.strangers_until)
        return true;
    FOR_EACH_MEMBER (replica, member)
        if (!member->grant.joined && now < replica->leader.barrier_until)
            return true;
    return false;
}

/* The log must show this before anything is acknowledged without the standby. See history.c. */
static void stop_waiting(struct replica *replica, struct member *member)
{
    if (!member->grant.waited_for)
        return;
    if (member->grant.granted) {
        open_delta(replica);
        replica->leader.open_drops_standby = true;
        leader_seal(replica);
    }
    member->grant.waited_for = member->grant.granted = false;
    member->heartbeat_due = true;
}

void leader_forget(struct replica *replica, struct member *member)
{
    struct leader *leader = &replica->leader;

    if (member->grant.granted)
        leader->removed_until = MAX(leader->removed_until, member->grant.wait_until);
    else if (!member->grant.joined)
        leader->strangers_until = MAX(leader->strangers_until, leader->barrier_until);
    stop_waiting(replica, member);
}

/* A standby whose disk does not keep up loses its lease, so that it cannot hold up every write. */
static void note_durable(struct replica *replica, usec_t now, struct grant *grant, uint64_t durable)
{
    grant->durable = MAX(grant->durable, durable);
    if (grant->durable >= grant->owed) {
        grant->slow = now - grant->owed_since > replica->timeout && grant->slow;
        grant->owed = replica->history.last.sequence;
        grant->owed_since = now;
    } else if (now - grant->owed_since > lease_length(replica)) {
        grant->slow = true;
    }
}

static bool is_close_behind(struct replica *replica, const struct member *member)
{
    return member->feed.phase == FEED_STREAM &&
           delta_log_bytes(&replica->log, member->feed.acknowledged,
                           replica->history.last.sequence) < DELTA_SIZE_MAX;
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
    grant->declined = follow->declines_lease;
    if (grant->declined)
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

    if ((!grant->waited_for || replica->leader.commits_held) && !grant->declined && !grant->slow &&
        is_close_behind(replica, member)) {
        grant->waited_for = true;
        grant->wait_until = MAX(grant->wait_until, now + with_drift(lease_length(replica)));
    }
}

/* Any successor must know how long a lease can be, so a longer timeout is committed before use. */
static bool may_grant(struct replica *replica, usec_t now, const struct member *member)
{
    const struct grant *grant = &member->grant;

    return grant->waited_for && !grant->slow && member->feed.confirmed &&
           replica->committed >= replica->leader.longer_leases_from &&
           grant->durable >= replica->leader.first_sequence &&
           grant->applied >= replica->leader.replicated && grant->durable >= replica->committed &&
           !replica->leader.commits_held && !behind_barrier(replica, now);
}

/* `lead->sent` is the caller's storage, and is set to NULL unless deltas are streaming. */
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
    lead->waited_for = grant->waited_for;
    /* While a removed member may hold a lease, no list is ours, and a successor waits it out. */
    lead->members = now < replica->leader.removed_until ? 0 : members_hash(replica);
    if (may_grant(replica, now, member)) {
        lead->has_lease_us = true;
        lead->lease_us = (uint64_t)lease_length(replica);
        grant->granted = true;
        grant->wait_until =
            MAX(grant->wait_until, member->peer.heard_at + with_drift(lease_length(replica)));
    }
}

/* Whether the standbys that are waited for are the only nodes that can hold a lease. */
static bool knows_all_leases(struct replica *replica, usec_t now)
{
    return !replica->leader.commits_held && !behind_barrier(replica, now) &&
           now >= replica->leader.removed_until;
}

static void advance_replicated(struct replica *replica, usec_t now)
{
    uint64_t applied = replica->history.last.sequence;

    FOR_EACH_MEMBER (replica, member)
        if (member->grant.waited_for)
            applied = MIN(applied, member->grant.applied);
    if (knows_all_leases(replica, now) && applied >= replica->leader.first_sequence)
        replica->leader.replicated = MAX(replica->leader.replicated, applied);
}

static void advance_commit(struct replica *replica, usec_t now)
{
    bool from_memory = replica->disk.failed && replica->leader.from_memory;
    uint64_t safe = from_memory ? replica->history.last.sequence : replica->disk.durable;

    advance_replicated(replica, now);
    if (!knows_all_leases(replica, now) || safe < replica->history.dropped_at)
        return;
    FOR_EACH_MEMBER (replica, member)
        if (member->grant.waited_for)
            safe = MIN(safe, member->grant.durable);
    if (safe > replica->committed && safe >= replica->leader.first_sequence) {
        replica->committed = safe;
        heartbeats_due(replica);
    }
}

void leader_update(struct replica *replica, usec_t now)
{
    FOR_EACH_MEMBER (replica, member) {
        struct grant *grant = &member->grant;

        /* After a stall, the standby that seems lost may be our successor. */
        if (grant->waited_for && now >= grant->wait_until && !replica->leader.commits_held) {
            if (grant->granted)
                log_warning("standby %s is out of sync: commits no longer wait for it",
                            member->peer.name);
            /* Or one that is heard but receives nothing would be waited for again and again. */
            grant->slow |= grant->durable < replica->history.last.sequence;
            stop_waiting(replica, member);
        }
    }
    feed_merge(replica);
    advance_commit(replica, now);
    FOR_EACH_MEMBER (replica, member)
        if (!member->grant.granted && may_grant(replica, now, member))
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
        if (member->grant.waited_for && now < member->grant.wait_until)
            deadline = MIN(deadline, member->grant.wait_until);
    return deadline;
}

uint64_t replica_epoch(const struct replica *replica)
{
    return replica->leader.epoch;
}

void replica_await_strangers(struct replica *replica)
{
    replica->leader.strangers_until = replica->leader.barrier_until;
}

bool replica_awaits_strangers(const struct replica *replica, usec_t now)
{
    return now < MAX(replica->leader.strangers_until, replica->leader.removed_until);
}

void replica_hold_commits(struct replica *replica, bool hold)
{
    replica->leader.commits_held = hold && replica->leader.epoch;
    heartbeats_due(replica);
}

void replica_serve_from_memory(struct replica *replica, bool allowed)
{
    replica->leader.from_memory = allowed;
}

bool replica_peer_has_lease(const struct replica *replica, size_t slot, usec_t now)
{
    const struct grant *grant = &replica->members[slot].grant;

    return grant->granted && !grant->slow && now < grant->wait_until;
}

bool replica_peer_has_everything(const struct replica *replica, size_t slot)
{
    return !replica->leader.open &&
           replica->members[slot].grant.durable == replica->history.last.sequence;
}
