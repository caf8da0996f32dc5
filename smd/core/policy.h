/*
 * The policy as replicated state. A change frees the former fabric->policy, so keep no pointer into
 * it across a step; watchers of TABLE_POLICY hear of the change.
 */
#pragma once

#include "proto/policy.pb-c.h"
#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/core/parsing.h"

#define M_KEYS_MAX 16
#define NO_USER UINT32_MAX

/* Who asks for a new generation, and how. */
struct policy_author {
    const char *cause; /* "reload", for example */
    const char *node;  /* NULL: the master */
    uint32_t uid;
    uint64_t restores; /* the generation that a rollback brings back, or 0 */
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

/*
 * Starts to parse what a rollback would bring back; or NULL, with a reason. Generation 0 means
 * the one before the policy in force, and is replaced with its number.
 */
struct parsing *fabric_policy_earlier(const struct fabric *fabric, uint64_t *generation,
                                      struct error *error);

/* What new generations are stamped with: this node's name, which is borrowed, and the time. */
void fabric_policy_sign(struct fabric *fabric, const char *node, int64_t (*wall_clock_ms)(void));

/* A policy on its way to the master. The caller frees the bytes. */
struct bytes policy_encode(const struct policy *policy);
/* As the next generation would have it, with any found text. Takes the bytes. */
struct parsing *policy_decode(const struct fabric *fabric, struct bytes bytes);

/* The rest is for the master. */

/* Stores `own` if no policy is stored yet, and returns whether it did. */
bool fabric_policy_seed(struct fabric *fabric, const struct policy *own);

/* `policy` is the one in force, with a text found on the fabric. This is no new generation. */
void fabric_policy_inherit(struct fabric *fabric, const struct policy *policy);

/* The first half of a change, for a policy that is too large to be replaced in one turn. */
bool fabric_policy_is_large(const struct fabric *fabric);
void fabric_policy_archive(struct fabric *fabric);

/* Makes `policy` the next generation. Returns false, and writes nothing, if it is in force. */
bool fabric_policy_change(struct fabric *fabric, const struct policy *policy,
                          const struct policy_author *author);

#define TABLE_POLICY 1
#define TABLE_POLICY_HISTORY 6
extern const struct table policy_table, previous_policy_table;
