/* Writes a plan's blocks to the switches, a wave at a time, and cuts the loops that are left. */
#pragma once

#include "smd/features/forwarding/plan.h"
#include "smd/features/forwarding/transfer.h"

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

/*
 * The order of writes keeps loops off the links that carry traffic. A link that is about to be
 * activated may still close one, through a block that could not be written. Such a route delivers
 * nothing and can deadlock the others, so one switch on it is made to drop its packets.
 *
 * After a rollout. Returns whether there are loops to cut, and marks the blocks for that as unread.
 * A cut that fails is made at another switch by the next call.
 */
bool loops_find(const struct rollout *rollout);

/* Until the rollout's fanout is done. */
void loops_start_cutting(struct rollout *rollout);
