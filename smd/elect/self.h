/* What this node says of itself: in SMInfo, and in its heartbeats. */
#pragma once

#include "smd/elect/state.h"

PRINTF_LIKE(3, 4) void set_state(struct elect *elect, enum sm_state state, const char *why, ...);
struct sm_info own_sm_info(const struct elect *elect);

/* At the end of a step: puts the standing into the heartbeats. */
void announce_standing(struct elect *elect);
