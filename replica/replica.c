#include "replica/replica.h"

#include <stdio.h>
#include <xxhash.h>

#include "replica/feed.h"
#include "replica/follower.h"
#include "replica/heartbeat.h"
#include "replica/install.h"
#include "replica/leader.h"
#include "replica/wire.h"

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

void replica_on_link(struct replica *replica, usec_t now, const char *peer, enum link_event event)
{
    int slot = replica_slot_of(replica, peer);
    if (slot < 0)
        return;

    struct member *member = &replica->members[slot];
    /* Each attempt that is refused or denied also ends in a closing, which says less. */
    if (event == member->peer.link || (event == LINK_CLOSED && member->peer.link != LINK_UP))
        return;
    member->peer.link = event;
    member->peer.link_changed_at = now;
    member->heartbeat_due |= event == LINK_UP;
}

static void member_clear(struct member *member)
{
    feed_clear(&member->feed);
    bytes_free(member->peer.note);
    *member = (struct member){.peer.note_version = member->peer.note_version + 1};
}

static void add_member(struct replica *replica, const char *name)
{
    int slot = __builtin_ctz(~replica->slots);
    struct member *member = &replica->members[slot];

    replica->slots |= UINT32_C(1) << slot;
    member->heartbeat_due = true;
    member->name_hash = XXH3_64bits(name, strlen(name));
    snprintf(member->peer.name, sizeof(member->peer.name), "%s", name);
    member->peer.link = LINK_CLOSED;
    member->peer.link_changed_at = member->peer.heard_at = member->peer.echoed = LONG_AGO;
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
        if (strcmp(names[i], replica->settings.name) != 0 && replica_slot_of(replica, names[i]) < 0)
            add_member(replica, names[i]);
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

void replica_excuse_silence(struct replica *replica, usec_t gap)
{
    FOR_EACH_MEMBER (replica, member)
        if (member->peer.alive)
            member->peer.heard_at += gap;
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

void replica_receive(struct replica *replica, usec_t now, struct bytes message)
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
    else if (envelope->incarnation != 0)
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
        struct peer *peer = &member->peer;
        peer->alive = peer->link == LINK_UP && now - peer->heard_at < replica->timeout;
        if (now - peer->heard_at > replica_time(replica, TIME_FEED_ABANDONED))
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
    heartbeats_flush(replica, now);
    FOR_EACH_MEMBER (replica, member)
        feed_flush(replica, member);
    delta_log_trim(&replica->log, replica->committed);

    usec_t deadline = goes_on || replica->slice.over ? now : replica->next_heartbeat;
    replica->slice = (struct slice){0};
    FOR_EACH_MEMBER (replica, member)
        if (member->peer.alive)
            deadline = MIN(deadline, member->peer.heard_at + replica->timeout);
    if (replica->leader.epoch) {
        usec_t leader = leader_deadline(replica, now);
        deadline = MIN(deadline, leader);
    }
    return deadline;
}

uint64_t replica_digest(const struct replica *replica)
{
    return replica->leader.open ? replica->leader.digest_before_open : replica->records.digest;
}
