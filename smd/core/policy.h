/*
 * The policy as replicated state. A change frees the former fabric->policy, so keep no pointer into
 * it across a step; watchers of TABLE_POLICY hear of the change.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/core/lineage.h"
#include "smd/core/parsing.h"

#define NO_USER UINT32_MAX

/* Read freely. `node` and `wall_clock_ms` come from fabric_policy_sign(). */
struct policy_history {
    State__Policy *current; /* NULL until a policy is stored */
    struct policy *policy;  /* parsed from `current` */
    unsigned drift;

    /* A large record is parsed before it is applied. */
    struct parsing *parsing;      /* of one from another node */
    uint64_t parsing_hash;        /* of that record */
    struct parsing *merged;       /* of what its merge makes, if that is neither side's policy */
    const struct policy *offered; /* while the master writes one */

    const char *node;
    int64_t (*wall_clock_ms)(void);
};

/* One row of the history. */
struct generation {
    uint64_t number;
    const State__PolicyChange *change; /* NULL if an older release made it */
    bool restorable;
};

/* 0 until a policy is stored. */
uint64_t fabric_policy_generation(const struct fabric *fabric);

/* Tells the policy in force from every other, of its generation too. 0 until one is stored. */
uint64_t fabric_policy_id(const struct fabric *fabric);

/* Whether nodes that were apart had different policies, and nobody has settled it. */
bool fabric_policy_in_conflict(const struct fabric *fabric);

/* The policy in force at index 0, and then the earlier ones. False past the last. */
bool fabric_policy_history(const struct fabric *fabric, size_t index, struct generation *row);

/* Whether the part's latest change went back to before that generation. */
bool fabric_policy_undid(const struct fabric *fabric, enum policy_part part, uint64_t generation);

/* As policy_differences(), between this node's files and the policy in force. Cheap. */
unsigned fabric_policy_drift(const struct fabric *fabric);

/* After a reload. Borrows `own`, and lets go of the one before. Changes no stored policy. */
void fabric_set_own_policy(struct fabric *fabric, const struct policy *own);

/* The M_Keys that a port may hold: the wanted one, earlier ones, and that in this node's files. */
size_t fabric_m_keys(const struct fabric *fabric, uint64_t m_keys[M_KEYS_MAX]);

/* Whether the policy in force has joined the earlier ones already, ahead of its replacement. */
bool fabric_policy_is_archived(const struct fabric *fabric);

/* Whether writing the record takes much of a turn. NULL is allowed. */
bool policy_record_is_large(const State__Policy *record);

/* On the master. `policy` is what the record parses to, or is likely to. */
void fabric_policy_put(struct fabric *fabric, const State__Policy *record,
                       const struct policy *policy);

#define TABLE_POLICY 1
extern const struct table policy_table;
