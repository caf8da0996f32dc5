#include "smd/control/last_seen.h"

/* More than a subnet has LIDs. Past it, the port seen longest ago is forgotten. */
#define SEEN_PORTS_MAX 65536

struct last_seen_port *last_seen_of(const struct last_seen *last_seen, uint64_t port_guid)
{
    struct last_seen_port *entry;

    HASH_FIND(hh, last_seen->ports, &port_guid, sizeof(port_guid), entry);
    return entry;
}

static void note_port(struct last_seen *last_seen, const struct port *port)
{
    struct last_seen_port *entry = last_seen_of(last_seen, port->guid);

    if (!entry && HASH_COUNT(last_seen->ports) == SEEN_PORTS_MAX)
        entry = last_seen->ports;
    if (entry)
        HASH_DEL(last_seen->ports, entry);
    else
        entry = xcalloc(1, sizeof(*entry));
    *entry = (struct last_seen_port){
        .port_guid = port->guid,
        .node_guid = port->node->guid,
        .number = port->number,
        .peer_guid = port->peer_guid,
        .peer_number = port->peer_number,
    };
    memcpy(entry->description, port->node->description, NODE_DESCRIPTION_SIZE);
    HASH_ADD(hh, last_seen->ports, port_guid, sizeof(port->guid), entry);
}

void last_seen_recall(struct last_seen *last_seen, const struct last_seen_port *port)
{
    if (last_seen_of(last_seen, port->port_guid) || HASH_COUNT(last_seen->ports) == SEEN_PORTS_MAX)
        return;

    struct last_seen_port *entry = xmemdup(port, sizeof(*port));
    HASH_ADD(hh, last_seen->ports, port_guid, sizeof(entry->port_guid), entry);
}

static void note_node(struct last_seen *last_seen, const struct node *node)
{
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        if (port_is_end(port) && (port->peer_guid || !port->number))
            note_port(last_seen, port);
}

static void on_change(void *context, uint8_t table, const uint8_t *key, bool erased)
{
    struct last_seen *last_seen = context;

    if (table == TABLE_NODES && !erased)
        note_node(last_seen,
                  topology_node(last_seen->fabric->topology, ib_get(key, IB_FIELD(0, 64))));
}

struct last_seen *last_seen_new(struct fabric *fabric)
{
    struct last_seen *last_seen = xcalloc(1, sizeof(*last_seen));
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    last_seen->fabric = fabric;
    last_seen->watcher = (struct fabric_watcher){.context = last_seen, .changed = on_change};
    fabric_watch(fabric, &last_seen->watcher);
    for (size_t i = 0; i < count; i++)
        note_node(last_seen, nodes[i]);
    return last_seen;
}

void last_seen_free(struct last_seen *last_seen)
{
    struct last_seen_port *entry = last_seen->ports;

    fabric_unwatch(last_seen->fabric, &last_seen->watcher);
    HASH_CLEAR(hh, last_seen->ports);
    while (entry) {
        struct last_seen_port *next = entry->hh.next;

        free(entry);
        entry = next;
    }
    free(last_seen);
}

struct name seen_port_name(const struct fabric *fabric, const struct last_seen_port *seen)
{
    struct node node = {.guid = seen->node_guid};

    memcpy(node.description, seen->description, NODE_DESCRIPTION_SIZE);
    return node_name(fabric->policy, &node);
}

const struct port *seen_port_peer(const struct fabric *fabric, const struct last_seen_port *seen)
{
    const struct node *node = topology_node(fabric->topology, seen->peer_guid);

    if (!node || seen->peer_number > node->port_count)
        return NULL;
    return &node->ports[seen->peer_number];
}
