/* Writes a plan's blocks to the switches, a wave at a time. */
#pragma once

#include "smd/features/forwarding/fanout.h"
#include "smd/features/forwarding/plan.h"

struct rollout {
    struct switches *switches;
    struct plan *plan;
    struct fanout *fanout;
    unsigned wave;
    bool stuck; /* some write of an earlier wave did not land */
};

void rollout_start(struct rollout *rollout, struct switches *switches, struct plan *plan,
                   struct fanout *fanout);

/* Returns whether it has finished. Blocks that did not land are then marked to be read back. */
bool rollout_step(struct rollout *rollout);
