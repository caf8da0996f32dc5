/* The replicated model of the subnet: the same on every node at the same log position. */
#pragma once

#include "base/alarm.h"
#include "base/job.h"
#include "base/journal.h"
#include "base/sorted.h"
#include "smd/core/records.h"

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
 * writes to a table whose format is later than 1.
 */
bool fabric_may_use(const struct fabric *fabric, const struct table *table, struct error *why);

/* On the master: write or erase a record. It has been applied when these return. */
void fabric_put(struct fabric *fabric, const struct table *table, const uint8_t *key,
                const ProtobufCMessage *value);
void fabric_erase(struct fabric *fabric, const struct table *table, const uint8_t *key);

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
