/* The rules that joins share with leaves and queries. */
#pragma once

#include "smd/features/multicast/groups.h"
#include "smd/sa/query.h"

#define JOIN_COMPONENTS (SA_BIT(MC_HAS_MGID) | SA_BIT(MC_HAS_PORT_GID) | SA_BIT(MC_HAS_JOIN_STATE))

bool member_wishes_are_valid(const struct query *query);

/* A port's own membership is its own to change; one made by proxy is the whole partition's. */
bool may_change_member(const struct query *query, const struct member *member);
