/* Network addresses and the cluster's nodes, as the values of keys. */
#pragma once

#include "base/cluster_limits.h"
#include "smd/config/key_types.h"

struct endpoint {
    char host[256]; /* a name or an address; IPv6 without its brackets */
    uint16_t port;  /* 0: not set */
};

struct cluster_node {
    char name[NODE_NAME_SIZE];
    struct endpoint address;
    int priority; /* -1: that node's own sm_priority */
};

struct cluster_nodes {
    struct cluster_node list[CLUSTER_NODES_MAX];
    size_t count; /* 0: a single node. Otherwise this node is among them */
};

extern const struct key_type type_endpoint, type_cluster_node;

#define NODE_NAME_RULE "use up to 63 letters, digits, dots, dashes and underscores"
bool node_name_is_valid(const char *name);
