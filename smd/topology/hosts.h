/* Which nodes carry users' traffic. */
#pragma once

#include "smd/topology/topology.h"

#define AGGREGATION_NODE_DEVICE 0xcf09

/* SHARP's node inside a switch is an adapter that carries no data. */
static inline bool node_is_host(const struct node *node)
{
    static const char mark[] = "Aggregation Node";

    return node->type != NODE_SWITCH &&
           ib_get(node->info, NI_DEVICE_ID) != AGGREGATION_NODE_DEVICE &&
           !memmem(node->description, sizeof(node->description), mark, sizeof(mark) - 1);
}
