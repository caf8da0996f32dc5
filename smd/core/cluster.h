/* What the cluster records about itself: its members' ports, and whether the master is in doubt. */
#pragma once

#include "base/cluster_limits.h"
#include "smd/core/fabric.h"

/* Whether this is a member's port, in use or spare. Such a port is always reachable. */
bool cluster_has_port(const struct fabric *fabric, uint64_t port_guid);

/* The member's port, and its spare; or 0. */
uint64_t cluster_port_of(const struct fabric *fabric, const char *name);
uint64_t cluster_spare_of(const struct fabric *fabric, const char *name);

/* The name of the member at `index`, in order of name, or NULL past the last. */
const char *cluster_name_at(const struct fabric *fabric, size_t index);

/* On the master. Port 0 forgets the member. */
void cluster_set_ports(struct fabric *fabric, const char *name, uint64_t port_guid,
                       uint64_t spare_guid);

/* The port outside the cluster that an operator gave the fabric to, or 0. */
uint64_t cluster_handed_to(const struct fabric *fabric);
/* On the master, whose port must be on record. 0 forgets it. */
void cluster_set_handed_to(struct fabric *fabric, const char *master, uint64_t port_guid);

/* Whether a manager at that port may be heeded at all, by allowed_sm_guids. */
bool cluster_allows(const struct fabric *fabric, uint64_t port_guid);
/* Whether it is, given the SM_Key that it shows. */
bool cluster_obeys(const struct fabric *fabric, uint64_t port_guid, uint64_t sm_key);

/* Why promises may have been lost, or NULL. It lasts until a sweep has verified the fabric. */
const char *cluster_doubt(const struct fabric *fabric);
void cluster_set_doubt(struct fabric *fabric, const char *reason);

#define TABLE_CLUSTER_NODES 2
#define TABLE_DOUBT 3
extern const struct table cluster_nodes_table, doubt_table;
