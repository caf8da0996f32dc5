/* Learns what switches hold, wherever that is not known. */
#pragma once

#include "smd/features/forwarding/fanout.h"

/* At the start of a tenure: what the log leaves open about the switch. */
void readback_inherit(struct switches *switches, uint32_t at);

/* Nothing is known of the switch's table. */
void readback_distrust(struct switches *switches, uint32_t at);

/* Reads every `unread` block of the switches that answer. */
void readback_start(struct fanout *fanout, struct switches *switches);

/* Afterwards: returns whether a switch that answers differs from its wanted table. */
bool readback_finish(struct switches *switches);
