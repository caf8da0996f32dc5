/* The core's phases of a round: read what is marked, plan, commit, write the difference. */
#pragma once

#include "smd/program/state.h"

/* All the phases of a round, the features' among them, in order. Ends with zeros; to be freed. */
struct phase *phases_list(const struct sweep *sweep);
