/*
 * What the master does to groups unasked, a slice at a time: it keeps the policy's groups and the
 * IP groups that follow them, and ends the memberships that ports may no longer have.
 */
#pragma once

#include "smd/core/sm.h"

/* Before a join is judged: makes the policy's groups now, if that is still to do. */
void upkeep_settle(struct sm *sm);

/* Returns whether it has more to do. */
bool upkeep_step(struct sm *sm);
