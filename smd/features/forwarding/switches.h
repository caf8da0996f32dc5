/* What the forwarder knows of each switch, and how it exchanges blocks with one. */
#pragma once

#include "base/bits.h"
#include "base/log.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/snapshot.h"
#include "smd/features/forwarding/trees.h"

#define MFT_MODIFIER(block, position) ((uint32_t)(position) << 28 | (block))
#define MFT_MODIFIER_BLOCK(modifier) ((modifier) & (MFT_BLOCKS_MAX - 1))
#define MFT_MODIFIER_POSITION(modifier) ((modifier) >> 28)

/* A switch holds its wanted tables, except where this says otherwise. */
struct switch_state {
    uint64_t guid;

    uint64_t unread[LFT_CHUNKS_MAX]; /* blocks to read back */
    uint64_t blank[LFT_CHUNKS_MAX];  /* blocks to write, whatever they hold */
    struct lft found;                /* its table as far as known, if that is not the wanted one */

    uint64_t suspect[MFT_BLOCKS_MAX / 64]; /* multicast blocks to read back */
    bool suspected_anew;                   /* since the multicast pass began */

    unsigned audit_next; /* what the audit reads next, or AUDIT_DONE */

    bool troubled; /* it failed, and has not been settled since */
    bool blamed;   /* and not only for want of a route, as while a full sweep rediscovers it */
    struct backoff retrial;

    /* Sets of REFUSED_LFT and REFUSED_MFT. */
    uint8_t refused;    /* it answers, but would not take them, and has yet to catch up */
    uint8_t failing;    /* no retrial has succeeded since */
    uint8_t dropping;   /* it does not answer their Sets, so passes send none */
    uint8_t on_retrial; /* nor do they meanwhile */
    uint8_t hidden;     /* it answers not even their Gets, so passes send none of those either */
    uint8_t unanswered, unanswered_before; /* why it was taken for silent, this time and the last */
    bool withheld;                         /* a request, until a retrial */
    unsigned writes;                       /* under way */
};

static inline uint8_t table_of(uint16_t attribute)
{
    return attribute == ATTR_LFT ? REFUSED_LFT : REFUSED_MFT;
}

#define AUDIT_DONE UINT32_MAX

/* Receives the outcome of a transfer. `data` is NULL if it failed. */
struct transfer_client {
    struct switches *switches;
    void *context;
    void (*done)(void *context, uint32_t at, const struct smp_request *request,
                 const uint8_t *data);
};

struct switches {
    const struct forward_env *env;
    struct forward_stats *stats;
    usec_t now;
    struct snapshot *snapshot; /* NULL until the tenure's first routing */
    struct switch_state *list; /* in the snapshot's order */
    size_t count;

    usec_t retry_at;
    uint64_t health_seen; /* the changes of health that were followed */
    bool recovered;       /* a switch is worth another try */
    struct log_limit log_limit;
};

void switches_init(struct switches *switches, const struct forward_env *env,
                   struct forward_stats *stats);
void switches_destroy(struct switches *switches);

/* Takes over the snapshot. Switches that are new in it are passed to `added`. */
void switches_update(struct switches *switches, struct snapshot *snapshot,
                     void (*added)(void *context, uint32_t at), void *context);

struct switch_state *switches_find(const struct switches *switches, uint64_t guid);

/* Nothing is sent to such a switch, except to ask whether it answers again. */
bool switch_is_silent(const struct switches *switches, const struct switch_state *state);
/* Unless the sweep, too, finds it silent. */
void switch_give_another_chance(struct switches *switches, const struct switch_state *state);

/*
 * Reads a block, or with `data` writes it. The client hears once, and `at` is passed back to it.
 * Returns false, and the client hears nothing, if the switch is silent, gone or out of reach, or
 * would drop the request.
 */
bool transfer_start(struct transfer_client *client, uint64_t guid, uint32_t at, uint16_t attribute,
                    uint32_t modifier, const uint8_t *data);

/* Asks after switches that failed. Returns when it next needs a call. */
usec_t switches_step(struct switches *switches);

/* For retrial.c. */
void switches_ask_later(struct switches *switches, struct switch_state *state);
void switches_retried(struct switches *switches, struct switch_state *state, uint8_t table,
                      enum mad_outcome outcome);

/* Raises an alarm for each switch that failed and lacks its tables, and clears the others. */
void switches_review(struct switches *switches);

struct name switches_name(const struct switches *switches, uint64_t guid);
