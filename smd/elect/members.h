/* The other members: what their heartbeats say, which ports are theirs, and how all rank. */
#pragma once

#include "smd/elect/state.h"

void read_heartbeats(struct elect *elect);

/* The slot of the member that manages through that port, or -1. */
int member_behind(const struct elect *elect, const struct watched_sm *sm);
bool sm_is_ignored(const struct elect *elect, const struct watched_sm *sm);

/* A node that the records name, and the configuration no longer does; or NULL. */
const char *former_member(const struct elect *elect);

/* Whether the last master named that member as its successor. */
bool is_offered(const struct elect *elect, const char *name);
struct rank own_rank(const struct elect *elect);
struct rank rank_of_peer(const struct elect *elect, int slot);
