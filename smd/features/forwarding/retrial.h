/* Finds out whether a switch that would not take the Sets of a table has recovered. */
#pragma once

#include "smd/features/forwarding/switches.h"

/* Starts a retrial of each table in question. Each ends in switches_retried. */
void retrial_start(struct switches *switches, struct switch_state *state);

/* The switch has left. A late copy of the Set would undo what it is given when it returns. */
void retrial_abandon(struct switches *switches, const struct switch_state *state);
