/* What a node's own keys mean for its manager, and what a reload should say of a change to them. */
#pragma once

#include "smd/config/config.h"
#include "smd/manager/manager.h"

/* NULL on a single node. */
const struct cluster_node *config_own_node(const struct config *config);

/* Fills in up to CLUSTER_NODES_MAX, and returns how many. */
size_t node_keys_members(const struct config *config, struct manager_member *members);

/* Of the keys that only a start takes up. `listens`: the node already does, at its old address. */
void node_keys_warn_of_fixed(const struct config *old, const struct config *new, bool listens);

void node_keys_point_to_handover(struct manager *manager, usec_t now, const struct config *old,
                                 const struct config *new);
