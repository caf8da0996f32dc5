/*
 * Members that are named by their host. Any host can set its own description, so a description
 * counts only at the moment of a command. Later, only the node name map and an adapter's own GUID
 * can show that a port is that host's.
 */
#pragma once

#include "smd/features/tenants/change.h"
#include "smd/topology/view.h"

/*
 * Adds to the change, as `model` is, the ports of each of these hosts; for a removal, also those
 * that were added by that name. Returns the first name that stands for no port, or NULL.
 */
const char *hosts_resolve(const struct fabric *fabric, const char *const *names, size_t count,
                          struct member_change model, struct tenant_change *change);

/* In a round: a port that has turned out to be such a host's joins that host's partitions. */
bool hosts_are_members(const struct sweep *sweep);
void hosts_admit(struct device *device);

/* Whether only this record of its removal keeps a port from joining so. */
bool hosts_would_readmit(const struct fabric *fabric, const struct tenant_member *member);
