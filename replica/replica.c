#include "replica/replica.h"

#include <stdio.h>
#include <xxhash.h>

#include "replica/follower.h"
#include "replica/install.h"
#include "replica/leader.h"
#include "replica/wire.h"

#define NOTE_SIZE_MAX 4096

/* Copies `text` in. Returns whether that changed the note. */
static bool replace_note(struct bytes *note, struct bytes text)
{
    if (bytes_equal(*note, text))
        return false;
    bytes_free(*note);
    *note = (struct bytes){xmemdup(text.data, text.size), text.size};
    return true;
}

static void send_heartbeat(struct replica *replica, usec_t now, struct member *member)
{
    Wire__Heartbeat heartbeat = WIRE__HEARTBEAT__INIT;
    Wire__Follow follow = WIRE__FOLLOW__INIT;
    Wire__Lead lead = WIRE__LEAD__INIT;
    Wire__Position sent = WIRE__POSITION__INIT;
    struct progress_message progress;

    heartbeat.stamp = now;
    heartbeat.has_echo = heartbeat.has_echo_incarnation = member->echo_incarnation != 0;
    heartbeat.echo = member->echo_stamp;
    heartbeat.echo_incarnation = member->echo_incarnation;
    heartbeat.progress = history_progress(&replica->history, replica->records.digest,
                                          replica->settings.newest_format, &progress);
    heartbeat.has_leads = replica->leader.epoch != 0;
    heartbeat.leads = replica->leader.epoch;
    heartbeat.has_in_band = replica->in_band != 0;
    heartbeat.in_band = replica->in_band;
    heartbeat.has_note = true;
    heartbeat.note = to_wire(replica->note);
    if (replica->follower.master == member - replica->members) {
        heartbeat.follow = &follow;
        follower_describe(replica, now, &follow);
    }
    if (member->feed.phase != FEED_NONE && member->echo_incarnation == member->incarnation) {
        heartbeat.lead = &lead;
        lead.sent = &sent;
        leader_describe(replica, now, member, &lead);
    }
    send_envelope(
        replica, member,
        &(Wire__Envelope){.body_case = WIRE__ENVELOPE__BODY_HEARTBEAT, .heartbeat = &heartbeat});
    wire__history__free_unpacked(follow.history, NULL);
    member->heartbeat_due = false;
}

/*
 * A late message from a dead process must not displace its successor. Only a process that has
 * heard from us since we accepted the present one can be newer than it.
 */
static bool accept_incarnation(usec_t now, struct member *member, uint64_t incarnation,
                               usec_t echoed)
{
    if (incarnation == member->incarnation)
        return true;
    if (member->incarnation && echoed <= member->incarnation_since)
        return false;
    member->incarnation = incarnation;
    member->incarnation_since = now;
    member->peer.stamp = INT64_MIN;
    member->heartbeat_due = true;
    feed_clear(&member->feed);
    return true;
}

static void heartbeat_receive(struct replica *replica, usec_t now, struct member *member,
                              const Wire__Envelope *envelope)
{
    const Wire__Heartbeat *heartbeat = envelope->heartbeat;
    bool echoes_us = heartbeat->echo_incarnation == replica->incarnation && heartbeat->has_echo &&
                     heartbeat->echo <= now && heartbeat->echo > LONG_AGO;
    usec_t echoed = echoes_us ? heartbeat->echo : LONG_AGO;

    if (envelope->incarnation == member->incarnation && heartbeat->stamp < member->peer.stamp)
        return;
    member->heartbeat_due |= envelope->incarnation != member->echo_incarnation;
    member->echo_incarnation = envelope->incarnation;
    member->echo_stamp = heartbeat->stamp;
    if (!accept_incarnation(now, member, envelope->incarnation, echoed))
        return;

    member->peer.echoed = echoed;
    member->in_band = heartbeat->in_band;
    member->said_format = MAX(heartbeat->progress->format, FORMAT_FIRST);
    const Wire__Position *position = heartbeat->progress->position;
    const Wire__Follow *follow = heartbeat->follow;
    member->peer.heard_at = now;
    member->written_off = false;
    member->peer.stamp = heartbeat->stamp;
    member->peer.leads = heartbeat->leads;
    member->peer.follows = follow && follow->epoch == replica->leader.epoch ? follow->epoch : 0;
    member->peer.position = (struct position){position->epoch, position->sequence};
    member->peer.digest = heartbeat->progress->digest;
    if (heartbeat->note.len <= NOTE_SIZE_MAX)
        member->peer.note_version += replace_note(&member->peer.note, from_wire(heartbeat->note));
    if (replica->leader.epoch)
        leader_on_follow(replica, now, member, heartbeat);
    else if (replica->follower.master == member - replica->members)
        follower_on_lead(replica, now, heartbeat);
}

struct replica *replica_new(const struct replica_settings *settings,
                            const struct replica_hooks *hooks)
{
    struct replica *replica = xcalloc(1, sizeof(*replica));

    replica->hooks = *hooks;
    replica->settings = *settings;
    replica->name_hash = XXH3_64bits(settings->name, strlen(settings->name));
    replica->random = settings->seed;
    replica->incarnation = random_next(&replica->random) | 1;
    replica->timeout = settings->timeout;
    replica->next_heartbeat = replica->leases_until = replica->disk.proof_at = LONG_AGO;
    follower_end(replica);
    return replica;
}

const struct peer *replica_peer(const struct replica *replica, size_t slot)
{
    return slot < CLUSTER_NODES_MAX && replica->slots >> slot & 1 ? &replica->members[slot].peer
                                                                  : NULL;
}

int replica_slot_of(const struct replica *replica, const char *name)
{
    for (int slot = 0; replica->slots >> slot; slot++)
        if (replica->slots >> slot & 1 && strcmp(replica->members[slot].peer.name, name) == 0)
            return slot;
    return -1;
}

static void member_clear(struct member *member)
{
    feed_clear(&member->feed);
    bytes_free(member->peer.note);
    *member = (struct member){.peer.note_version = member->peer.note_version + 1};
}

static bool is_listed(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

void replica_set_members(struct replica *replica, const char *const *names, size_t count)
{
    assert(count <= CLUSTER_NODES_MAX);
    FOR_EACH_MEMBER (replica, member) {
        if (is_listed(member->peer.name, names, count))
            continue;
        if (replica->leader.epoch)
            leader_forget(replica, member);
        if (replica->follower.master == member - replica->members)
            follower_end(replica);
        member_clear(member);
        replica->slots &= ~(UINT32_C(1) << (member - replica->members));
    }
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], replica->settings.name) != 0 &&
            replica_slot_of(replica, names[i]) < 0) {
            int slot = __builtin_ctz(~replica->slots);
            struct member *member = &replica->members[slot];
            replica->slots |= UINT32_C(1) << slot;
            member->heartbeat_due = true;
            member->name_hash = XXH3_64bits(names[i], strlen(names[i]));
            snprintf(member->peer.name, sizeof(member->peer.name), "%s", names[i]);
            member->peer.heard_at = member->peer.echoed = LONG_AGO;
            paths_begin(replica, member);
        }
    replica->members_hash = replica->name_hash;
    FOR_EACH_MEMBER (replica, member)
        replica->members_hash += member->name_hash;
    formats_update(replica);
}

void replica_free(struct replica *replica)
{
    if (!replica)
        return;
    FOR_EACH_MEMBER (replica, member)
        member_clear(member);
    batch_free(replica->leader.open);
    record_release(replica->leader.open_large);
    disk_free(replica);
    follower_free(&replica->follower);
    record_set_clear(&replica->records);
    delta_log_clear(&replica->log);
    bytes_free(replica->note);
    free(replica);
}

void replica_set_timeout(struct replica *replica, usec_t timeout)
{
    if (timeout != replica->timeout)
        replica->next_heartbeat = LONG_AGO;
    if (timeout > replica->timeout && replica->leader.epoch) {
        delta_seal(replica);
        replica->leader.longer_leases_from = replica->history.last.sequence;
    }
    replica->timeout = timeout;
}

void replica_set_note(struct replica *replica, struct bytes note)
{
    if (replace_note(&replica->note, note))
        heartbeats_due(replica);
}

void replica_write_off(struct replica *replica, size_t slot)
{
    replica->members[slot].written_off = true;
    replica->members[slot].peer.alive = false;
}

void replica_excuse_silence(struct replica *replica, usec_t gap)
{
    FOR_EACH_MEMBER (replica, member) {
        struct peer *peer = &member->peer;

        peer->heard_at += peer->alive ? gap : 0;
        peer->heard_out_of_band_at += peer->alive ? gap : 0;
        for (unsigned i = 0; i < peer->path_count; i++)
            peer->paths[i].heard_at += peer->paths[i].works ? gap : 0;
    }
    replica->disk.writing_since += gap;
}

static void dispatch(struct replica *replica, usec_t now, struct member *member,
                     Wire__Envelope *envelope)
{
    bool current = envelope->incarnation == member->incarnation;
    bool from_master = current && replica->follower.master == member - replica->members &&
                       member->peer.leads == replica->follower.epoch;

    switch (envelope->body_case) {
    case WIRE__ENVELOPE__BODY_HEARTBEAT:
        heartbeat_receive(replica, now, member, envelope);
        break;
    case WIRE__ENVELOPE__BODY_DELTA:
        if (from_master)
            follower_on_delta(replica, now, take_from_wire(&envelope->delta));
        break;
    case WIRE__ENVELOPE__BODY_SNAPSHOT:
        if (from_master)
            follower_on_snapshot(replica, now, envelope->snapshot);
        break;
    case WIRE__ENVELOPE__BODY_MERGE:
        if (current)
            feed_on_merge(replica, member, envelope->merge);
        break;
    case WIRE__ENVELOPE__BODY_PARCEL:
        replica->hooks.receive(replica->hooks.context, now, member->peer.name,
                               envelope->parcel->channel, from_wire(envelope->parcel->content));
        break;
    default: /* of a later release, which does not count on our knowing it */
        break;
    }
}

void replica_receive(struct replica *replica, usec_t now, unsigned path, struct bytes message)
{
    if (message.size > RECORD_VALUE_LARGE)
        slice_has_time(&replica->slice); /* unpacking it counts */

    Wire__Envelope *envelope = message.size <= PEER_MESSAGE_MAX
                                   ? wire__envelope__unpack(NULL, message.size, message.data)
                                   : NULL;
    if (!envelope) {
        log_limited(&replica->complaints, now, LEVEL_WARNING,
                    "ignored a malformed or oversized message of %zu bytes from a peer",
                    message.size);
        return;
    }

    int slot = replica_slot_of(replica, envelope->from);
    if (slot < 0)
        log_limited(&replica->complaints, now, LEVEL_WARNING,
                    "ignored a message from \"%.64s\", which no cluster_node line names as a peer",
                    envelope->from);
    else if (envelope->version > PROTOCOL_VERSION)
        log_limited(&replica->complaints, now, LEVEL_WARNING,
                    "%s needs protocol version %u, and this release speaks %u: upgrade this node",
                    envelope->from, envelope->version, PROTOCOL_VERSION);
    else if (envelope->incarnation != 0 &&
             paths_admit(replica, now, &replica->members[slot], path, envelope))
        dispatch(replica, now, &replica->members[slot], envelope);
    wire__envelope__free_unpacked(envelope, NULL);
}

void replica_send(struct replica *replica, const char *peer, unsigned channel, struct bytes content)
{
    Wire__Parcel parcel = WIRE__PARCEL__INIT;
    int slot = replica_slot_of(replica, peer);

    if (slot < 0)
        return;
    parcel.channel = channel;
    parcel.content = to_wire(content);
    send_envelope(replica, &replica->members[slot],
                  &(Wire__Envelope){.body_case = WIRE__ENVELOPE__BODY_PARCEL, .parcel = &parcel});
}

void replica_update(struct replica *replica, usec_t now)
{
    FOR_EACH_MEMBER (replica, member) {
        paths_update(replica, now, member);
        if (now - member->peer.heard_at > replica_time(replica, TIME_FEED_ABANDONED))
            feed_clear(&member->feed);
    }
    formats_update(replica);
    if (replica->leader.epoch)
        leader_update(replica, now);
    if (replica->follower.master >= 0)
        follower_update(replica, now);
}

usec_t replica_flush(struct replica *replica, usec_t now)
{
    /* To write a large record is enough for one turn, and to pack it is enough for the next. */
    replica->leader.seal_put_off = replica->leader.open_large && !replica->leader.seal_put_off;
    if (replica->leader.seal_put_off)
        return now;

    /* Packing a large record counts, and a merge may be waiting for it. */
    bool goes_on = replica->leader.open_large != NULL;
    if (goes_on)
        slice_has_time(&replica->slice);
    delta_seal(replica);
    if (!installation_holds_disk(replica->follower.installation))
        goes_on |= disk_flush(replica, now);
    if (now >= replica->next_heartbeat) {
        replica->next_heartbeat = next_multiple(now, replica_time(replica, TIME_HEARTBEAT));
        heartbeats_due(replica);
    }
    FOR_EACH_MEMBER (replica, member)
        if (member->heartbeat_due)
            send_heartbeat(replica, now, member);
    FOR_EACH_MEMBER (replica, member)
        feed_flush(replica, member);
    delta_log_trim(&replica->log, replica->committed);

    usec_t deadline = goes_on || replica->slice.over ? now : replica->next_heartbeat;
    replica->slice = (struct slice){0};
    FOR_EACH_MEMBER (replica, member)
        if (member->peer.alive)
            deadline = MIN(deadline, member->peer.heard_at + replica->timeout);
    usec_t leader = replica->leader.epoch ? leader_deadline(replica, now) : NEVER;
    return MIN(deadline, leader);
}

uint64_t replica_digest(const struct replica *replica)
{
    return replica->leader.open ? replica->leader.digest_before_open : replica->records.digest;
}

void replica_leave(struct replica *replica)
{
    leader_end(replica);
    follower_end(replica);
    heartbeats_due(replica);
}

void replica_lead(struct replica *replica, usec_t now, bool under_lease)
{
    struct follower was = replica->follower;
    usec_t barrier = now + with_drift(MAX(replica_time(replica, TIME_LEASE), was.lease_length));
    bool same_members = !under_lease || was.master_members == replica->members_hash;

    replica_leave(replica);
    barrier = MAX(barrier, replica->leases_until);

    uint32_t number = epoch_number(replica->history.last.epoch);
    FOR_EACH_MEMBER (replica, member)
        number = MAX(number, epoch_number(member->peer.position.epoch));
    replica->leader = (struct leader){
        .epoch = (uint64_t)(number + 1) << 32 | (uint32_t)random_next(&replica->random) | 1,
        .first_sequence = replica->history.last.sequence + 1,
        .under_lease = under_lease,
        .barrier_until = barrier,
        .removed_until = LONG_AGO,
        .former_members_until = same_members ? LONG_AGO : barrier,
    };
    /* A master holds no lease, so our predecessor cannot take over believing that it has all. */
    if (under_lease && was.master >= 0)
        replica->members[was.master].grant.joined = true;
    replica->rejected_format = 0;
    formats_update(replica);
    delta_open(replica);
}

void replica_follow(struct replica *replica, usec_t now, size_t slot)
{
    replica_leave(replica);
    follower_begin(replica, now, slot);
}

void replica_await_former_members(struct replica *replica)
{
    replica->leader.former_members_until = replica->leader.barrier_until;
}

bool replica_awaits_former_members(const struct replica *replica, usec_t now)
{
    return now < MAX(replica->leader.former_members_until, replica->leader.removed_until);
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

    return grant->state == GRANT_LEASED && !grant->slow && now < grant->wait_until;
}

bool replica_peer_has_everything(const struct replica *replica, size_t slot)
{
    return !replica->leader.open &&
           replica->members[slot].grant.durable == replica->history.last.sequence;
}

bool replica_is_installing(const struct replica *replica)
{
    return replica->follower.installation != NULL;
}

usec_t replica_lease_end(const struct replica *replica)
{
    return replica->follower.lease_end;
}

void replica_decline_lease(struct replica *replica, bool decline)
{
    replica->follower.decline_asked = decline;
}

bool replica_is_waited_for(const struct replica *replica)
{
    return replica->follower.waited_for;
}
