/* Limits of a cluster that the configuration, the replica and the records all share. */
#pragma once

#define CLUSTER_NODES_MAX 16
#define CLUSTER_PATHS_MAX 2 /* between two nodes: one for each address that both have */
#define NODE_NAME_SIZE 64   /* with its terminator. It is also the size of a key in the store */
#define NODE_NAME_MAX (NODE_NAME_SIZE - 1)
