/*
 * The order in which new ports get their LIDs: leaf by leaf, as seen from the top of the tree. It
 * is the same whichever node is master, and routing counts hosts that way too. A leaf's LIDs then
 * share blocks of the forwarding tables, so that a failure rewrites few.
 */
#include "base/compare.h"
#include "smd/program/internal.h"
#include "smd/route/levels.h"
#include "smd/topology/hosts.h"

struct search {
    struct device_list switches;
    uint32_t seats;
};

static void visit(struct search *search, struct device *device)
{
    if (device->seat)
        return;
    device->seat = ++search->seats;
    if (is_switch(device->end))
        device_list_add(&search->switches, device);
}

static void start(struct search *search, const struct sweep *sweep)
{
    search->switches.count = search->seats = 0;
    for (size_t i = 0; i < sweep->all.count; i++)
        sweep->all.items[i]->seat = 0;
}

/* Breadth first, in order of port. */
static void spread(struct search *search)
{
    for (size_t i = 0; i < search->switches.count; i++) {
        const struct device *from = search->switches.items[i];

        FOR_EACH_PORT (port, from)
            if (port->peer)
                visit(search, device_of(port->peer));
    }
}

/* Adds the switches in `search` to the graph, and counts their hosts. */
static void build_graph(const struct search *search, struct route_graph *graph, uint32_t *hosts)
{
    for (uint32_t i = 0; i < search->switches.count; i++) {
        const struct node *node = search->switches.items[i]->end->node;

        route_graph_add_switch(graph, node->guid, node->port_count, 0);
    }
    for (uint32_t i = 0; i < search->switches.count; i++) {
        FOR_EACH_PORT (port, search->switches.items[i]) {
            const struct port *peer = port->peer;

            if (peer && is_switch(peer))
                route_graph_connect(graph, i, port->number, device_of(peer)->seat - 1, peer->number,
                                    0, false);
            hosts[i] += peer && node_is_host(peer->node);
        }
    }
}

/* A switch of the highest level, or NULL. */
static struct device *find_top(struct search *search, const struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->view, &count);

    start(search, sweep);
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type == NODE_SWITCH)
            visit(search, device_of(nodes[i]->ports));
    if (search->switches.count == 0)
        return NULL;

    struct route_graph graph = {0};
    uint32_t *hosts = xcalloc(search->switches.count, sizeof(*hosts));
    build_graph(search, &graph, hosts);

    struct levels levels = levels_find(&graph, hosts);
    struct device *top = search->switches.items[levels.rising[graph.switch_count - 1]];
    levels_free(&levels);
    route_graph_free(&graph);
    free(hosts);
    return top;
}

static int by_seat(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;

    return a->seat != b->seat ? COMPARE(a->seat, b->seat) : COMPARE(a->end->guid, b->end->guid);
}

void seating_arrange(struct sweep *sweep)
{
    struct device_list *list = &sweep->round.devices;
    struct search search = {0};
    size_t newcomers = 0;

    for (size_t i = 0; i < list->count; i++)
        newcomers += device_is_known(list->items[i]) &&
                     !lids_of(sweep->fabric, list->items[i]->end->guid).lid;

    struct device *top = newcomers > 1 ? find_top(&search, sweep) : NULL;
    if (top) {
        start(&search, sweep);
        visit(&search, top);
        spread(&search);
        qsort(list->items, list->count, sizeof(*list->items), by_seat);
    }
    free(search.switches.items);
}
