/*
 * What the master does to promises unasked, a slice at a time: it keeps the policy's groups and
 * the IP groups that follow them, ends the memberships and subscriptions of ports that have gone,
 * and ends leases.
 */
#pragma once

#include "smd/sa/state.h"

struct upkeep *upkeep_new(struct sa *sa);
void upkeep_free(struct upkeep *upkeep);

/* A tenure starts: whatever the predecessor left undone is looked for. */
void upkeep_start(struct upkeep *upkeep);

void upkeep_policy_changed(struct upkeep *upkeep);
void upkeep_restate_leases(struct upkeep *upkeep);
void upkeep_port_left(struct upkeep *upkeep, uint64_t port_guid);

/* Before a port is promised anything: does now what is pending for it, and for the policy. */
void upkeep_settle(struct upkeep *upkeep, uint64_t port_guid);

/* Also on a standby, which only counts leases down. */
usec_t upkeep_step(struct upkeep *upkeep, usec_t now);
