/*
 * The other managers, by heartbeats and polls: who they are, whether they live, how they rank, and
 * by which routes they are polled.
 */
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

bool sm_is_heard(struct elect *elect, const struct watched_sm *sm);
bool sm_is_master(struct elect *elect, const struct watched_sm *sm);

/* Whether each watched port has answered since it was last doubted, or has had its time to. */
bool sms_are_settled(struct elect *elect);

/* When a member's connection ends, the fabric is asked at once whether its process did. */
void hurry_polls(struct elect *elect);

/* Unless forced, only after a change, and not too often. */
void routes_update(struct elect *elect, bool force);

/* If not, the replica may describe the other side of a split, with only that side's promises. */
bool replica_has_port(const struct elect *elect, uint64_t port_guid);

bool cable_has_left(const struct elect *elect, struct cable_end end);

/* If so, every directed route that the replica gives from here leads somewhere else. */
bool replica_misplaces_us(const struct elect *elect);
