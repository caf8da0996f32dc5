/* Drives the forwarder from the sweep's rounds, and answers its questions from the view. */
#pragma once

#include "smd/core/sm.h"
#include "smd/features/forwarding/planned_move.h"

/* The feature's state, while the node has a port. */
struct forwarding_state {
    struct forward_stats stats;
    struct planned_move move;
};

void forwarding_close(struct sm *sm);

const struct forward_stats *forwarding_stats(const struct sm *sm);
/* How this tenure's routes took the place of another manager's. */
const struct route_adoption *forwarding_adoption(const struct sm *sm);

extern const struct program_hooks forwarding_program;
