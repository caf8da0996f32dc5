/* What the policy's tables share with the code that writes them. */
#pragma once

#include "smd/core/generations.h"
#include "smd/core/policy.h"

struct policy_history {
    State__Policy *current, *previous; /* either may be NULL */
    struct policy *policy;             /* parsed from `current` */
    unsigned drift;

    /* A large record is parsed before it is applied. */
    struct parsing *parsing;      /* of one from another node */
    uint64_t parsing_hash;        /* of that record */
    struct parsing *merged;       /* of what its merge makes, if that is neither side's policy */
    const struct policy *offered; /* while the master writes one */

    const char *node;
    int64_t (*wall_clock_ms)(void);
};

static inline bool is_same_generation(const State__Policy *a, const State__Policy *b)
{
    return a && b && a->id == b->id && a->generation == b->generation;
}

/* Whether the policy in force has joined the earlier ones already, ahead of its replacement. */
static inline bool history_is_archived(const struct policy_history *history)
{
    return is_same_generation(history->current, history->previous);
}

/* policy.c */

/* A policy for policy_free(), parsed in place unless it is at hand; or NULL, with a reason. */
struct policy *history_parse(const struct fabric *fabric, const State__Policy *record,
                             struct error *error);
/* Has `parsing` be that of this packed record. Returns whether it is over. */
bool history_await_parsing(struct fabric *fabric, struct bytes value);
void history_forget_parsing(struct policy_history *history);

/* policy_change.c */

bool policy_prepare_merge(struct fabric *fabric, struct bytes value);
void policy_merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value);
