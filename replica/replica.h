/*
 * The replicated log: deltas, commits, leases, snapshots and merges. The replica does no I/O,
 * knows nothing of what records mean, and is told whom to follow, or to lead.
 * docs/contributors/protocol.md states the rules, and why each is needed. Each file uses only those
 * before it, and only functions that start with replica_ are for other folders:
 *
 *   history, record_set, delta_log                     the data
 *   times.h, state.h, formats                          the state, and what the members can apply
 *   paths, wire, disk                                  what every role needs
 *   journal, leader                                    a master: writing, sending, committing
 *   install, follower                                  a standby: applying, and its lease
 *   replica                                            what drives them: heartbeats and roles
 */
#pragma once

#include "base/alarm.h"
#include "base/batch.h"
#include "replica/disk.h"
#include "replica/formats.h"
#include "replica/journal.h"
#include "replica/link.h"
#include "replica/paths.h"

struct peer_path {
    enum link_event link;
    bool in_band; /* at either end */
    bool works;   /* connected, and heard within the timeout */
    usec_t heard_at;
    usec_t missed_since; /* it does not work, though the member is alive; or NEVER */
};

/* Another member, as its heartbeats and our connection describe it. */
struct peer {
    char name[NODE_NAME_MAX + 1];
    bool alive; /* connected, and heard within the timeout, by any path */
    struct peer_path paths[CLUSTER_PATHS_MAX];
    unsigned path_count;
    enum link_event link;   /* what the paths out of band say together: only they are evidence */
    usec_t link_changed_at; /* of any path */
    usec_t heard_at;
    usec_t heard_out_of_band_at;
    usec_t stamp;     /* its own clock at that heartbeat */
    usec_t echoed;    /* our clock at the latest heartbeat that it had from us */
    uint64_t leads;   /* its epoch, if it is master */
    uint64_t follows; /* our epoch, if it follows us */
    struct position position;
    uint64_t digest;
    uint32_t format; /* the newest that it can apply, by its last word; 0 if none is known */
    struct bytes note;
    uint64_t note_version; /* differs whenever the note does */
};

struct replica_hooks {
    void *context;
    /* These two take what they are given. */
    void (*send)(void *context, const char *peer, struct bytes message);
    void (*write)(void *context, struct batch *batch);
    /* Returns false, changing nothing, for a record that it does not understand. */
    bool (*apply)(void *context, struct bytes key, struct bytes value);
    /* A snapshot replaced the state: earlier marks mean nothing now. */
    void (*replaced)(void *context);
    /* Whether a record is worth offering to a master that lacks it. */
    bool (*merges)(void *context, struct bytes key);
    /* On the master: a peer has promises that we may lack. Its records follow, through `merge`. */
    void (*diverged)(void *context, const char *peer);
    void (*merge)(void *context, struct bytes key, struct bytes value);
    /* What a peer gave to replica_send: not replicated, and perhaps lost. */
    void (*receive)(void *context, usec_t now, const char *from, unsigned channel,
                    struct bytes content);
    /* Optional. Whether `apply` would be brief; if not, the hook is asked again at each update. */
    bool (*prepare)(void *context, struct bytes key, struct bytes value);
    /* Optional. Likewise for `merge`. This one may write. */
    bool (*prepare_merge)(void *context, struct bytes key, struct bytes value);
};

struct replica_settings {
    const char *name; /* borrowed */
    uint64_t seed;
    usec_t timeout;
    struct alarms *alarms;
    uint32_t newest_format;
    const uint8_t *table_formats; /* borrowed; one for each first byte of a key */
};

struct replica *replica_new(const struct replica_settings *settings,
                            const struct replica_hooks *hooks);
void replica_free(struct replica *replica);

/* The names of all members; our own is skipped. A member keeps its slot for as long as it stays. */
void replica_set_members(struct replica *replica, const char *const *names, size_t count);
const struct peer *replica_peer(const struct replica *replica, size_t slot); /* NULL if free */
int replica_slot_of(const struct replica *replica, const char *name);        /* -1 if unknown */

/* The failover timeout, for heartbeats and leases. A master first writes the record that has it. */
void replica_set_timeout(struct replica *replica, usec_t timeout);

/* Bytes that every heartbeat carries. A change is sent at once. */
void replica_set_note(struct replica *replica, struct bytes note);

/* The member is dead by other evidence. It is not `alive` until it is heard again. */
void replica_write_off(struct replica *replica, size_t slot);

/* This node was not running for a while, which is no fault of its peers'. */
void replica_excuse_silence(struct replica *replica, usec_t gap);

void replica_receive(struct replica *replica, usec_t now, unsigned path, struct bytes message);
void replica_send(struct replica *replica, const char *peer, unsigned channel,
                  struct bytes content);

/* Brings liveness and commits up to date. Call it before deciding anything. */
void replica_update(struct replica *replica, usec_t now);

/* Sends and stores what is due. Returns when it next needs a call. */
usec_t replica_flush(struct replica *replica, usec_t now);

uint64_t replica_digest(const struct replica *replica);

struct replica;

/* Each of these roles ends the one before, and with it any lease that we hold. */
void replica_lead(struct replica *replica, usec_t now, bool under_lease);
void replica_follow(struct replica *replica, usec_t now, size_t slot);
void replica_leave(struct replica *replica);

/* As master: */
void replica_await_former_members(struct replica *replica); /* one may hold a lease */
bool replica_awaits_former_members(const struct replica *replica, usec_t now);
void replica_hold_commits(struct replica *replica, bool hold);
void replica_serve_from_memory(struct replica *replica, bool allowed); /* if the disk has failed */
bool replica_peer_has_lease(const struct replica *replica, size_t slot, usec_t now);
bool replica_peer_has_everything(const struct replica *replica, size_t slot);

/* As standby: */
/* While true, `apply` has had only part of a snapshot: neither answer from the state nor lead. */
bool replica_is_installing(const struct replica *replica);
usec_t replica_lease_end(const struct replica *replica);
void replica_decline_lease(struct replica *replica, bool decline);
bool replica_is_waited_for(const struct replica *replica);
