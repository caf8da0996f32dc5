/* The core's phases of a round: read what is marked, plan, commit, write the difference. */
#pragma once

#include "smd/program/state.h"

/* Lists all the phases of a round in the sweep, the features' among them, in order. */
void phases_gather(struct sweep *sweep);
