/* The start and the end of this node's time as master. */
#pragma once

#include "smd/elect/state.h"

/* In doubt, if there is a reason for that. */
void tenure_begin(struct elect *elect, const char *doubt_reason, const char *why);
void tenure_end(struct elect *elect, bool orderly, const char *why);

/* Without `sm`, the other master is known from the management network alone. */
void tenure_yield_to(struct elect *elect, const struct watched_sm *sm, const char *why);

/* Keeps the sweep from writing while another master may be, or is about to be. */
void tenure_update_hold(struct elect *elect);
