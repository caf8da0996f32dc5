/* Makes the next generation of the policy: from files, or by a rollback. */
#pragma once

#include "smd/core/policy.h"

/* Who asks for a new generation, and how. */
struct policy_author {
    const char *cause; /* "reload", for example */
    const char *node;  /* NULL: the master */
    uint32_t uid;
    uint64_t restores; /* the generation that a rollback brings back, or 0 */
};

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
