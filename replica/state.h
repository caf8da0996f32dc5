/* The replica's state, shared by its parts. The election reads it too, and changes none of it. */
#pragma once

#include "base/log.h"
#include "base/message.h"
#include "base/slice.h"
#include "replica/delta_log.h"
#include "replica/record_set.h"
#include "replica/replica.h"
#include "replica/times.h"

struct record_change {
    struct bytes key;
    struct bytes value; /* no data: erase */
    uint64_t sequence;
    uint8_t **owner; /* optional: see record_set_move */
};

/* Records held at one position, and sent in parts. */
struct shipment {
    struct record_reader *reader;
    Wire__History *history;     /* only a snapshot has one */
    struct progress_message at; /* a snapshot's position */
    uint64_t after;             /* a merge's */
    uint32_t parts;
    size_t total; /* records in all parts so far */
};

enum feed_phase {
    FEED_NONE,
    FEED_MERGING,
    FEED_MERGED, /* waiting for the union to be committed */
    FEED_SNAPSHOT,
    FEED_STREAM,
};

/* The master's side of one standby's session. */
struct feed {
    enum feed_phase phase;
    uint32_t session;
    uint64_t merge_after;
    uint64_t merge_mark;
    uint32_t merge_parts;
    struct record_set offered; /* received, and not yet merged */
    bool offer_is_whole;
    struct shipment snapshot;
    uint32_t parts_received;
    uint64_t sent;
    uint64_t acknowledged; /* applied there, though perhaps not on disk */
    bool confirmed;        /* the standby has said that its state is a prefix of ours */
};

enum grant_state {
    GRANT_NONE,
    GRANT_AWAITED, /* commits wait for the standby */
    GRANT_LEASED,  /* and it was given a lease */
};

/* The master's promises to one standby. They outlive its sessions. */
struct grant {
    bool joined; /* in this tenure, and so holds no older lease */
    enum grant_state state;
    usec_t wait_until;
    uint64_t applied;
    uint64_t durable;
    uint64_t owed; /* what it should have on disk soon after `owed_since` */
    usec_t owed_since;
    bool slow;
};

/* What has come from one of a member's processes, by either path. */
struct stream {
    uint64_t incarnation;
    uint64_t serial;                       /* of the latest message that counted */
    usec_t ahead_since[CLUSTER_PATHS_MAX]; /* the path's messages leave a gap; or NEVER */
    uint64_t only_in_band; /* the serial of a message whose copy out of band is awaited, or 0 */
    usec_t only_in_band_since;
};

struct member {
    struct peer peer;
    uint64_t name_hash;
    uint32_t said_format; /* to this process, or 0 */
    uint64_t incarnation;
    usec_t incarnation_since;
    uint64_t echo_incarnation;
    usec_t echo_stamp;
    bool heartbeat_due;
    bool written_off; /* since its last heartbeat */
    uint32_t in_band; /* paths, by its word */
    uint64_t serial;  /* of our latest message to it */
    struct stream streams[2];
    struct feed feed;
    struct grant grant;
};

struct leader {
    uint64_t epoch; /* 0: not leading */
    uint64_t first_sequence;
    bool under_lease;
    usec_t barrier_until;
    usec_t former_members_until; /* nodes that are not our members may hold leases until then */
    usec_t removed_until;        /* so may a member that was removed, from us */
    uint64_t longer_leases_from; /* the delta that raised the timeout */
    uint64_t replicated;         /* applied at every standby that is waited for */
    bool commits_held;
    bool from_memory;

    /* The delta being gathered. Its records are applied already. */
    struct batch *open;
    size_t open_size;          /* without a large record */
    struct record *open_large; /* held, and not copied: `open` has only its key, */
    size_t open_large_at;      /* at this index */
    bool seal_put_off;
    uint64_t digest_before_open;
    bool open_drops_standby;
};

enum session_phase {
    SESSION_UNANSWERED,
    SESSION_CATCHING_UP,
    SESSION_STREAMING, /* this node's state is a prefix of the master's */
};

struct follower {
    int master; /* a slot, or -1 */
    uint64_t epoch;
    uint32_t session;
    enum session_phase phase;
    bool merge_asked;
    struct shipment offer; /* for a merge, while it is being sent */
    usec_t progress_at;
    struct record_set staged;
    uint32_t parts;
    struct installation *installation;
    struct waiting_delta *waiting; /* received, and not yet applied */

    usec_t lease_end;
    usec_t lease_length;
    uint64_t master_members;
    bool waited_for;
    bool declined; /* as last told to the master */
    bool decline_asked;
    unsigned rejections; /* deltas or snapshots in a row that could not be applied */
    usec_t paused_until;
};

enum disk_state {
    DISK_WORKS,
    DISK_FAILED,    /* nothing is queued, since the retry writes everything */
    DISK_REWRITING, /* that retry is on its way to the disk */
};

struct disk {
    enum disk_state state;
    struct batch *pending;
    struct batch *large;           /* the keys of large records that `pending` still lacks */
    struct record_reader *copying; /* after a failure, the records that `pending` still lacks */
    bool large_put_off;            /* in the last turn */
    bool history_changed;
    bool writing;
    usec_t writing_since; /* later by what a large batch may take */
    uint64_t writing_up_to;
    uint64_t durable;
    usec_t retry_at;
    usec_t proof_at; /* when a disk with nothing to write must next show that it works */
    bool slow;
    unsigned slow_writes, quick_writes; /* in a row */
};

struct replica {
    struct replica_hooks hooks;
    struct replica_settings settings;
    uint64_t name_hash;
    uint64_t random;
    uint64_t incarnation;
    usec_t timeout;
    usec_t leases_until; /* one granted under an earlier, longer timeout may run until then */
    usec_t next_heartbeat;
    uint64_t messages_sent;
    uint32_t in_band; /* a bit for each path */
    struct bytes note;
    struct log_limit complaints;
    struct slice slice; /* of this turn, for sending or applying deltas and snapshots */

    /* These survive a crash. */
    struct record_set records;
    struct history history;
    uint32_t rejected_format; /* a master's, until this node is in step with one again */

    struct delta_log log;
    uint64_t committed;
    uint32_t allowed_format;
    struct disk disk;
    struct member members[CLUSTER_NODES_MAX];
    uint32_t slots;        /* a bit for each that is in use */
    uint64_t members_hash; /* of all their names, and this node's */
    struct leader leader;
    struct follower follower;
};

#define FOR_EACH_MEMBER(replica, member)                                                           \
    for (struct member * (member) = member_from(replica, (replica)->members); (member);            \
         (member) = member_from(replica, (member) + 1))

static inline struct member *member_from(const struct replica *replica, const struct member *member)
{
    uint32_t rest = replica->slots >> (member - replica->members);

    return rest ? (struct member *)member + __builtin_ctz(rest) : NULL;
}

static inline usec_t replica_time(const struct replica *replica, enum failover_time time)
{
    return failover_time(replica->timeout, time);
}

static inline void heartbeats_due(struct replica *replica)
{
    FOR_EACH_MEMBER (replica, member)
        member->heartbeat_due = true;
}
