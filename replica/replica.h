/*
 * The replicated log: deltas, commits, leases, snapshots and merges. It does no I/O, knows nothing
 * of what records mean, and does not choose the master; it is told whom to follow, or to lead.
 * docs/failover.md states the rules, and why each is needed.
 */
#pragma once

#include "base/alarm.h"
#include "base/batch.h"
#include "base/journal.h"
#include "replica/history.h"
#include "replica/link.h"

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
    void (*parcel)(void *context, usec_t now, const char *from, unsigned channel,
                   struct bytes content);
    /* Optional. Whether `apply` would be brief; if not, it is asked again at each update. */
    bool (*prepare)(void *context, struct bytes key, struct bytes value);
    /* Optional. Likewise for `merge`. It may write. */
    bool (*prepare_merge)(void *context, struct bytes key, struct bytes value);
};

struct replica_settings {
    const char *name;
    uint64_t seed;
    usec_t timeout;
    struct alarms *alarms;
};

/* Another member, as its heartbeats describe it. */
struct peer {
    char name[NODE_NAME_MAX + 1];
    bool alive; /* connected, and heard within the timeout */
    enum link_event link;
    usec_t link_changed_at;
    usec_t heard_at;
    usec_t stamp;     /* its own clock at that heartbeat */
    usec_t echoed;    /* our clock at the latest heartbeat that it had from us */
    uint64_t leads;   /* its epoch, if it is master */
    uint64_t follows; /* our epoch, if it follows us */
    struct position position;
    uint64_t digest;
    struct bytes note;
    uint64_t note_version; /* differs whenever the note does */
};

struct replica *replica_new(const struct replica_settings *settings,
                            const struct replica_hooks *hooks);
void replica_free(struct replica *replica);

/* Before the first step: each record of the store. */
bool replica_load(struct replica *replica, struct bytes key, struct bytes value);

/* The names of all members; our own is skipped. A member keeps its slot for as long as it stays. */
void replica_set_members(struct replica *replica, const char *const *names, size_t count);
const struct peer *replica_peer(const struct replica *replica, size_t slot); /* NULL if free */
uint32_t replica_peer_slots(const struct replica *replica); /* a bit for each that is in use */
int replica_slot_of(const struct replica *replica, const char *name); /* -1 if unknown */

/* The failover timeout, for heartbeats and leases. A master first writes the record that has it. */
void replica_set_timeout(struct replica *replica, usec_t timeout);

/* Bytes that every heartbeat carries. A change is sent at once. */
void replica_set_note(struct replica *replica, struct bytes note);

/* This node was not running for a while, which is no fault of its peers'. */
void replica_excuse_silence(struct replica *replica, usec_t gap);

void replica_receive(struct replica *replica, usec_t now, struct bytes message);
void replica_on_link(struct replica *replica, usec_t now, const char *peer, enum link_event event);
void replica_on_written(struct replica *replica, usec_t now, const char *failure);
void replica_send_parcel(struct replica *replica, const char *peer, unsigned channel,
                         struct bytes content);

/* Brings liveness and commits up to date. Call it before deciding anything. */
void replica_update(struct replica *replica, usec_t now);

/* Sends and stores what is due. Returns when it next needs a call. */
usec_t replica_flush(struct replica *replica, usec_t now);

struct journal replica_journal(struct replica *replica);
struct position replica_position(const struct replica *replica);
uint64_t replica_digest(const struct replica *replica);
bool replica_disk_failed(const struct replica *replica);
bool replica_disk_is_slow(const struct replica *replica);
bool replica_disk_is_recovering(const struct replica *replica); /* slow, but not its last write */
void replica_prove_disk(struct replica *replica); /* writes now, even if nothing is due */
bool replica_disk_is_idle(const struct replica *replica, usec_t now);

/* Roles. Each of these ends the one before, and with it any lease that we hold. */
void replica_lead(struct replica *replica, usec_t now, bool under_lease);
void replica_follow(struct replica *replica, usec_t now, size_t slot);
void replica_leave(struct replica *replica);

/* As master: */
uint64_t replica_epoch(const struct replica *replica); /* 0 if it does not lead */
void replica_await_strangers(struct replica *replica); /* a former member may hold a lease */
bool replica_awaits_strangers(const struct replica *replica, usec_t now);
void replica_hold_commits(struct replica *replica, bool hold);
void replica_serve_from_memory(struct replica *replica, bool allowed); /* if the disk has failed */
bool replica_peer_has_lease(const struct replica *replica, size_t slot, usec_t now);
bool replica_peer_has_everything(const struct replica *replica, size_t slot);

/* As standby: */
/* While true, `apply` has had only part of a snapshot: neither answer from the state nor lead. */
bool replica_is_installing(const struct replica *replica);
int replica_master(const struct replica *replica); /* its slot, or -1 */
uint64_t replica_master_epoch(const struct replica *replica);
usec_t replica_lease_end(const struct replica *replica);
void replica_decline_lease(struct replica *replica, bool decline);
bool replica_is_waited_for(const struct replica *replica);
