/*
 * A node's base: each of its files, as it last agreed with the cluster's policy. The base tells a
 * file that was edited from one that is merely old, and is the node's own.
 */
#pragma once

#include "smd/config/policy.h"

/* Starts as zeros. */
struct policy_base {
    struct policy_source source;
    uint64_t generation[PART_COUNT]; /* the latest that agreed; 0: the part has no base */
};

enum file_state {
    FILE_AGREES,   /* with the cluster's part */
    FILE_STALE,    /* it equals the base, and the cluster's part has changed since */
    FILE_EDITED,   /* and the cluster's part equals the base */
    FILE_CLASHES,  /* it was edited, and the cluster's part has changed too */
    FILE_BASELESS, /* it differs from the cluster's part, and never agreed with it */
    FILE_STATE_COUNT,
};

enum file_state base_judge(const struct policy_base *base, enum policy_part part,
                           const struct policy *own, const struct policy *cluster);
const char *file_state_name(enum file_state state);

/* Notes that the file agrees with that generation. Returns whether this is news. */
bool base_note(struct policy_base *base, enum policy_part part, const struct policy *own,
               uint64_t generation);

/* The caller frees the bytes. Damaged ones decode as no base, with which nothing is applied. */
struct bytes base_encode(const struct policy_base *base);
void base_decode(struct policy_base *base, struct bytes bytes);

void base_clear(struct policy_base *base);
