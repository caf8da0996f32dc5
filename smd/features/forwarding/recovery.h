/*
 * Asks after switches that failed. One that is suspect is pinged. One that refused a table gets a
 * retrial, which reads a block and writes the same bytes back. That changes no route, so it can run
 * outside any pass, which would have to wait for its timeouts.
 */
#pragma once

#include "smd/features/forwarding/switches.h"

/* Returns when it next needs a call. */
usec_t recovery_step(struct switches *switches);

/* The switch leaves the map. */
void recovery_abandon(struct switches *switches, const struct switch_state *state);
