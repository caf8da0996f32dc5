/* MCMemberRecord. */
#pragma once

#include "smd/ib/sa_match.h"

#define MEMBERSHIPS_PER_PORT_MAX 4096
#define MEMBERSHIPS_MAX (1 << 20)
#define MLID_SHARE_PER_PORT 4 /* one port may create groups on a quarter of the MLIDs */
#define GROUPS_MAX (1 << 17)

static const struct sa_component member_components[] = {
    {MC_MGID, MATCH_EQUAL, "MGID"},
    {MC_PORT_GID, MATCH_EQUAL, "PortGID"},
    {MC_QKEY, MATCH_EQUAL, "Q_Key"},
    {MC_MLID, MATCH_EQUAL, "MLID"},
    {MC_MTU, MATCH_CODE, "MTU"},
    SA_RESERVED,
    {MC_TCLASS, MATCH_EQUAL, "TClass"},
    {MC_PKEY, MATCH_PKEY, "P_Key"},
    {MC_RATE, MATCH_RATE, "rate"},
    SA_RESERVED,
    {MC_LIFETIME, MATCH_CODE, "PacketLifeTime"},
    SA_RESERVED,
    {MC_SL, MATCH_EQUAL, "SL"},
    {MC_FLOW_LABEL, MATCH_EQUAL, "FlowLabel"},
    {MC_HOP_LIMIT, MATCH_EQUAL, "HopLimit"},
    {MC_SCOPE, MATCH_EQUAL, "scope"},
    {MC_JOIN_STATE, MATCH_EQUAL, "JoinState"},
    {MC_PROXY, MATCH_EQUAL, "ProxyJoin"},
};
static_assert(COUNT_OF(member_components) == 18, "a component for each bit");

extern const struct sa_extension multicast_sa;
