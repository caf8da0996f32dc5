/*
 * What the master does to groups unasked, a slice at a time: it keeps the policy's groups and the
 * IP groups that follow them, and ends the memberships that ports may no longer have.
 */
#pragma once

#include "smd/core/sm.h"

/* Before a join is judged: makes the policy's groups now, if that is still to do. */
void upkeep_settle(struct sm *sm);

/* Makes a tenant's broadcast group, if it has one, or brings that up to date. */
void upkeep_name_tenants_group(struct sm *sm, uint16_t pkey);

/* Returns whether it has more to do. */
bool upkeep_step(struct sm *sm);
