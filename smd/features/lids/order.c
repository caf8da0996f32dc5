#include "smd/features/lids/order.h"

#include "base/compare.h"
#include "smd/features/lids/lids.h"
#include "smd/route/levels.h"
#include "smd/topology/hosts.h"

struct search {
    struct device_list switches;
    uint32_t visited;
};

const struct discovery_hooks lids_discovery = {.device_size = sizeof(uint32_t)};

/* The device's place in the latest search, from 1; 0 if that has not come to it. */
static uint32_t *rank_of(const struct device *device)
{
    return device_part(device, FEATURE_LIDS);
}

static void visit(struct search *search, struct device *device)
{
    if (*rank_of(device))
        return;
    *rank_of(device) = ++search->visited;
    if (is_switch(device->end))
        device_list_add(&search->switches, device);
}

static void start(struct search *search, const struct view *view)
{
    search->switches.count = search->visited = 0;
    FOR_EACH_LISTED (device, &view->all)
        *rank_of(device) = 0;
}

/* A switch of the highest level, or NULL. */
static struct device *find_top(struct search *search, const struct view *view)
{
    size_t count;
    struct node *const *nodes = topology_nodes(view->topology, &count);

    start(search, view);
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type == NODE_SWITCH)
            visit(search, device_of(nodes[i]->ports));
    if (search->switches.count == 0)
        return NULL;

    struct route_graph graph = {0};
    uint32_t *hosts = xcalloc(search->switches.count, sizeof(*hosts));
    FOR_EACH_LISTED (each, &search->switches)
        route_graph_add_switch(&graph, each->end->node->guid, each->end->node->port_count, 0);
    for (uint32_t i = 0; i < search->switches.count; i++)
        FOR_EACH_PORT (port, search->switches.items[i]) {
            if (port->peer && is_switch(port->peer))
                route_graph_connect(&graph, i, port->number, *rank_of(device_of(port->peer)) - 1,
                                    port->peer->number, 0, false);
            hosts[i] += port->peer && node_is_host(port->peer->node);
        }

    struct levels levels = levels_find(&graph, hosts);
    struct device *top = search->switches.items[levels.rising[graph.switch_count - 1]];
    levels_free(&levels);
    route_graph_free(&graph);
    free(hosts);
    return top;
}

static int by_rank(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;

    return *rank_of(a) != *rank_of(b) ? COMPARE(*rank_of(a), *rank_of(b))
                                      : COMPARE(a->end->guid, b->end->guid);
}

void lids_order_devices(struct sweep *sweep)
{
    struct view *view = sweep->view;
    struct device_list *list = &view->enrolled;
    struct search search = {0};
    size_t newcomers = 0;

    FOR_EACH_LISTED (device, list)
        newcomers += device_is_known(device) && !lids_of(view->fabric, device->end->guid).lid;

    struct device *top = newcomers > 1 ? find_top(&search, view) : NULL;
    if (top) {
        start(&search, view);
        visit(&search, top);
        /* Breadth first, in order of port. */
        FOR_EACH_LISTED (from, &search.switches)
            FOR_EACH_PORT (port, from)
                if (port->peer)
                    visit(&search, device_of(port->peer));
        qsort(list->items, list->count, sizeof(*list->items), by_rank);
    }
    free(search.switches.items);
}
