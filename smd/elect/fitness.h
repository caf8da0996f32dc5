/* Whether this node could lead, by what its port, its store and its log have lately shown. */
#pragma once

#include "smd/elect/state.h"

#define UNFIT_OUTDATED "its release cannot apply the cluster's records, so upgrade it"

/* Sets the fitness in this node's standing, and the reason. */
void judge_fitness(struct elect *elect);

/* Why the port cannot be used, once a fault has lasted as long as given; or NULL. */
const char *port_fault(struct elect *elect, usec_t down_for, usec_t silent_for);

/* Whether the master's polls have stopped reaching this node. */
bool is_unheard(const struct elect *elect);
