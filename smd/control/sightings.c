#include "smd/control/sightings.h"

#include <uthash.h>

/* More than a subnet has LIDs. Past it, the port seen longest ago is forgotten. */
#define SIGHTINGS_MAX 65536

struct entry {
    struct sighting sighting; /* first, so that it leads back to its entry */
    UT_hash_handle hh;
};

struct sightings {
    struct fabric *fabric;
    struct fabric_watcher watcher;
    struct entry *entries;
};

static struct entry *find(const struct sightings *sightings, uint64_t port_guid)
{
    struct entry *entry;

    HASH_FIND(hh, sightings->entries, &port_guid, sizeof(port_guid), entry);
    return entry;
}

static void note_port(struct sightings *sightings, const struct port *port)
{
    struct entry *entry = find(sightings, port->guid);

    if (!entry && HASH_COUNT(sightings->entries) == SIGHTINGS_MAX)
        entry = sightings->entries;
    if (entry)
        HASH_DEL(sightings->entries, entry);
    else
        entry = xcalloc(1, sizeof(*entry));
    entry->sighting = (struct sighting){
        .port_guid = port->guid,
        .node_guid = port->node->guid,
        .number = port->number,
        .peer_guid = port->peer_guid,
        .peer_number = port->peer_number,
    };
    memcpy(entry->sighting.description, port->node->description, NODE_DESCRIPTION_SIZE);
    HASH_ADD(hh, sightings->entries, sighting.port_guid, sizeof(port->guid), entry);
}

static void note_node(struct sightings *sightings, const struct node *node)
{
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        if (port_is_end(port) && (port->peer_guid || !port->number))
            note_port(sightings, port);
}

static void on_change(void *context, uint8_t table, const uint8_t *key, bool erased)
{
    struct sightings *sightings = context;

    if (table == TABLE_NODES && !erased)
        note_node(sightings,
                  topology_node(sightings->fabric->topology, ib_get(key, IB_FIELD(0, 64))));
}

struct sightings *sightings_new(struct fabric *fabric)
{
    struct sightings *sightings = xcalloc(1, sizeof(*sightings));
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    sightings->fabric = fabric;
    sightings->watcher = (struct fabric_watcher){.context = sightings, .changed = on_change};
    fabric_watch(fabric, &sightings->watcher);
    for (size_t i = 0; i < count; i++)
        note_node(sightings, nodes[i]);
    return sightings;
}

void sightings_free(struct sightings *sightings)
{
    struct entry *entry = sightings->entries;

    fabric_unwatch(sightings->fabric, &sightings->watcher);
    HASH_CLEAR(hh, sightings->entries);
    while (entry) {
        struct entry *next = entry->hh.next;

        free(entry);
        entry = next;
    }
    free(sightings);
}

const struct sighting *sightings_of(const struct sightings *sightings, uint64_t port_guid)
{
    return (const struct sighting *)find(sightings, port_guid);
}

const struct sighting *sightings_first(const struct sightings *sightings)
{
    return (const struct sighting *)sightings->entries;
}

const struct sighting *sightings_next(const struct sighting *sighting)
{
    return ((const struct entry *)sighting)->hh.next;
}

struct name sighting_name(const struct fabric *fabric, const struct sighting *sighting)
{
    struct node node = {.guid = sighting->node_guid};

    memcpy(node.description, sighting->description, NODE_DESCRIPTION_SIZE);
    return node_name(fabric->policy, &node);
}

const struct port *sighting_peer(const struct fabric *fabric, const struct sighting *sighting)
{
    const struct node *node = topology_node(fabric->topology, sighting->peer_guid);

    if (!node || sighting->peer_number > node->port_count)
        return NULL;
    return &node->ports[sighting->peer_number];
}
