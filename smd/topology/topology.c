#include "smd/topology/topology.h"

#include "base/guid_table.h"
#include "smd/config/hazards.h"

struct topology {
    struct guid_table nodes, ports;
    uint64_t version;

    /* The rest is worked out when it is first asked for, which readers may do too. */
    struct node **sorted;
    bool sorted_stale;

    struct port **by_lid;
    size_t lid_count, lid_capacity;
    bool lids_stale;
    bool lids_clash; /* some LID has two holders, so a removal may uncover one */
};

struct topology *topology_new(void)
{
    return xcalloc(1, sizeof(struct topology));
}

void topology_free(struct topology *topology)
{
    if (!topology)
        return;

    size_t count;
    struct node *const *nodes = topology_nodes(topology, &count);
    topology->lids_stale = true;
    for (size_t i = 0; i < count; i++)
        topology_remove(topology, nodes[i]);
    guid_table_clear(&topology->nodes);
    guid_table_clear(&topology->ports);
    free(topology->sorted);
    free(topology->by_lid);
    free(topology);
}

struct node *const *topology_nodes(const struct topology *topology, size_t *count)
{
    struct topology *derived = (struct topology *)topology;

    *count = topology->nodes.count;
    if (derived->sorted_stale && *count > 0) {
        free(derived->sorted);
        derived->sorted = (struct node **)guid_table_sorted(&topology->nodes);
        derived->sorted_stale = false;
    }
    return derived->sorted;
}

uint64_t topology_version(const struct topology *topology)
{
    return topology->version;
}

struct node *topology_node(const struct topology *topology, uint64_t guid)
{
    return guid_table_find(&topology->nodes, guid);
}

struct node *topology_node_from(const struct topology *topology, uint64_t guid)
{
    size_t count, low = 0;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (nodes[middle]->guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? nodes[low] : NULL;
}

struct port *topology_port_at(const struct topology *topology, uint64_t node_guid, unsigned number)
{
    struct node *node = topology_node(topology, node_guid);

    return node && number <= node->port_count ? &node->ports[number] : NULL;
}

struct port *topology_port(const struct topology *topology, uint64_t guid)
{
    return guid_table_find(&topology->ports, guid);
}

/* One past the port's last LID; 0 if it has none. */
static unsigned lids_end(const struct port *port)
{
    if (!port_is_end(port) || port_lid(port) == 0)
        return 0;
    return MIN(port_lid(port) + (1U << ib_get(port->info, PI_LMC)), LID_UNICAST_MAX + 1U);
}

/* Of two holders the lower GUID is found, whichever came first. */
static void index_lids(struct topology *topology, struct port *port)
{
    unsigned end = lids_end(port);

    if (end > topology->lid_count) {
        topology->by_lid =
            grow(topology->by_lid, &topology->lid_capacity, end, sizeof(*topology->by_lid));
        while (topology->lid_count < end)
            topology->by_lid[topology->lid_count++] = NULL;
    }
    for (unsigned lid = port_lid(port); lid < end; lid++) {
        const struct port *holder = topology->by_lid[lid];

        topology->lids_clash |= holder != NULL;
        if (!holder || port->guid < holder->guid)
            topology->by_lid[lid] = port;
    }
}

static void unindex_lids(struct topology *topology, const struct port *port)
{
    unsigned end = lids_end(port);

    topology->lids_stale |= topology->lids_clash && end > 0;
    for (unsigned lid = port_lid(port); lid < end && !topology->lids_stale; lid++)
        topology->by_lid[lid] = NULL;
}

struct port *topology_port_by_lid(const struct topology *topology, uint16_t lid)
{
    struct topology *derived = (struct topology *)topology;

    if (derived->lids_stale) {
        derived->lid_count = 0;
        derived->lids_stale = derived->lids_clash = false;
        for (size_t at = 0; at < topology->nodes.capacity; at++) {
            struct node *node = topology->nodes.slots[at].item;

            for (unsigned i = 0; node && i <= node->port_count; i++)
                index_lids(derived, &node->ports[i]);
        }
    }
    return lid < derived->lid_count ? derived->by_lid[lid] : NULL;
}

struct node *topology_add(struct topology *topology, uint64_t guid, enum node_type type,
                          uint8_t port_count)
{
    struct node *node = xcalloc(1, sizeof(*node));

    node->guid = guid;
    node->type = type;
    node->port_count = port_count;
    ib_set(node->info, NI_GUID, guid);
    ib_set(node->info, NI_TYPE, type);
    ib_set(node->info, NI_PORT_COUNT, port_count);
    node->ports = xcalloc(port_count + 1U, sizeof(*node->ports));
    for (unsigned i = 0; i <= port_count; i++) {
        node->ports[i].node = node;
        node->ports[i].number = (uint8_t)i;
    }
    guid_table_add(&topology->nodes, guid, node);
    topology->sorted_stale = true;
    topology->version++;
    return node;
}

void port_forget_tables(struct port *port)
{
    free(port->pkeys);
    free(port->guids);
    free(port->qos);
    port->pkeys = NULL;
    port->guids = NULL;
    port->qos = NULL;
    port->pkey_count = port->guid_count = 0;
}

void topology_remove(struct topology *topology, struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++) {
        struct port *port = &node->ports[i];

        topology_set_peer(topology, port, 0, 0);
        port_forget_tables(port);
        if (port_is_end(port)) {
            unindex_lids(topology, port);
            topology_set_guid(topology, port, 0);
        }
    }
    guid_table_remove(&topology->nodes, node->guid, node);
    topology->sorted_stale = true;
    topology->version++;
    free(node->ports);
    free(node);
}

void topology_set_guid(struct topology *topology, struct port *port, uint64_t guid)
{
    if (port->guid == guid)
        return;
    if (port->guid)
        guid_table_remove(&topology->ports, port->guid, port);
    if (guid)
        guid_table_add(&topology->ports, guid, port);
    port->guid = guid;
    for (unsigned i = 1; port->node->type == NODE_SWITCH && i <= port->node->port_count; i++)
        port->node->ports[i].guid = guid;
    topology->lids_stale |= topology->lids_clash;
    topology->version++;
}

static bool same_for_routes(const uint8_t *a, const uint8_t *b)
{
    return ib_get(a, PI_WIDTH_ACTIVE) == ib_get(b, PI_WIDTH_ACTIVE) &&
           ib_get(a, PI_SPEED_ACTIVE) == ib_get(b, PI_SPEED_ACTIVE) &&
           ib_get(a, PI_SPEED_EXT_ACTIVE) == ib_get(b, PI_SPEED_EXT_ACTIVE) &&
           ib_get(a, PI_SPEED_EXT2_ACTIVE) == ib_get(b, PI_SPEED_EXT2_ACTIVE) &&
           ib_get(a, PI_MTU_CAP) == ib_get(b, PI_MTU_CAP);
}

void topology_set_info(struct topology *topology, struct port *port, const uint8_t *info)
{
    static const uint8_t blank[PORT_INFO_SIZE];
    const uint8_t *next = info ? info : blank;
    bool renumbered = port_is_end(port) && (ib_get(next, PI_LID) != port_lid(port) ||
                                            ib_get(next, PI_LMC) != ib_get(port->info, PI_LMC));

    if (renumbered || port->known != (info != NULL) || !same_for_routes(port->info, next))
        topology->version++;
    if (renumbered)
        unindex_lids(topology, port);
    memmove(port->info, next, PORT_INFO_SIZE);
    port->known = info != NULL;
    if (renumbered && !topology->lids_stale)
        index_lids(topology, port);
}

void topology_set_vendor_speed(struct topology *topology, struct port *port, uint8_t speed)
{
    topology->version += port->vendor_speed != speed;
    port->vendor_speed = speed;
}

void topology_set_peer(struct topology *topology, struct port *port, uint64_t guid, uint8_t number)
{
    if (port->peer_guid == guid && port->peer_number == number)
        return;
    if (port->peer)
        port->peer->peer = NULL;
    port->peer = NULL;
    port->peer_guid = guid;
    port->peer_number = number;
    topology->version++;

    struct port *peer = guid ? topology_port_at(topology, guid, number) : NULL;
    if (peer && peer->peer_guid == port->node->guid && peer->peer_number == port->number) {
        port->peer = peer;
        peer->peer = port;
    }
}

void topology_link(struct topology *topology, struct port *a, struct port *b)
{
    topology_set_peer(topology, a, b->node->guid, b->number);
    topology_set_peer(topology, b, a->node->guid, a->number);
}

void topology_unlink(struct topology *topology, struct port *port)
{
    if (port->peer)
        topology_set_peer(topology, port->peer, 0, 0);
    topology_set_peer(topology, port, 0, 0);
}

static void *copy_or_null(const void *data, size_t size)
{
    return data ? xmemdup(data, size) : NULL;
}

static void copy_port(struct topology *topology, struct port *port, const struct port *from)
{
    struct node *node = port->node;

    *port = *from;
    port->node = node;
    port->peer = NULL;
    port->peer_guid = port->peer_number = 0;
    topology_set_peer(topology, port, from->peer_guid, from->peer_number);
    port->pkeys = copy_or_null(from->pkeys, from->pkey_count * sizeof(*from->pkeys));
    port->guids = copy_or_null(from->guids, from->guid_count * sizeof(*from->guids));
    port->qos = copy_or_null(from->qos, sizeof(*from->qos));
    if (port_is_end(port) && port->guid)
        guid_table_add(&topology->ports, port->guid, port);
}

struct node *topology_copy_node(struct topology *topology, const struct node *from)
{
    struct node *node = topology_add(topology, from->guid, from->type, from->port_count);
    struct port *ports = node->ports;

    *node = *from;
    node->ports = ports;
    node->seen = NULL;
    for (unsigned i = 0; i <= node->port_count; i++)
        copy_port(topology, &ports[i], &from->ports[i]);
    topology->lids_stale = true;
    return node;
}

struct speed_source port_speed_source(const struct port *port)
{
    uint32_t capabilities = port_capabilities(port);
    bool has_second_mask = capabilities & CAP_CAPABILITIES2;

    return (struct speed_source){
        .port_info = port->info,
        .capabilities = capabilities,
        .capabilities2 =
            has_second_mask ? (uint16_t)ib_get(port_end(port)->info, PI_CAPABILITIES2) : 0,
        .vendor_speed = port->vendor_speed,
    };
}

struct link_mode port_link_mode(const struct port *port)
{
    struct speed_source source = port_speed_source(port);

    return link_mode_active(&source);
}

uint8_t link_common_cap(const struct port *port, ib_field cap, unsigned highest)
{
    uint64_t value = MIN(ib_get(port->info, cap), highest);

    if (port->peer)
        value = MIN(value, ib_get(port->peer->info, cap));
    return (uint8_t)MAX(value, 1);
}

bool port_keeps_found_pkeys(const struct port *port)
{
    return port->pkey_count && port->hazards & (1U << HAZARD_PKEY_GAIN | 1U << HAZARD_PKEY_LOSS);
}

uint16_t port_default_pkey_index(const struct port *port)
{
    for (uint16_t i = 0; port && i < port->pkey_count; i++)
        if (port->pkeys[i] == (PKEY_FULL | PKEY_DEFAULT))
            return i;
    return 0;
}
