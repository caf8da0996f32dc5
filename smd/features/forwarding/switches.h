/* What the forwarder knows of each switch, and of those that fail to answer or to take a table. */
#pragma once

#include "base/bits.h"
#include "base/log.h"
#include "smd/features/forwarding/fabric_map.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/trees.h"

/* How a switch that answers takes one of its tables, from best to worst. */
enum uptake {
    UPTAKE_GOOD,
    UPTAKE_CATCHING_UP, /* a retrial has succeeded, but the switch still lacks some blocks */
    UPTAKE_REFUSES,     /* it answers Sets with an error, or keeps what it held */
    UPTAKE_DROPS_SETS,  /* it does not answer them, so passes send none */
    UPTAKE_DROPS_ALL,   /* nor Gets, so passes send none of those either */
};

struct table_state {
    uint16_t attribute;
    enum uptake uptake;
    bool on_retrial;                    /* passes send no Set meanwhile */
    bool unanswered, unanswered_before; /* it made the switch suspect, this time and the last */
};

enum trouble {
    TROUBLE_NONE,
    TROUBLE_EXCUSED, /* perhaps only for want of a route, as while a full sweep rediscovers it */
    TROUBLE_BLAMED,
};

#define AUDIT_DONE UINT32_MAX

/* A switch holds its wanted tables, except where this says otherwise. */
struct switch_state {
    uint64_t guid;

    uint64_t unread[LFT_CHUNKS_MAX]; /* blocks to read back */
    uint64_t blank[LFT_CHUNKS_MAX];  /* blocks to write, whatever they hold */
    struct lft found;                /* its table as far as known, if that is not the wanted one */

    uint64_t suspect[MFT_BLOCKS_MAX / 64]; /* multicast blocks to read back */
    bool suspected_anew;                   /* since the multicast pass began */

    unsigned audit_next; /* what the audit reads next, or AUDIT_DONE */

    enum trouble trouble; /* it failed, and has not been settled since */
    struct table_state tables[2];
    struct backoff retrial;
    bool withheld;   /* a request, until a retrial */
    unsigned writes; /* under way */
};

#define FOR_EACH_TABLE(each, state)                                                                \
    for (struct table_state * (each) = (state)->tables; (each) < (state)->tables + 2; (each)++)

static inline struct table_state *table_of(struct switch_state *state, uint16_t attribute)
{
    return &state->tables[attribute == ATTR_MFT];
}

static inline struct device_id switch_id(const struct switch_state *state)
{
    return (struct device_id){.node_guid = state->guid};
}

/* Starts as zeros, but for the first. */
struct switches {
    const struct forward_env *env;
    usec_t now;
    struct fabric_map *map;    /* NULL until the tenure's first routing */
    struct switch_state *list; /* in the map's order */
    size_t count;

    usec_t retry_at;      /* no switch is to be asked after before */
    uint64_t health_seen; /* the changes of health that were followed */
    bool recovered;       /* a switch is worth another try */
    struct log_limit log_limit;

    /* For the next plan's tables. See plan_make_room. */
    struct route_tables room;
    size_t room_touched; /* bytes */
};

/* Takes over the map, which is NULL at the end. The caller releases the former one. */
void switches_update(struct switches *switches, struct fabric_map *map);

struct switch_state *switches_find(const struct switches *switches, uint64_t guid);
struct name switches_name(const struct switches *switches, uint64_t guid);

/* Nothing is sent to such a switch, except to ask whether it answers again. */
bool switch_is_silent(const struct switches *switches, const struct switch_state *state);

/* Queues a request for the switch. Returns false if there is no route to it now. */
bool switch_ask(struct switches *switches, const struct switch_state *state,
                struct mad_request *request);

void trouble_note_silence(struct switches *switches, struct switch_state *state,
                          enum trouble trouble);
/* `how` ends the warning. */
void trouble_note_refusal(struct switches *switches, struct switch_state *state,
                          struct table_state *table, enum uptake uptake, const char *how);

/* Raises an alarm for each switch that failed and lacks its tables, and clears the others. */
void trouble_review(struct switches *switches);

/*
 * Asks after switches that failed. One that is suspect is pinged. One that refused a table gets a
 * retrial, which reads a block and writes the same bytes back. That changes no route, so it can run
 * outside any pass, which would have to wait for its timeouts. Returns when it next needs a call.
 */
usec_t recovery_step(struct switches *switches);
