#include "smd/core/cluster.h"

#include "proto/cluster.pb-c.h"
#include "smd/config/policy.h"

struct member_port {
    char name[NODE_NAME_SIZE];
    uint64_t port_guid, spare_guid, handed_to;
};

static bool apply_node(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__ClusterNode *record = (const State__ClusterNode *)value;

    if (key[NODE_NAME_SIZE - 1] != 0)
        return false;
    free(sorted_remove(&fabric->member_ports, key, NODE_NAME_SIZE));
    if (record) {
        struct member_port member = {"", record->port_guid, record->spare_guid, record->handed_to};

        memcpy(member.name, key, NODE_NAME_SIZE);
        sorted_insert(&fabric->member_ports, xmemdup(&member, sizeof(member)), NODE_NAME_SIZE);
    }
    return true;
}

static bool apply_doubt(struct fabric *fabric, const uint8_t *key UNUSED,
                        const ProtobufCMessage *value)
{
    free(fabric->doubt);
    fabric->doubt = value ? xstrdup(((const State__Doubt *)value)->reason) : NULL;
    return true;
}

static void close_cluster(struct fabric *fabric)
{
    sorted_free_all(&fabric->member_ports);
    free(fabric->doubt);
}

const struct table cluster_nodes_table = {
    .id = TABLE_CLUSTER_NODES,
    .name = "cluster nodes",
    .message = &state__cluster_node__descriptor,
    .key_size = NODE_NAME_SIZE,
    .close = close_cluster,
    .apply = apply_node,
};

const struct table doubt_table = {
    .id = TABLE_DOUBT,
    .name = "doubt",
    .message = &state__doubt__descriptor,
    .apply = apply_doubt,
};

static const struct member_port *member_at(const struct fabric *fabric, size_t index)
{
    return index < fabric->member_ports.count ? fabric->member_ports.items[index] : NULL;
}

bool cluster_has_port(const struct fabric *fabric, uint64_t port_guid)
{
    for (size_t i = 0; member_at(fabric, i); i++)
        if (member_at(fabric, i)->port_guid == port_guid ||
            (port_guid && member_at(fabric, i)->spare_guid == port_guid))
            return true;
    return false;
}

static const struct member_port *member_named(const struct fabric *fabric, const char *name)
{
    return sorted_find(&fabric->member_ports, name, strnlen(name, NODE_NAME_SIZE - 1) + 1);
}

uint64_t cluster_spare_of(const struct fabric *fabric, const char *name)
{
    const struct member_port *member = member_named(fabric, name);

    return member ? member->spare_guid : 0;
}

uint64_t cluster_port_of(const struct fabric *fabric, const char *name)
{
    const struct member_port *member = member_named(fabric, name);

    return member ? member->port_guid : 0;
}

const char *cluster_name_at(const struct fabric *fabric, size_t index)
{
    return member_at(fabric, index) ? member_at(fabric, index)->name : NULL;
}

static void put_node(struct fabric *fabric, const char *name, uint64_t port_guid,
                     uint64_t spare_guid, uint64_t handed_to)
{
    State__ClusterNode record = STATE__CLUSTER_NODE__INIT;
    uint8_t key[NODE_NAME_SIZE] = {0};

    memcpy(key, name, strnlen(name, sizeof(key) - 1));
    record.port_guid = port_guid;
    record.has_spare_guid = spare_guid != 0;
    record.spare_guid = spare_guid;
    record.has_handed_to = handed_to != 0;
    record.handed_to = handed_to;
    if (port_guid)
        fabric_put(fabric, &cluster_nodes_table, key, &record.base);
    else
        fabric_erase(fabric, &cluster_nodes_table, key);
}

void cluster_set_ports(struct fabric *fabric, const char *name, uint64_t port_guid,
                       uint64_t spare_guid)
{
    put_node(fabric, name, port_guid, spare_guid, 0);
}

static const struct member_port *giver(const struct fabric *fabric)
{
    for (size_t i = 0; member_at(fabric, i); i++)
        if (member_at(fabric, i)->handed_to)
            return member_at(fabric, i);
    return NULL;
}

uint64_t cluster_handed_to(const struct fabric *fabric)
{
    return giver(fabric) ? giver(fabric)->handed_to : 0;
}

void cluster_set_handed_to(struct fabric *fabric, const char *master, uint64_t port_guid)
{
    for (const struct member_port *member; (member = giver(fabric));)
        put_node(fabric, member->name, member->port_guid, member->spare_guid, 0);
    if (port_guid)
        put_node(fabric, master, cluster_port_of(fabric, master), cluster_spare_of(fabric, master),
                 port_guid);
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
    return fabric->doubt;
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
