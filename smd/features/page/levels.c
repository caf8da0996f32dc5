#include "smd/features/page/levels.h"

#include "base/compare.h"
#include "smd/control/render.h"
#include "smd/features/cabling/known.h"
#include "smd/route/levels.h"

/* In order of GUID. */
static struct route_graph list_switches(const struct fabric *fabric)
{
    const struct sorted *all = known_all(fabric);
    struct route_graph graph = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type == NODE_SWITCH)
            route_graph_add_switch(&graph, nodes[i]->guid, nodes[i]->port_count, 0);
    for (size_t i = 0; i < all->count; i++) {
        const struct known_switch *known = all->items[i];

        if (known_is_missing(fabric, known))
            route_graph_add_switch(&graph, known->guid, known->last_port, 0);
    }
    if (graph.switch_count)
        qsort(graph.switches, graph.switch_count, sizeof(*graph.switches), compare_uint64);
    return graph;
}

static void add_link(struct route_graph *graph, uint32_t index, uint8_t port, struct cable_end far)
{
    const struct route_switch *peer =
        bsearch(&far.guid, graph->switches, graph->switch_count, sizeof(*peer), compare_uint64);

    if (peer && far.port && far.port <= peer->port_count)
        route_graph_connect(graph, index, port, (uint32_t)(peer - graph->switches), far.port, 0,
                            false);
}

/* A port with no remembered link counts as it is cabled. Returns how many hosts the switch has. */
static uint32_t add_links(struct route_graph *graph, const struct fabric *fabric, uint32_t index)
{
    const struct route_switch *own = &graph->switches[index];
    const struct node *node = topology_node(fabric->topology, own->guid);
    const struct known_switch *known = known_switch(fabric, own->guid);
    uint32_t hosts = 0;

    for (unsigned port = 1; port <= own->port_count; port++) {
        const struct port *peer = node ? node->ports[port].peer : NULL;

        if (known && port <= known->last_port && known->ports[port].peer.guid)
            add_link(graph, index, (uint8_t)port, known->ports[port].peer);
        else if (peer && peer->node->type == NODE_SWITCH)
            add_link(graph, index, (uint8_t)port,
                     (struct cable_end){peer->node->guid, peer->number});
        else
            hosts += peer && node_is_host(peer->node);
    }
    return hosts;
}

json_t *describe_levels(const struct fabric *fabric)
{
    struct route_graph graph = list_switches(fabric);
    uint32_t *hosts = xcalloc(graph.switch_count, sizeof(*hosts));
    json_t *result = json_object();

    for (uint32_t i = 0; i < graph.switch_count; i++)
        hosts[i] = add_links(&graph, fabric, i);

    struct levels levels = levels_find(&graph, hosts);
    for (size_t i = 0; i < graph.switch_count; i++) /* one that no leaf reaches goes among them */
        put_number(result, phrase_of(GUID_FORMAT, graph.switches[i].guid).text,
                   levels.level[i] == UINT16_MAX ? 0 : levels.level[i]);
    levels_free(&levels);
    route_graph_free(&graph);
    free(hosts);
    return result;
}
