/* The replica's state, shared by its parts. */
#pragma once

#include "base/log.h"
#include "base/message.h"
#include "base/slice.h"
#include "replica/delta_log.h"
#include "replica/record_set.h"
#include "replica/replica.h"

#define PROTOCOL_VERSION 1
#define RECORD_FORMAT 1

struct change {
    struct bytes key;
    struct bytes value; /* no data: erase */
    uint64_t sequence;
    uint8_t **owner; /* optional: see record_set_move */
};

/* Records held at one position, and sent in parts. */
struct shipment {
    struct record_reader *reader;
    const struct replica *merging; /* if set, only records for a merge are sent: */
    uint64_t after;                /* those that merge, and were written after this */
    struct record **records;       /* of the latest part */
    size_t count, capacity;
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
    struct history snapshot_history;
    uint64_t snapshot_digest;
    uint32_t parts_received;
    uint64_t sent;
    uint64_t acknowledged; /* applied there, though perhaps not on disk */
    bool confirmed;        /* it has said that its state is a prefix of ours */
};

/* The master's promises to one standby. They outlive its sessions. */
struct grant {
    bool joined; /* in this tenure: it holds no older lease */
    bool declined;
    bool waited_for;
    bool granted;
    usec_t wait_until;
    uint64_t applied;
    uint64_t durable;
    uint64_t owed; /* what it should have on disk soon after `owed_since` */
    usec_t owed_since;
    bool slow;
};

struct member {
    struct peer peer;
    uint64_t incarnation;
    usec_t incarnation_since;
    uint64_t echo_incarnation;
    usec_t echo_stamp;
    bool heartbeat_due;
    struct feed feed;
    struct grant grant;
};

struct leader {
    uint64_t epoch; /* 0: not leading */
    uint64_t first_sequence;
    bool under_lease;
    usec_t barrier_until;
    usec_t strangers_until;      /* nodes that are not our members may hold leases until then */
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

struct follower {
    int master; /* a slot, or -1 */
    uint64_t epoch;
    uint32_t session;
    bool answered;
    bool streaming;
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

struct disk {
    struct batch *pending;
    struct batch *large;           /* the keys of large records that `pending` still lacks */
    struct record_reader *copying; /* after a failure, the records that `pending` still lacks */
    bool large_put_off;            /* in the last turn */
    bool history_changed;
    bool writing;
    usec_t writing_since; /* later by what a large batch may take */
    uint64_t writing_up_to;
    bool writing_everything;
    uint64_t durable;
    bool failed;
    usec_t retry_at;
    usec_t proof_at; /* when a disk with nothing to write must next show that it works */
    bool slow;
    unsigned slow_writes, quick_writes; /* in a row */
};

struct replica {
    struct replica_hooks hooks;
    struct replica_settings settings;
    uint64_t random;
    uint64_t incarnation;
    usec_t timeout;
    usec_t leases_until; /* one granted under an earlier, longer timeout may run until then */
    usec_t next_heartbeat;
    struct bytes note;
    struct log_limit complaints;
    struct slice slice; /* of this turn, for sending or applying deltas and snapshots */

    /* These survive a crash. */
    struct record_set records;
    struct history history;

    struct delta_log log;
    uint64_t committed;
    struct disk disk;
    struct member members[CLUSTER_NODES_MAX];
    uint32_t slots; /* a bit for each that is in use */
    struct leader leader;
    struct follower follower;
};

#define FOR_EACH_MEMBER(replica, member)                                                           \
    for (struct member * (member) = member_from(replica, (replica)->members); (member);            \
         (member) = member_from(replica, (member) + 1))

static inline struct member *member_from(struct replica *replica, struct member *member)
{
    uint32_t rest = replica->slots >> (member - replica->members);

    return rest ? member + __builtin_ctz(rest) : NULL;
}

static inline usec_t lease_length(const struct replica *replica)
{
    return 2 * replica->timeout;
}

/* A lease as the other side must count it: its holder's clock may run a tenth slower. */
static inline usec_t with_drift(usec_t length)
{
    return length + length / 10;
}

/* wire.c: messages */
struct progress_message {
    Wire__Progress progress;
    Wire__Position position;
};
Wire__Progress *progress_message(struct progress_message *storage, const struct history *history,
                                 uint64_t digest);
struct change change_from_wire(Wire__Change *change, uint64_t sequence);
bool key_is_valid(struct bytes key);
Wire__Change **changes_new(size_t count); /* one allocation */
void change_fill(Wire__Change *change, struct bytes key, struct bytes value);
void send_envelope(struct replica *replica, const struct member *to, Wire__Envelope *envelope);

/* shipment.c */
void shipment_gather(struct shipment *shipment, struct replica *replica, bool for_merge,
                     uint64_t after);
/* The caller frees the part's changes. With a slice, a part may end early, and even be empty. */
void shipment_fill(struct shipment *shipment, Wire__Part *part, struct slice *slice);
void shipment_clear(struct shipment *shipment);

/* disk.c */
void disk_note(struct replica *replica, const struct change *change);
void disk_touch(struct replica *replica);
void disk_replace_history(struct replica *replica);
void disk_stop_copying(
    struct replica *replica); /* before the set of records is replaced or freed */
void disk_free(struct replica *replica);
bool disk_flush(struct replica *replica, usec_t now); /* returns whether it needs another turn */

/* peers.c */
uint64_t members_hash(struct replica *replica);
void heartbeats_due(struct replica *replica);
void heartbeat_receive(struct replica *replica, usec_t now, struct member *member,
                       const Wire__Envelope *envelope);
void heartbeats_flush(struct replica *replica, usec_t now);
void member_clear(struct member *member);

/* leader.c */
void leader_end(struct replica *replica);
void leader_seal(struct replica *replica);
bool leader_puts_off_seal(struct replica *replica);
void leader_update(struct replica *replica, usec_t now);
usec_t leader_deadline(struct replica *replica, usec_t now);
void leader_on_follow(struct replica *replica, usec_t now, struct member *member,
                      const Wire__Heartbeat *heartbeat);
void leader_describe(struct replica *replica, usec_t now, struct member *member, Wire__Lead *lead);
void leader_forget(struct replica *replica, struct member *member);

/* feed.c */
void feed_clear(struct feed *feed);
bool feed_start(struct replica *replica, struct member *member, const Wire__Heartbeat *heartbeat);
void feed_on_merge(struct replica *replica, struct member *member, const Wire__Part *part);
void feed_merge(struct replica *replica);
void feed_flush(struct replica *replica, struct member *member);

/* follower.c */
void follower_free(struct follower *follower);
void follower_end(struct replica *replica);
void follower_update(struct replica *replica, usec_t now);
void follower_describe(struct replica *replica, usec_t now, Wire__Follow *follow);
void follower_on_lead(struct replica *replica, usec_t now, const Wire__Heartbeat *heartbeat);
void follower_on_delta(struct replica *replica, usec_t now, struct bytes packed); /* takes it */
void follower_on_snapshot(struct replica *replica, usec_t now, const Wire__Part *part);

/* install.c */
bool change_is_valid(const struct change *change);
bool change_is_prepared(struct replica *replica, const struct change *change);
/* Takes and returns the number of the delta's changes that are prepared. */
size_t install_prepare(struct replica *replica, const Wire__Delta *delta, size_t prepared);
/* Applies everything, or changes nothing and returns false. */
bool install_delta(struct replica *replica, const Wire__Delta *delta, struct bytes *packed);

/* installation.c */
enum installation_state {
    INSTALLATION_RUNS,
    INSTALLATION_WHOLE,
    INSTALLATION_UNDONE,
};
/* Takes the records. NULL if they are not those that the last part describes. */
struct installation *installation_new(struct record_set *records, const Wire__Part *last);
/* Without a slice, it runs to its end. */
enum installation_state installation_advance(struct replica *replica,
                                             struct installation *installation,
                                             struct slice *slice);
/* Whether the store's next batch holds part of a snapshot, and so must not be written yet. */
bool installation_holds_disk(const struct installation *installation);
void installation_free(struct installation *installation);
