/*
 * The order of writes keeps loops off the links that carry traffic. A link that is about to be
 * activated may still close one, through a block that could not be written. Such a route delivers
 * nothing and can deadlock the others, so one switch on it is made to drop its packets.
 */
#pragma once

#include "smd/features/forwarding/fanout.h"
#include "smd/features/forwarding/plan.h"

struct loops {
    struct switches *switches;
    struct plan *plan;
    struct loop_cut *cuts; /* by switch, then LID; the owner frees them */
    size_t count, capacity;
};

/*
 * After a rollout. Returns whether there are loops to cut, and marks the blocks for that as unread.
 * A cut that fails is made at another switch by the next call.
 */
bool loops_find(struct loops *loops, struct switches *switches, struct plan *plan);

void loops_start_cutting(struct loops *loops, struct fanout *fanout);
