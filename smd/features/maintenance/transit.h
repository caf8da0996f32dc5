/* Whether traffic still crosses a drained switch, judged by the tables and not by the intent. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

/* Whether the switch is drained, and has no hosts. */
bool is_out_of_use(const struct fabric *fabric, const struct node *node);

/*
 * Whether some route to a switch that is in use crosses it. Multicast trees are laid over the same
 * links as routes, so they cross it only if routes do.
 */
bool carries_transit(const struct fabric *fabric, const struct node *node);

/* A neighbour that may not hold its wanted tables, and so may still send through it; or NULL. */
const struct node *unconfirmed_neighbour(const struct fabric *fabric, const struct node *node);
