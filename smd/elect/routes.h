/* Which ports the watch polls, by which routes, and whether the replica's routes hold here. */
#pragma once

#include "smd/elect/state.h"

/* Unless forced, only after a change, and not too often. */
void routes_update(struct elect *elect, bool force);

/* If not, the replica may describe the other side of a split, with only that side's promises. */
bool replica_has_port(const struct elect *elect, uint64_t port_guid);

bool cable_has_left(const struct elect *elect, struct cable_end end);

/* If so, every directed route that the replica gives from here leads somewhere else. */
bool replica_misplaces_us(const struct elect *elect);
