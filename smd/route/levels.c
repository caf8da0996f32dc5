#include "smd/route/levels.h"

#include "smd/route/net.h"

#define TRANSIT_SAMPLES 16

struct scratch {
    uint32_t *queue;
    uint16_t *distance;
    bool *leaf, *transit, *on_path;
};

static bool is_fuller_than_neighbours(const struct net *net, uint32_t node)
{
    FOR_EACH_CHANNEL (c, net, node)
        if (net->nodes[net->channels[c].to].hosts >= net->nodes[node].hosts)
            return false;
    return true;
}

/*
 * A spine with a few adapters: most of its neighbours, and not just one, have more hosts than any
 * switch that they are cabled to. A fabric with no shape seldom has such a switch.
 */
static bool is_outnumbered(const struct net *net, uint32_t node)
{
    uint32_t neighbours = 0, fuller = 0;

    FOR_EACH_CHANNEL (c, net, node) {
        if (!net_is_first_cable(net, c))
            continue;
        neighbours++;
        fuller += is_fuller_than_neighbours(net, net->channels[c].to);
    }
    return fuller > 1 && 2 * fuller > neighbours;
}

/* Leaves for certain: those with over a quarter as many hosts as a typical host's switch has. */
static void mark_crowded(const struct net *net, bool *leaf)
{
    uint64_t squares = 0;

    for (uint32_t node = 0; node < net->node_count; node++)
        squares += (uint64_t)net->nodes[node].hosts * net->nodes[node].hosts;
    for (uint32_t node = 0; node < net->node_count; node++)
        leaf[node] =
            4ULL * net->nodes[node].hosts * net->host_count > squares && !is_outnumbered(net, node);
}

static void mark_paths_from(const struct net *net, struct scratch *scratch, uint32_t start)
{
    scratch->queue[0] = start;
    for (uint32_t i = net_search(net, scratch->queue, 1, scratch->distance); i-- > 0;) {
        uint32_t node = scratch->queue[i];
        bool on_path = scratch->leaf[node];

        FOR_EACH_CHANNEL (c, net, node) {
            uint32_t peer = net->channels[c].to;
            on_path |= scratch->distance[peer] > scratch->distance[node] && scratch->on_path[peer];
        }
        scratch->on_path[node] = on_path;
        scratch->transit[node] |= on_path;
    }
}

static uint32_t list_marked(const struct net *net, const bool *marked, uint32_t *list)
{
    uint32_t count = 0;

    for (uint32_t node = 0; node < net->node_count; node++)
        if (marked[node])
            list[count++] = node;
    return count;
}

/*
 * Empty leaves: the dead ends that lie off the shortest paths between crowded ones. One that hangs
 * higher up, such as a director's spare line board, is no leaf, or its spines would lose a level.
 */
static void mark_dead_ends(const struct net *net, struct scratch *scratch, const uint16_t *level)
{
    uint32_t *crowded = BY_NODE(net, uint32_t);
    uint32_t count = list_marked(net, scratch->leaf, crowded);

    for (uint32_t i = 0; i < count; i += count / TRANSIT_SAMPLES + 1)
        mark_paths_from(net, scratch, crowded[i]);

    count = list_marked(net, scratch->transit, scratch->queue);
    net_search(net, scratch->queue, count, scratch->distance);
    for (uint32_t node = 0; node < net->node_count; node++) {
        bool dead_end = !scratch->transit[node] && level[node] <= 2U * scratch->distance[node];
        FOR_EACH_CHANNEL (c, net, node)
            dead_end &= scratch->distance[net->channels[c].to] <= scratch->distance[node];
        scratch->leaf[node] |= dead_end;
    }
}

struct levels levels_of_net(const struct net *net)
{
    struct scratch scratch = {.queue = BY_NODE(net, uint32_t),
                              .distance = BY_NODE(net, uint16_t),
                              .leaf = BY_NODE(net, bool),
                              .transit = BY_NODE(net, bool),
                              .on_path = BY_NODE(net, bool)};
    uint16_t *level = BY_NODE(net, uint16_t);

    mark_crowded(net, scratch.leaf);
    net_search(net, scratch.queue, list_marked(net, scratch.leaf, scratch.queue), level);
    mark_dead_ends(net, &scratch, level);
    net_search(net, scratch.queue, list_marked(net, scratch.leaf, scratch.queue), level);
    return (struct levels){.level = level, .rising = scratch.queue};
}

struct levels levels_find(const struct route_graph *graph, const uint32_t *hosts)
{
    struct net net;

    net_build(&net, graph, EVERY_LINK, 1);
    net.host_count = 0;
    for (uint32_t node = 0; node < net.node_count; node++) {
        net.nodes[node].hosts = hosts[net.nodes[node].index];
        net.host_count += net.nodes[node].hosts;
    }

    struct levels by_node = levels_of_net(&net);
    struct levels levels = {xcalloc(net.node_count, sizeof *levels.level),
                            xcalloc(net.node_count, sizeof *levels.rising)};
    for (uint32_t i = 0; i < net.node_count; i++) {
        levels.level[net.nodes[i].index] = by_node.level[i];
        levels.rising[i] = net.nodes[by_node.rising[i]].index;
    }
    net_free(&net);
    return levels;
}

void levels_free(struct levels *levels)
{
    free(levels->level);
    free(levels->rising);
}
