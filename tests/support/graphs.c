#include "tests/support/graphs.h"

#include "smd/route/load.h"
#include "tests/model/build.h"

#define GUID_BASE 0x0002c90300000000

static void add_destination(struct test_graph *fabric, struct route_destination destination)
{
    unsigned size = 1U << destination.lmc;

    destination.lid = (fabric->last_lid + size) / size * size;
    if (!destination.guid)
        destination.guid = GUID_BASE + 0x100000 + destination.lid;
    fabric->last_lid = destination.lid + size - 1;
    route_graph_add_destination(&fabric->graph, destination);
}

static uint32_t add_switch(struct test_graph *fabric, uint64_t guid, uint8_t ports)
{
    uint32_t at = route_graph_add_switch(&fabric->graph, guid, ports, ROUTE_LID_LIMIT);

    add_destination(fabric, (struct route_destination){.guid = guid, .at = at});
    return at;
}

uint32_t graph_add_switch(struct test_graph *fabric, uint8_t ports)
{
    return add_switch(fabric, GUID_BASE + fabric->graph.switch_count, ports);
}

/* A port that has ever been used keeps a speed. */
static uint8_t take_port(struct test_graph *fabric, uint32_t at)
{
    struct route_switch *entry = &fabric->graph.switches[at];
    unsigned port = 1;

    while (port <= entry->port_count && entry->links[port].mbps)
        port++;
    assert(port <= entry->port_count);
    entry->links[port].mbps = GRAPH_MBPS;
    return port;
}

uint8_t graph_join(struct test_graph *fabric, uint32_t a, uint32_t b)
{
    uint8_t port = take_port(fabric, a);

    route_graph_connect(&fabric->graph, a, port, b, take_port(fabric, b), GRAPH_MBPS, false);
    return port;
}

void graph_add_hosts(struct test_graph *fabric, uint32_t at, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        add_destination(
            fabric, (struct route_destination){
                        .lmc = fabric->lmc, .at = at, .port = take_port(fabric, at), .host = true});
}

static uint32_t add_switches(struct test_graph *fabric, unsigned count, uint8_t ports)
{
    uint32_t first = fabric->graph.switch_count;

    for (unsigned i = 0; i < count; i++)
        graph_add_switch(fabric, ports);
    return first;
}

static void join_all(struct test_graph *fabric, uint32_t lower, unsigned lower_count,
                     uint32_t upper, unsigned upper_count, unsigned cables)
{
    for (unsigned i = 0; i < lower_count * upper_count * cables; i++)
        graph_join(fabric, lower + i / cables / upper_count, upper + i / cables % upper_count);
}

static void populate(struct test_graph *fabric, unsigned switches, unsigned hosts)
{
    for (uint32_t at = 0; at < switches; at++)
        graph_add_hosts(fabric, at, hosts);
}

void graph_two_levels(struct test_graph *fabric, unsigned leaves, unsigned spines, unsigned cables,
                      unsigned hosts_per_leaf)
{
    add_switches(fabric, leaves + spines, 80);
    join_all(fabric, 0, leaves, leaves, spines, cables);
    populate(fabric, leaves, hosts_per_leaf);
}

void graph_three_levels(struct test_graph *fabric, unsigned radix, unsigned pods)
{
    unsigned half = radix / 2, cables = pods <= half && half % 2 == 0 ? 2 : 1;
    uint32_t leaves = add_switches(fabric, pods * half, radix + 2);
    uint32_t spines = add_switches(fabric, pods * half, radix + 2);
    uint32_t cores = add_switches(fabric, half * half / cables, radix + 2);

    for (unsigned pod = 0; pod < pods; pod++)
        join_all(fabric, leaves + pod * half, half, spines + pod * half, half, 1);
    for (unsigned pod = 0; pod < pods; pod++)
        for (unsigned i = 0; i < half; i++)
            join_all(fabric, spines + pod * half + i, 1, cores + i * (half / cables), half / cables,
                     cables);
    populate(fabric, pods * half, half);
}

void graph_tree(struct test_graph *fabric, const struct tree_level *levels)
{
    unsigned leaves = 1, width = 1; /* a level has `width` switches in each of its groups */

    for (const struct tree_level *level = levels; level->parents; level++)
        leaves *= level[1].children;

    uint32_t lower = add_switches(fabric, leaves, 80);
    for (unsigned groups = leaves, i = 0; levels[i].parents; width *= levels[i++].parents) {
        unsigned children = levels[i + 1].children, parents = levels[i].parents;
        uint32_t upper = add_switches(fabric, groups / children * width * parents, 80);

        for (unsigned k = 0; k < groups * width; k++)
            join_all(fabric, lower + k, 1,
                     upper + (k / width / children * width + k % width) * parents, parents,
                     levels[i].cables);
        lower = upper;
        groups /= children;
    }
    populate(fabric, leaves, levels->children);
}

void graph_open_core(struct test_graph *fabric, unsigned pods, unsigned width, unsigned cores,
                     unsigned cables)
{
    uint32_t leaves = add_switches(fabric, pods * width, 80);
    uint32_t spines = add_switches(fabric, pods * width, 80);

    for (unsigned pod = 0; pod < pods; pod++)
        join_all(fabric, leaves + pod * width, width, spines + pod * width, width, 1);
    join_all(fabric, spines, pods * width, add_switches(fabric, cores, 80), cores, cables);
    populate(fabric, pods * width, width);
}

void graph_directors(struct test_graph *fabric, unsigned edges, unsigned chassis)
{
    unsigned boards = (edges + 1) / 2;

    add_switches(fabric, edges, 36);
    for (unsigned i = 0; i < chassis; i++) {
        uint32_t line = add_switches(fabric, boards, 36);
        join_all(fabric, line, boards, add_switches(fabric, 2, 36), 2, 2);
        for (unsigned edge = 0; edge < edges; edge++)
            join_all(fabric, edge, 1, line + (edge + i) % edges / 2, 1, 2);
    }
    populate(fabric, edges, 2 * chassis);
}

void graph_torus(struct test_graph *fabric, unsigned x, unsigned y, unsigned z, unsigned hosts)
{
    const unsigned sizes[] = {x, y, z}, steps[] = {1, x, x * y};

    add_switches(fabric, x * y * z, 36);
    for (uint32_t at = 0; at < x * y * z; at++) {
        for (unsigned d = 0; d < 3; d++) {
            unsigned place = at / steps[d] % sizes[d];
            if (sizes[d] > 1)
                graph_join(fabric, at, at + ((place + 1) % sizes[d] - place) * steps[d]);
        }
    }
    populate(fabric, x * y * z, hosts);
}

void graph_dragonfly(struct test_graph *fabric, unsigned group, unsigned hosts)
{
    unsigned count = group * (group + 1);

    add_switches(fabric, count, 36);
    for (uint32_t a = 0; a < count; a++)
        for (uint32_t b = a + 1; b < count; b++)
            if (a / group == b / group || (a % group + 1 == b / group && b % group == a / group))
                graph_join(fabric, a, b);
    populate(fabric, count, hosts);
}

void graph_random(struct test_graph *fabric, unsigned switches, unsigned extra_cables)
{
    add_switches(fabric, switches, 80);
    for (uint32_t at = 1; at < switches; at++)
        graph_join(fabric, at, random_next(&fabric->random) % at);
    for (unsigned i = 0; i < extra_cables; i++) {
        uint32_t at = random_next(&fabric->random) % switches;
        graph_join(fabric, at, random_next(&fabric->random) % switches);
    }
    for (uint32_t at = 0; at < switches; at++)
        graph_add_hosts(fabric, at, random_next(&fabric->random) % 4);
}

static void copy_port(struct test_graph *fabric, const struct model_port *port,
                      const uint32_t *index)
{
    const struct model_node *peer = port->peer->node;
    uint32_t at = index[port->node->index];

    if (peer->type == NODE_SWITCH)
        route_graph_connect(&fabric->graph, at, port->number, index[peer->index],
                            port->peer->number, link_mode_mbps(model_link_mode(port)), false);
    else
        add_destination(fabric, (struct route_destination){
                                    .guid = port->peer->guid,
                                    .at = at,
                                    .port = port->number,
                                    .host = !strstr(peer->description, "Aggregation Node")});
}

bool graph_load(struct test_graph *fabric, const char *path, struct error *error)
{
    struct model *model = model_new(1);
    bool loaded = model_load(model, path, error);
    size_t count = loaded ? model->node_count : 0;
    uint32_t *index = xcalloc(count, sizeof *index);

    for (size_t i = 0; i < count; i++)
        if (model->nodes[i]->type == NODE_SWITCH)
            index[i] = add_switch(fabric, model->nodes[i]->guid, model->nodes[i]->port_count);
    for (size_t i = 0; i < count; i++) {
        const struct model_node *node = model->nodes[i];
        for (unsigned port = 1; node->type == NODE_SWITCH && port <= node->port_count; port++)
            if (node->ports[port].peer)
                copy_port(fabric, &node->ports[port], index);
    }
    free(index);
    model_free(model);
    return loaded;
}

struct cable graph_cut(struct test_graph *fabric, uint32_t at, uint8_t port)
{
    struct route_link *link = &fabric->graph.switches[at].links[port];
    struct cable cable = {at, port, *link};

    fabric->graph.switches[link->peer].links[link->peer_port].peer = ROUTE_NO_SWITCH;
    link->peer = ROUTE_NO_SWITCH;
    return cable;
}

struct cable graph_cut_any(struct test_graph *fabric)
{
    for (;;) {
        uint32_t at = random_next(&fabric->random) % fabric->graph.switch_count;
        uint8_t port = 1 + random_next(&fabric->random) % fabric->graph.switches[at].port_count;
        if (fabric->graph.switches[at].links[port].peer != ROUTE_NO_SWITCH)
            return graph_cut(fabric, at, port);
    }
}

void graph_mend(struct test_graph *fabric, struct cable cable)
{
    route_graph_connect(&fabric->graph, cable.at, cable.port, cable.link.peer, cable.link.peer_port,
                        cable.link.mbps, false);
}

struct route_result graph_reroute(struct test_graph *fabric, const struct route_result *last,
                                  struct route_options options)
{
    struct route_result result;

    for (size_t at = 0; at < fabric->graph.switch_count; at++) {
        bool known = last && at < last->tables.switch_count;
        fabric->graph.switches[at].previous = known ? route_table(&last->tables, at) : NULL;
        fabric->graph.switches[at].previous_size = known ? last->tables.lid_count : 0;
    }
    if (last) {
        options.memory = (struct bytes){last->memory, last->memory_size};
        options.inherited = last->inherited;
    }
    route_compute(&fabric->graph, &options, &result);
    return result;
}

struct route_quality graph_measure(const struct route_graph *graph,
                                   const struct route_tables *tables, unsigned threads)
{
    struct route_quality quality = {0};
    struct net net;

    net_build(&net, graph, EVERY_LINK, threads);
    uint64_t *load = load_count(&net, tables);
    for (uint32_t c = 0; c < net.channel_count; c++)
        quality.busiest_pairs = MAX(quality.busiest_pairs, load[c]);
    quality.weighted_pairs = (uint64_t)load_peak(&net, load);
    net_free(&net);
    return quality;
}
