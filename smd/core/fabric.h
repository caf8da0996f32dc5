/* The replicated model of the subnet: the same on every node at the same log position. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/alarm.h"
#include "base/job.h"
#include "base/journal.h"
#include "base/sorted.h"
#include "smd/ib/field.h"

struct fabric;

/*
 * Replicated state is a set of records. A key is a table's number and then the table's own key; a
 * value is a protobuf message. The numbers are part of the store format, and are never reused.
 * A table's header defines its number. 0 belongs to the replica.
 */
#define TABLE_NUMBERS 256

/* The keys of LIDs, nodes, quarantines and forwarding tables start with a GUID. */
#define KEY_GUID IB_FIELD(0, 64)
#define KEY_GUID_SIZE 8

struct table {
    uint8_t id;
    const char *name;
    /* The record format that introduced it, if later than 1. See fabric_may_use. */
    uint8_t format;
    /* smd writes its records unasked, so they are erased when `record_format_max` forbids them. */
    bool is_automatic;
    const ProtobufCMessageDescriptor *message;
    size_t key_size; /* without the table's number */
    bool is_promise; /* ports get to see its records, so none is written before these are on disk */

    /* fabric->parts[id] is this many bytes, which start as zeros. These three are optional. */
    size_t part_size;
    void (*open)(struct fabric *fabric);
    void (*close)(struct fabric *fabric);

    /*
     * The only way in which that part changes. `value` is NULL for an erasure. The result must
     * depend on the set of records alone, never on the order in which they came, within or between
     * tables. A value is input from a peer or a disk: refuse a malformed one, changing nothing. It
     * may keep the value, with record_take().
     */
    bool (*apply)(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value);

    /*
     * Does beside the owner's thread what would make `apply` long. Returns whether that is done,
     * and is asked again until it is. Optional, and `apply` must work without it.
     */
    bool (*prepare)(struct fabric *fabric, struct bytes value);

    /*
     * On the master: a returning node wrote this record after their histories parted. Keep what
     * should be kept, with fabric_put. Optional; without it the record is dropped.
     */
    void (*merge)(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs);
    /* As `prepare`, for `merge`. It may write. */
    bool (*prepare_merge)(struct fabric *fabric, struct bytes value);
};

/* The newest record format of this build: that of its newest table. */
uint32_t records_newest_format(void);

/* Moves a value that `apply` was given into a message that the caller frees, without a copy. */
void *record_take(const ProtobufCMessage *value);

/* Called on every node after a record was applied. It may take note, but must not write. */
struct fabric_watcher {
    void *context;
    void (*changed)(void *context, uint8_t table, const uint8_t *key, bool erased);
    struct fabric_watcher *next;
};

/* Each part is read freely, and changed only by its table's apply function. */
struct fabric {
    const struct policy *policy; /* never NULL: this node's own until one is stored */
    struct policy_history *policy_history;
    struct sorted member_ports; /* these two are cluster.h's */
    char *doubt;
    struct topology *topology;
    void *parts[TABLE_NUMBERS]; /* of the other tables, each known only to its own file */

    /* The rest belongs to this node. */
    const struct table *tables[TABLE_NUMBERS];
    uint8_t table_formats[TABLE_NUMBERS];
    const struct policy *own_policy;
    const struct replica *replica; /* behind the journal, or NULL */
    struct journal journal;
    struct job_runner jobs; /* without one, large policies are parsed in place */
    struct alarms alarms;
    struct fabric_watcher *watchers;
};

/* `own_policy` is borrowed. Until `journal` is replaced, writes apply and commit at once. */
struct fabric *fabric_new(const struct policy *own_policy);
void fabric_free(struct fabric *fabric);

/*
 * Whether the table may be written: every member can apply its format, or that is in use already.
 * If not, `why` names a member to upgrade, and fabric_put refuses the record. Ask in each turn that
 * writes to a table whose format is later than 1. `why` may be NULL.
 */
bool fabric_may_use(const struct fabric *fabric, const struct table *table, struct error *why);

/* On the master: write or erase a record. It has been applied when these return. */
void fabric_put(struct fabric *fabric, const struct table *table, const uint8_t *key,
                const ProtobufCMessage *value);
void fabric_erase(struct fabric *fabric, const struct table *table, const uint8_t *key);

/* On the master: whether the record is known to be committed as it is now, whatever else waits. */
bool fabric_has_committed(const struct fabric *fabric, const struct table *table,
                          const uint8_t *key);

/* On the master: erases some automatic records of too late a format. False if there were none. */
bool fabric_erase_past_limit(struct fabric *fabric);

/* Applies a whole key and its encoded value. False if it is malformed, or of an unknown table. */
bool fabric_apply(struct fabric *fabric, struct bytes key, struct bytes value);

/* Whether fabric_apply would be brief. If not, a job has started; ask again once it has ended. */
bool fabric_prepare(struct fabric *fabric, struct bytes key, struct bytes value);

/* Offers a diverged node's record to its table. */
void fabric_merge(struct fabric *fabric, struct bytes key, struct bytes value);

/* As fabric_prepare, for fabric_merge. */
bool fabric_prepare_merge(struct fabric *fabric, struct bytes key, struct bytes value);

/* Whether the record's table has a rule for merging. */
bool fabric_merges(const struct fabric *fabric, struct bytes key);

void fabric_watch(struct fabric *fabric, struct fabric_watcher *watcher);
void fabric_unwatch(struct fabric *fabric, struct fabric_watcher *watcher);
