#include "smd/core/cluster.h"

#include <utlist.h>

#include "proto/cluster.pb-c.h"
#include "smd/config/policy.h"

struct cluster_node {
    char name[NODE_NAME_SIZE];
    uint64_t port_guid, handed_to;
    struct cluster_node *next;
};

struct cluster {
    struct cluster_node *nodes;
    char *doubt;
};

static struct cluster_node *find(const struct cluster *cluster, const char *name)
{
    struct cluster_node *node = cluster->nodes;

    while (node && strcmp(node->name, name) != 0)
        node = node->next;
    return node;
}

static int by_name(const struct cluster_node *a, const struct cluster_node *b)
{
    return strcmp(a->name, b->name);
}

static bool apply_node(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct cluster *cluster = fabric->cluster;

    if (key[NODE_NAME_SIZE - 1] != 0)
        return false;

    struct cluster_node *node = find(cluster, (const char *)key);
    if (node)
        LL_DELETE(cluster->nodes, node);
    free(node);
    if (value) {
        node = xcalloc(1, sizeof(*node));
        memcpy(node->name, key, NODE_NAME_SIZE);
        node->port_guid = ((const State__ClusterNode *)value)->port_guid;
        node->handed_to = ((const State__ClusterNode *)value)->handed_to;
        LL_INSERT_INORDER(cluster->nodes, node, by_name);
    }
    return true;
}

static bool apply_doubt(struct fabric *fabric, const uint8_t *key UNUSED,
                        const ProtobufCMessage *value)
{
    free(fabric->cluster->doubt);
    fabric->cluster->doubt = value ? xstrdup(((const State__Doubt *)value)->reason) : NULL;
    return true;
}

static void open_cluster(struct fabric *fabric)
{
    fabric->cluster = xcalloc(1, sizeof(*fabric->cluster));
}

static void close_cluster(struct fabric *fabric)
{
    struct cluster_node *node, *next;

    LL_FOREACH_SAFE (fabric->cluster->nodes, node, next)
        free(node);
    free(fabric->cluster->doubt);
    free(fabric->cluster);
}

const struct table cluster_nodes_table = {
    .id = TABLE_CLUSTER_NODES,
    .name = "cluster nodes",
    .message = &state__cluster_node__descriptor,
    .key_size = NODE_NAME_SIZE,
    .open = open_cluster,
    .close = close_cluster,
    .apply = apply_node,
};

const struct table doubt_table = {
    .id = TABLE_DOUBT,
    .name = "doubt",
    .message = &state__doubt__descriptor,
    .apply = apply_doubt,
};

bool cluster_has_port(const struct fabric *fabric, uint64_t port_guid)
{
    for (const struct cluster_node *node = fabric->cluster->nodes; node; node = node->next)
        if (node->port_guid == port_guid)
            return true;
    return false;
}

uint64_t cluster_port_of(const struct fabric *fabric, const char *name)
{
    const struct cluster_node *node = find(fabric->cluster, name);

    return node ? node->port_guid : 0;
}

const char *cluster_name_at(const struct fabric *fabric, size_t index)
{
    const struct cluster_node *node = fabric->cluster->nodes;

    for (; node && index > 0; index--)
        node = node->next;
    return node ? node->name : NULL;
}

static void put_node(struct fabric *fabric, const char *name, uint64_t port_guid,
                     uint64_t handed_to)
{
    State__ClusterNode record = STATE__CLUSTER_NODE__INIT;
    uint8_t key[NODE_NAME_SIZE] = {0};

    memcpy(key, name, strnlen(name, sizeof(key) - 1));
    record.port_guid = port_guid;
    record.has_handed_to = handed_to != 0;
    record.handed_to = handed_to;
    if (port_guid)
        fabric_put(fabric, &cluster_nodes_table, key, &record.base);
    else
        fabric_erase(fabric, &cluster_nodes_table, key);
}

void cluster_set_port(struct fabric *fabric, const char *name, uint64_t port_guid)
{
    put_node(fabric, name, port_guid, 0);
}

static const struct cluster_node *giver(const struct fabric *fabric)
{
    const struct cluster_node *node = fabric->cluster->nodes;

    while (node && !node->handed_to)
        node = node->next;
    return node;
}

uint64_t cluster_handed_to(const struct fabric *fabric)
{
    return giver(fabric) ? giver(fabric)->handed_to : 0;
}

void cluster_set_handed_to(struct fabric *fabric, const char *master, uint64_t port_guid)
{
    for (const struct cluster_node *node; (node = giver(fabric));)
        put_node(fabric, node->name, node->port_guid, 0);
    if (port_guid)
        put_node(fabric, master, cluster_port_of(fabric, master), port_guid);
}

bool cluster_allows(const struct fabric *fabric, uint64_t port_guid)
{
    const struct guid_list *allowed = &fabric->policy->allowed_sm_guids;

    return allowed->count == 0 || guid_list_has(allowed, port_guid) ||
           cluster_has_port(fabric, port_guid);
}

bool cluster_obeys(const struct fabric *fabric, uint64_t port_guid, uint64_t sm_key)
{
    return (!fabric->policy->sm_key || sm_key == fabric->policy->sm_key) &&
           cluster_allows(fabric, port_guid);
}

const char *cluster_doubt(const struct fabric *fabric)
{
    return fabric->cluster->doubt;
}

void cluster_set_doubt(struct fabric *fabric, const char *reason)
{
    State__Doubt record = STATE__DOUBT__INIT;

    record.reason = (char *)reason;
    if (reason)
        fabric_put(fabric, &doubt_table, NULL, &record.base);
    else
        fabric_erase(fabric, &doubt_table, NULL);
}
