#include "replica/heartbeat.h"

#include "replica/feed.h"
#include "replica/follower.h"
#include "replica/leader.h"
#include "replica/wire.h"

#define NOTE_SIZE_MAX 4096

bool replace_note(struct bytes *note, struct bytes text)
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

void heartbeats_flush(struct replica *replica, usec_t now)
{
    if (now >= replica->next_heartbeat) {
        replica->next_heartbeat = next_multiple(now, replica_time(replica, TIME_HEARTBEAT));
        heartbeats_due(replica);
    }
    FOR_EACH_MEMBER (replica, member)
        if (member->heartbeat_due)
            send_heartbeat(replica, now, member);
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

static void note_heartbeat(struct replica *replica, usec_t now, struct peer *peer,
                           const Wire__Heartbeat *heartbeat)
{
    const Wire__Position *position = heartbeat->progress->position;
    const Wire__Follow *follow = heartbeat->follow;

    peer->heard_at = now;
    peer->stamp = heartbeat->stamp;
    peer->leads = heartbeat->leads;
    peer->follows = follow && follow->epoch == replica->leader.epoch ? follow->epoch : 0;
    peer->position = (struct position){position->epoch, position->sequence};
    peer->digest = heartbeat->progress->digest;
    if (heartbeat->note.len <= NOTE_SIZE_MAX)
        peer->note_version += replace_note(&peer->note, from_wire(heartbeat->note));
}

void heartbeat_receive(struct replica *replica, usec_t now, struct member *member,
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
    member->said_format = MAX(heartbeat->progress->format, FORMAT_FIRST);
    note_heartbeat(replica, now, &member->peer, heartbeat);
    if (replica->leader.epoch)
        leader_on_follow(replica, now, member, heartbeat);
    else if (replica->follower.master == member - replica->members)
        follower_on_lead(replica, now, heartbeat);
}
