/* This node's own state: whether it could lead, what it says of itself, and when it is master. */
#pragma once

#include "smd/elect/state.h"

#define UNFIT_OUTDATED "its release cannot apply the cluster's records, so upgrade it"

/* Sets the fitness in this node's standing, and the reason. */
void judge_fitness(struct elect *elect);

/* Why the port cannot be used, once a fault has lasted as long as given; or NULL. */
const char *port_fault(struct elect *elect, usec_t down_for, usec_t silent_for);

/* Whether the master's polls have stopped reaching this node. */
bool is_unheard(const struct elect *elect);

PRINTF_LIKE(3, 4) void set_state(struct elect *elect, enum sm_state state, const char *why, ...);
struct sm_info own_sm_info(const struct elect *elect);

/* At the end of a step: puts the standing into the heartbeats. */
void announce_standing(struct elect *elect);

/* In doubt, if there is a reason for that. */
void tenure_begin(struct elect *elect, const char *doubt_reason, const char *why);
void tenure_end(struct elect *elect, bool orderly, const char *why);

/* Without `sm`, the other master is known from the management network alone. */
void tenure_yield_to(struct elect *elect, const struct watched_sm *sm, const char *why);

/* Keeps the sweep from writing while another master may be, or is about to be. */
void tenure_update_hold(struct elect *elect);
