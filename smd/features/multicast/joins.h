/* Joining a multicast group, and creating it by joining. */
#pragma once

#include "smd/features/multicast/groups.h"
#include "smd/sa/query.h"

#define JOIN_COMPONENTS (SA_BIT(MC_HAS_MGID) | SA_BIT(MC_HAS_PORT_GID) | SA_BIT(MC_HAS_JOIN_STATE))

query_handler join_group;

/* Why this node last refused one of the port's joins, if that was recent; or NULL. */
const char *joins_last_refusal(const struct sm *sm, uint64_t port_guid);

/* The rules that joins share with leaves and queries. */

bool member_constraints_are_valid(const struct query *query);

/* A port's own membership is its own to change; one made by proxy is the whole partition's. */
bool may_change_member(const struct query *query, const struct group_member *member);
