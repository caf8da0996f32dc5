/* A node as a record, and back. */
#include "proto/topology.pb-c.h"
#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

static ProtobufCBinaryData borrow(const void *data, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)data};
}

static void encode_port(const struct port *port, State__Port *record)
{
    state__port__init(record);
    record->number = port->number;
    record->has_guid = port_is_end(port);
    record->guid = record->has_guid ? port->guid : 0;
    record->has_info = port->known;
    record->info = borrow(port->info, PORT_INFO_SIZE);
    record->has_vendor_speed = port->vendor_speed != 0;
    record->vendor_speed = port->vendor_speed;
    record->has_peer_guid = record->has_peer_number = port->peer_guid != 0;
    record->peer_guid = port->peer_guid;
    record->peer_number = port->peer_number;
    record->has_in_service = record->in_service = port->in_service;
    record->has_owes_reregistration = record->owes_reregistration = port->owes_reregistration;
    record->has_conceded = port->conceded != 0;
    record->conceded = port->conceded;
    record->has_hazards = port->hazards != 0;
    record->hazards = port->hazards;
    record->refused = port->refused & REFUSALS_STORED;
    record->has_refused = record->refused != 0;
    record->has_qos = port->qos != NULL;
    record->qos = borrow(port->qos, sizeof(*port->qos));
    record->n_guids = port->guid_count;
    record->guids = port->guids;

    record->has_pkey_count = port->pkey_count != 0;
    record->n_pkeys = record->pkey_count = port->pkey_count;
    while (record->n_pkeys > 0 && port->pkeys[record->n_pkeys - 1] == 0)
        record->n_pkeys--;
    if (record->n_pkeys > 0)
        record->pkeys = xcalloc(record->n_pkeys, sizeof(*record->pkeys));
    for (size_t i = 0; i < record->n_pkeys; i++)
        record->pkeys[i] = port->pkeys[i];
}

static bool port_is_sound(const State__Port *port, uint64_t node_guid)
{
    if (port->peer_guid && (port->number == 0 || port->peer_number == 0 ||
                            (port->peer_guid == node_guid && port->peer_number == port->number)))
        return false;
    return (!port->has_info || port->info.len == PORT_INFO_SIZE) &&
           (!port->has_qos || port->qos.len == sizeof(struct port_qos)) &&
           port->peer_number <= UINT8_MAX && port->pkey_count <= PORT_PKEYS_MAX &&
           port->n_pkeys <= port->pkey_count && port->n_guids <= PORT_GUIDS_MAX &&
           port->n_guids % GUIDS_PER_BLOCK == 0;
}

static bool is_sound(const State__Node *record, uint64_t guid)
{
    if (guid == 0 || record->info.len != NODE_INFO_SIZE ||
        ib_get(record->info.data, NI_GUID) != guid ||
        record->description.len > NODE_DESCRIPTION_SIZE ||
        (record->has_switch_info && record->switch_info.len != SWITCH_INFO_SIZE))
        return false;

    uint64_t type = ib_get(record->info.data, NI_TYPE);
    uint32_t lowest = type != NODE_SWITCH;
    for (size_t i = 0; i < record->n_ports; i++) {
        const State__Port *port = record->ports[i];

        if (port->number < lowest || port->number > ib_get(record->info.data, NI_PORT_COUNT) ||
            !port_is_sound(port, guid))
            return false;
        lowest = port->number + 1;
    }
    return type >= NODE_ADAPTER && type <= NODE_ROUTER;
}

static void decode_port(struct topology *topology, struct port *port, const State__Port *record)
{
    if (port_is_end(port))
        topology_set_guid(topology, port, record->guid);
    topology_set_info(topology, port, record->has_info ? record->info.data : NULL);
    topology_set_vendor_speed(topology, port, (uint8_t)record->vendor_speed);
    topology_set_peer(topology, port, record->peer_guid, (uint8_t)record->peer_number);
    port->in_service = record->in_service;
    port->owes_reregistration = record->owes_reregistration;
    port->conceded = record->conceded;
    port->hazards = record->hazards;
    port->refused = record->refused & REFUSALS_STORED;

    port_forget_tables(port);
    port->pkey_count = (uint16_t)record->pkey_count;
    if (port->pkey_count > 0)
        port->pkeys = xcalloc(port->pkey_count, sizeof(*port->pkeys));
    for (size_t i = 0; i < record->n_pkeys && i < port->pkey_count; i++)
        port->pkeys[i] = (uint16_t)record->pkeys[i];
    port->guid_count = (uint16_t)record->n_guids;
    if (port->guid_count > 0)
        port->guids = xmemdup(record->guids, record->n_guids * sizeof(*port->guids));
    if (record->has_qos)
        port->qos = xmemdup(record->qos.data, sizeof(*port->qos));
}

/* Updates in place, so that pointers outlive a change of attributes. */
static void decode(struct topology *topology, uint64_t guid, const State__Node *record)
{
    static const State__Port absent = STATE__PORT__INIT;
    enum node_type type = (enum node_type)ib_get(record->info.data, NI_TYPE);
    uint8_t port_count = (uint8_t)ib_get(record->info.data, NI_PORT_COUNT);
    struct node *node = topology_node(topology, guid);

    if (node && (node->type != type || node->port_count != port_count)) {
        topology_remove(topology, node);
        node = NULL;
    }
    if (!node)
        node = topology_add(topology, guid, type, port_count);

    memcpy(node->info, record->info.data, NODE_INFO_SIZE);
    memset(node->description, 0, NODE_DESCRIPTION_SIZE);
    if (record->description.len > 0)
        memcpy(node->description, record->description.data, record->description.len);
    memset(node->switch_info, 0, SWITCH_INFO_SIZE);
    if (record->has_switch_info)
        memcpy(node->switch_info, record->switch_info.data, SWITCH_INFO_SIZE);
    node->unsettled = record->unsettled;
    node->conceded = record->conceded;

    size_t next = 0;
    for (unsigned i = 0; i <= port_count; i++) {
        bool present = next < record->n_ports && record->ports[next]->number == i;

        decode_port(topology, &node->ports[i], present ? record->ports[next++] : &absent);
    }
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    uint64_t guid = ib_get(key, KEY_GUID);
    struct node *node = topology_node(fabric->topology, guid);

    if (value && !is_sound((const State__Node *)value, guid))
        return false;
    if (value)
        decode(fabric->topology, guid, (const State__Node *)value);
    else if (node)
        topology_remove(fabric->topology, node);
    return true;
}

static void open_topology(struct fabric *fabric)
{
    fabric->topology = topology_new();
}

static void close_topology(struct fabric *fabric)
{
    topology_free(fabric->topology);
}

const struct table topology_nodes_table = {
    .id = TABLE_NODES,
    .name = "nodes",
    .message = &state__node__descriptor,
    .key_size = KEY_GUID_SIZE,
    .open = open_topology,
    .close = close_topology,
    .apply = apply,
};

/* The record borrows from the node. */
void topology_publish(struct fabric *fabric, const struct node *node)
{
    State__Node record = STATE__NODE__INIT;
    State__Port *ports = xcalloc(node->port_count + 1U, sizeof(*ports));
    uint8_t key[KEY_GUID_SIZE] = {0};

    record.info = borrow(node->info, NODE_INFO_SIZE);
    record.description =
        borrow(node->description, strnlen((const char *)node->description, NODE_DESCRIPTION_SIZE));
    record.has_switch_info = node->type == NODE_SWITCH;
    record.switch_info = borrow(node->switch_info, SWITCH_INFO_SIZE);
    record.has_unsettled = record.unsettled = node->unsettled;
    record.has_conceded = node->conceded != 0;
    record.conceded = node->conceded;
    record.ports = xcalloc(node->port_count + 1U, sizeof(*record.ports));
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];

        if (port->known || port->peer_guid || (port->guid && port_is_end(port))) {
            encode_port(port, &ports[i]);
            record.ports[record.n_ports++] = &ports[i];
        }
    }

    ib_set(key, KEY_GUID, node->guid);
    fabric_put(fabric, &topology_nodes_table, key, &record.base);
    for (size_t i = 0; i < record.n_ports; i++)
        free(record.ports[i]->pkeys);
    free(record.ports);
    free(ports);
}

void topology_withdraw(struct fabric *fabric, uint64_t guid)
{
    uint8_t key[KEY_GUID_SIZE] = {0};

    ib_set(key, KEY_GUID, guid);
    fabric_erase(fabric, &topology_nodes_table, key);
}
