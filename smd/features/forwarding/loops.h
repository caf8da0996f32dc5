/*
 * The order of writes keeps loops off the links that carry traffic. A link that is about to be
 * activated may still close one, through a block that could not be written. Such a route delivers
 * nothing and can deadlock the others, so one switch on it is made to drop its packets.
 */
#pragma once

#include "smd/features/forwarding/rollout.h"

/*
 * After a rollout. Returns whether there are loops to cut, and marks the blocks for that as unread.
 * A cut that fails is made at another switch by the next call.
 */
bool loops_find(const struct rollout *rollout);

/* Until the rollout's fanout is done. */
void loops_start_cutting(struct rollout *rollout);
