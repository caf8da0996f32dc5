/* One pass over the unicast tables: read back, route, log the intent, write, and log as settled. */
#pragma once

#include "smd/features/forwarding/multicast.h"
#include "smd/features/forwarding/rollout.h"

enum unicast_phase {
    UNICAST_IDLE,
    UNICAST_READING,
    UNICAST_PLANNING,
    UNICAST_REPLICATING,
    UNICAST_WRITING,
    UNICAST_REPLICATING_CUTS,
    UNICAST_CUTTING,
};

/* Starts as zeros, but for the first two. */
struct unicast {
    struct switches *switches;
    struct multicast *multicast;
    enum unicast_phase phase;
    bool rebalance;       /* asked for, and not yet begun */
    bool again;           /* the pass has left work for another */
    bool explained;       /* the log has said why the engine in use is not the first one named */
    struct fanout fanout; /* of the phase that reads, writes or cuts */
    struct plan *plan;    /* before the phase that plans: NULL, or one that was made ahead */
    struct rollout rollout;
    uint64_t mark;
    uint64_t unroutable; /* the graph and settings that last gave no usable tables */
};

/* Only when idle. The switches' map must then stay until it is idle again. */
void unicast_begin(struct unicast *unicast);
void unicast_step(struct unicast *unicast);
