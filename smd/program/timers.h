/* What the master does by the clock: it watches, sweeps lightly, audits, and tries again. */
#pragma once

#include "smd/program/state.h"

/* After a takeover, everything is audited once. */
void timers_start(struct sweep *sweep);
/* Between rounds. Returns when it is next due. */
usec_t timers_step(struct sweep *sweep);
