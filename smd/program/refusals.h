/* What a port would not take (enum refusal): the alarm, and the retries. */
#pragma once

#include "smd/program/state.h"

/* The tables without which a switch may not carry what routes send it. */
#define REFUSED_FORWARDING (REFUSED_LFT | REFUSED_MFT)
#define REFUSED_ROUTES (REFUSED_FORWARDING | REFUSED_SWITCH_INFO)

/* Says whether the port now refuses these. */
void refusal_note(struct port *port, uint32_t refusals, bool refused);

/* At the end of a round: raises or clears the device's alarm. */
void refusals_judge(struct device *device);

/* Has the stored ones written again, but for forwarding tables. Returns when that is next due. */
usec_t refusals_retry(struct sweep *sweep);
