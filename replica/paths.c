#include "replica/paths.h"

#include "replica/state.h"

static_assert(CLUSTER_PATHS_MAX == 2, "a path has one other");

static const struct peer_path unused_path = {
    .link = LINK_CLOSED, .heard_at = LONG_AGO, .missed_since = NEVER};

static struct member *member_named(struct replica *replica, const char *name)
{
    FOR_EACH_MEMBER (replica, member)
        if (strcmp(member->peer.name, name) == 0)
            return member;
    return NULL;
}

/* A member that is removed and added again still remembers the serial numbers that it had. */
void paths_begin(const struct replica *replica, struct member *member)
{
    struct peer *peer = &member->peer;

    member->serial = replica->messages_sent;
    peer->path_count = 1;
    peer->paths[0] = peer->paths[1] = unused_path;
    peer->link = LINK_CLOSED;
    peer->link_changed_at = peer->heard_out_of_band_at = LONG_AGO;
}

void replica_set_path_count(struct replica *replica, const char *peer, unsigned count)
{
    struct member *member = member_named(replica, peer);

    if (!member)
        return;
    member->peer.path_count = count;
    if (count == 1)
        member->peer.paths[1] = unused_path;
}

void replica_set_in_band(struct replica *replica, unsigned path, bool in_band)
{
    replica->in_band = (replica->in_band & ~(1U << path)) | (unsigned)in_band << path;
}

static bool is_in_band(const struct replica *replica, const struct member *member, unsigned path)
{
    return (replica->in_band | member->in_band) >> path & 1;
}

bool replica_has_in_band_path(const struct replica *replica)
{
    FOR_EACH_MEMBER (replica, member)
        for (unsigned i = 0; i < member->peer.path_count; i++)
            if (member->peer.paths[i].in_band)
                return true;
    return false;
}

void replica_on_link(struct replica *replica, usec_t now, const char *peer, unsigned path,
                     enum link_event event)
{
    struct member *member = member_named(replica, peer);
    if (!member)
        return;

    enum link_event *link = &member->peer.paths[path].link;
    /* Each attempt that is refused or denied also ends in a closing, which says less. */
    if (event == *link || (event == LINK_CLOSED && *link != LINK_UP))
        return;
    *link = event;
    member->peer.link_changed_at = now;
    member->heartbeat_due |= event == LINK_UP;
}

/* Late messages of a dead process may mingle with those of its successor, so two are followed. */
static struct stream *stream_of(struct member *member, const Wire__Envelope *envelope)
{
    struct stream *streams = member->streams;

    for (size_t i = 0; i < COUNT_OF(member->streams); i++)
        if (streams[i].incarnation == envelope->incarnation)
            return &streams[i];

    struct stream *stream = &streams[streams[0].incarnation == member->incarnation];
    *stream =
        (struct stream){envelope->incarnation, envelope->serial - 1, .ahead_since = {NEVER, NEVER}};
    return stream;
}

/* A path that has just come back may overtake what is on its way by the other one alone. */
static bool other_path_may_fill_gap(const struct replica *replica, usec_t now,
                                    const struct peer *peer, struct stream *stream, unsigned path)
{
    usec_t lag = replica_time(replica, TIME_PATH_LAG);

    stream->ahead_since[path] = MIN(stream->ahead_since[path], now);
    return stream->ahead_since[!path] == NEVER && now - stream->ahead_since[path] < lag &&
           now - peer->paths[!path].heard_at < replica_time(replica, TIME_HEARTBEAT) + lag;
}

/* A late copy shows only that the member lived when the first one came. */
static void note_witness(usec_t now, struct peer *peer, struct stream *stream, bool in_band,
                         uint64_t serial)
{
    bool is_first = serial > stream->serial;

    if (in_band && is_first && !stream->only_in_band) {
        stream->only_in_band = serial;
        stream->only_in_band_since = now;
    } else if (!in_band && (is_first || (stream->only_in_band && serial >= stream->only_in_band))) {
        stream->only_in_band = 0;
        peer->heard_out_of_band_at =
            MAX(peer->heard_out_of_band_at, is_first ? now : stream->only_in_band_since);
    }
}

bool paths_admit(const struct replica *replica, usec_t now, struct member *member, unsigned path,
                 const Wire__Envelope *envelope)
{
    struct peer *peer = &member->peer;
    bool in_band = is_in_band(replica, member, path);

    peer->paths[path].heard_at = now;
    if (!envelope->has_serial) {
        peer->heard_out_of_band_at = in_band ? peer->heard_out_of_band_at : now;
        return true;
    }

    struct stream *stream = stream_of(member, envelope);
    note_witness(now, peer, stream, in_band, envelope->serial);
    if (envelope->serial > stream->serial + 1) {
        if (other_path_may_fill_gap(replica, now, peer, stream, path))
            return false;
        stream->ahead_since[!path] = NEVER;
    }
    stream->ahead_since[path] = NEVER;
    if (envelope->serial <= stream->serial)
        return false;
    stream->serial = envelope->serial;
    return true;
}

/*
 * A refusal speaks of a death only if every path out of band brings one: a single path is also
 * refused by a firewall, or by a member that has yet to learn its second address.
 */
static enum link_event judge_links(const struct peer *peer, bool connected)
{
    unsigned all = 0, out_of_band = 0; /* a bit for each enum link_event */

    for (const struct peer_path *path = peer->paths; path < peer->paths + peer->path_count;
         path++) {
        all |= 1U << path->link;
        out_of_band |= path->in_band ? 0 : 1U << path->link;
    }
    if (out_of_band >> LINK_UP & 1)
        return LINK_UP;
    if (!connected && all >> LINK_DENIED & 1)
        return LINK_DENIED;
    return out_of_band == 1U << LINK_REFUSED ? LINK_REFUSED : LINK_CLOSED;
}

void paths_update(const struct replica *replica, usec_t now, struct member *member)
{
    struct peer *peer = &member->peer;
    bool connected = false;

    for (unsigned i = 0; i < peer->path_count; i++)
        connected |= peer->paths[i].link == LINK_UP;
    peer->alive = connected && now - peer->heard_at < replica->timeout && !member->written_off;
    for (unsigned i = 0; i < peer->path_count; i++) {
        struct peer_path *path = &peer->paths[i];

        path->in_band = is_in_band(replica, member, i);
        path->works = path->link == LINK_UP && now - path->heard_at < replica->timeout;
        path->missed_since = peer->alive && !path->works ? MIN(path->missed_since, now) : NEVER;
    }
    peer->link = judge_links(peer, connected);
}
