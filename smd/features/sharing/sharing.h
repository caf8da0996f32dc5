/*
 * With sa_load_sharing, the master points a share of the hosts at each standby that is in sync.
 * It needs no record of its own: each port's MasterSMLID is in the topology. servers.h chooses the
 * standbys, shares.h gives them their hosts, and smd/manager/sa_relay.h answers those.
 */
#pragma once

#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct sharing_settings {
    bool sa_load_sharing;
};

static inline bool sharing_is_on(const struct policy *policy)
{
    return ((const struct sharing_settings *)policy->settings[FEATURE_SHARING])->sa_load_sharing;
}

/* These read the replica, so any node may ask them, and with the key off too. */

/* The member that an end port is pointed at, or NULL. */
const char *sharing_member_for(const struct fabric *fabric, const struct port *port);

/* How many hosts' ports are pointed at the member. It stops counting at `most`. */
size_t sharing_count_hosts(const struct fabric *fabric, const char *member, size_t most);
