#include "smd/features/migration/path_sample.h"

#include "smd/features/forwarding/lfts.h"

#define PATHS_PER_MIX 8 /* of kinds of link */
#define TRIES_PER_PORT 4

struct choosing {
    struct path_sample *sample;
    const struct fabric *fabric;
    const struct port *asker;
    struct pkeys pkeys;
    const struct port **ports; /* those that the asker may hear of */
    size_t port_count, port_capacity;
    uint64_t covered;
};

/* Kinds past the limit count as the last. */
static unsigned kind_of(struct path_sample *sample, const struct port *port)
{
    struct speed_source source = port_speed_source(port);
    struct link_kind new = {
        .mode = link_mode_active(&source),
        .mtu = (uint8_t)MIN(ib_get(port->info, PI_MTU_CAP), ib_get(port->peer->info, PI_MTU_CAP)),
        .between_switches =
            port->node->type == NODE_SWITCH && port->peer->node->type == NODE_SWITCH,
    };

    for (unsigned i = 0; i < sample->kind_count; i++) {
        const struct link_kind *kind = &sample->kinds[i];

        if (kind->mode.speed == new.mode.speed && kind->mode.lanes == new.mode.lanes &&
            kind->mtu == new.mtu && kind->between_switches == new.between_switches)
            return i;
    }
    if (sample->kind_count < LINK_KINDS_MAX)
        sample->kinds[sample->kind_count++] = new;
    return (unsigned)sample->kind_count - 1;
}

/* The same end of a link, from whichever it is seen. */
static const struct port *first_end(const struct port *port)
{
    const struct node *node = port->node, *other = port->peer->node;

    return node->guid < other->guid || (node == other && port < port->peer) ? port : port->peer;
}

static uint64_t kinds_crossed(const struct choosing *choosing, const struct port *from,
                              const struct port *to)
{
    const struct port *exit = from;
    uint64_t kinds = 0;

    for (unsigned hops = 0; hops <= SMP_HOPS_MAX && port_end(exit) != to; hops++) {
        const struct node *node = exit->node;

        if (node->type == NODE_SWITCH) {
            uint8_t number = lft_port(forwarding_table(choosing->fabric, node->guid), port_lid(to));

            exit = number <= node->port_count ? &node->ports[number] : NULL;
        }
        if (!exit || !exit->peer)
            return 0;
        kinds |= UINT64_C(1) << kind_of(choosing->sample, first_end(exit));
        exit = exit->peer;
    }
    return kinds;
}

static struct pkeys held_by(const struct choosing *choosing, const struct port *port,
                            struct pkey_set *room)
{
    return port == choosing->asker ? choosing->pkeys : pkeys_of(choosing->fabric, port, room);
}

/* A P_Key with which the two can talk, or 0. */
static uint16_t shared_pkey(const struct choosing *choosing, const struct port *a,
                            const struct port *b)
{
    struct pkey_set a_room, b_room;

    return pkeys_common(held_by(choosing, a, &a_room), held_by(choosing, b, &b_room));
}

static bool is_visible(const struct choosing *choosing, const struct port *port)
{
    return port == choosing->asker || shared_pkey(choosing, choosing->asker, port);
}

/* The last places are kept for paths that cross something new. */
static void consider(struct choosing *choosing, const struct port *from, const struct port *to)
{
    struct path_sample *sample = choosing->sample;
    uint64_t kinds = kinds_crossed(choosing, from, to);
    uint16_t pkey = shared_pkey(choosing, from, to);
    size_t alike = 0;

    if (!kinds || !pkey || !is_visible(choosing, from) || !is_visible(choosing, to))
        return;
    for (size_t i = 0; i < sample->path_count; i++) {
        if (sample->paths[i].from == from && sample->paths[i].to == to)
            return;
        alike += sample->paths[i].kinds == kinds;
    }
    if (kinds & ~choosing->covered ||
        (alike < PATHS_PER_MIX && sample->path_count < PATH_SAMPLE_MAX - LINK_KINDS_MAX)) {
        sample->paths[sample->path_count++] = (struct sampled_path){from, to, pkey, kinds};
        choosing->covered |= kinds;
    }
}

static bool is_routed(const struct fabric *fabric, const struct port *port)
{
    const struct lft *table = forwarding_table(fabric, port->node->guid);

    return port->node->type != NODE_SWITCH ||
           (table->lid_count && memchr(table->ports, port->number, table->lid_count));
}

static void list_port(struct choosing *choosing, const struct port *port)
{
    if (port->peer) {
        struct link_kind *kind =
            &choosing->sample->kinds[kind_of(choosing->sample, first_end(port))];

        kind->links += first_end(port) == port;
        kind->routed = kind->routed || is_routed(choosing->fabric, port);
    }
    if (!port->known || !port->in_service || port->node->type == NODE_SWITCH ||
        !is_visible(choosing, port))
        return;
    choosing->ports = grow(choosing->ports, &choosing->port_capacity, choosing->port_count + 1,
                           sizeof(*choosing->ports));
    choosing->ports[choosing->port_count++] = port;
}

/* For a kind of link that no pair of hosts has crossed: the path between its own two ends. */
static void cover_link(struct choosing *choosing, const struct port *port)
{
    if (port->peer && !(choosing->covered >> kind_of(choosing->sample, first_end(port)) & 1))
        consider(choosing, port_end(port), port_end(port->peer));
}

static void for_each_port(struct choosing *choosing,
                          void (*visit)(struct choosing *choosing, const struct port *port))
{
    size_t count;
    struct node *const *nodes = topology_nodes(choosing->fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        for (unsigned number = 1; number <= nodes[i]->port_count; number++)
            visit(choosing, &nodes[i]->ports[number]);
}

void path_sample_choose(struct path_sample *sample, const struct fabric *fabric,
                        const struct port *asker, struct pkeys pkeys)
{
    struct choosing choosing = {.sample = sample, .fabric = fabric, .asker = asker, .pkeys = pkeys};
    uint64_t random = 0;

    sample->kind_count = sample->path_count = 0;
    for_each_port(&choosing, list_port);
    for (size_t i = 0; i < choosing.port_count * TRIES_PER_PORT; i++)
        consider(&choosing, choosing.ports[random_next(&random) % choosing.port_count],
                 choosing.ports[i % choosing.port_count]);
    for (size_t i = 0; i < choosing.port_count; i++)
        consider(&choosing, asker, choosing.ports[i]);
    for_each_port(&choosing, cover_link);
    free(choosing.ports);
}
