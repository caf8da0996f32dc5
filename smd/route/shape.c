#include "smd/route/shape.h"

#include "smd/route/levels.h"

#define CENTRALITY_SAMPLES 64
#define MAX_DIVIDER 0x10000
#define NEARLY_FULL 0.8

static uint32_t count_parents(const struct shape *shape, const struct net *net, uint32_t node)
{
    uint32_t parents = 0;

    FOR_EACH_CHANNEL (c, net, node)
        parents +=
            net_is_first_cable(net, c) && shape->level[net->channels[c].to] > shape->level[node];
    return parents;
}

static void find_dividers(struct shape *shape, const struct net *net, const uint32_t *rising)
{
    shape->layered = true;
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint32_t node = rising[i], own = MAX(shape->divider[node], 1);
        uint32_t above = MIN(own * count_parents(shape, net, node), MAX_DIVIDER);

        shape->divider[node] = own;
        shape->divider_below[node] = MAX(shape->divider_below[node], 1);
        FOR_EACH_CHANNEL (c, net, node) {
            uint32_t peer = net->channels[c].to;

            shape->layered &= shape->level[peer] != shape->level[node];
            if (shape->level[peer] > shape->level[node]) {
                shape->divider[peer] = MAX(shape->divider[peer], above);
                shape->divider_below[peer] = MAX(shape->divider_below[peer], own);
            }
        }
    }
}

struct counts {
    uint32_t hosts, others;
    uint32_t leaves, positions_per_leaf;
    bool scattered; /* some leaf's hosts lie further apart than it has positions */
};

static void number_node(struct shape *shape, const struct net *net, uint32_t node,
                        struct counts *counts)
{
    const struct net_node *entry = &net->nodes[node];
    uint32_t lowest = UINT32_MAX;

    for (uint32_t t = entry->first_target; t < entry->target_end; t++) {
        const struct target *target = &net->targets[t];
        uint32_t position = counts->leaves * counts->positions_per_leaf + target->port - 1;

        if (target->lid != target->base_lid)
            shape->number[t] = shape->number[t - 1];
        else
            shape->number[t] = target->host ? counts->hosts++ : counts->others++;
        FOR_EACH_CHANNEL (c, net, node)
            position -= net->channels[c].port < target->port;
        shape->position[t] = target->host ? position : shape->number[t];
        if (target->host && shape->level[node] == 0) {
            lowest = MIN(lowest, position);
            counts->scattered |= position - lowest >= counts->positions_per_leaf;
        }
    }
    counts->leaves += shape->level[node] == 0;
}

/* In a tree that is nearly full, or still empty, the positions that are free will soon be taken. */
static void choose_numbers(struct shape *shape, const struct net *net, const struct counts *counts)
{
    uint32_t positions = counts->leaves * counts->positions_per_leaf;
    bool empty = net->host_count < counts->leaves;

    shape->hosts_expected = empty ? positions : net->host_count;
    if (empty || (!counts->scattered && net->host_count >= NEARLY_FULL * positions))
        memcpy(shape->number, shape->position, net->target_count * sizeof *shape->number);
}

/* Depth first from the top, in order of port, so that the hosts of any subtree are consecutive. */
static void number_ports(struct shape *shape, const struct net *net, const uint32_t *rising)
{
    uint32_t *stack = BY_NODE(net, uint32_t);
    bool *seen = BY_NODE(net, bool);
    struct counts counts = {0};

    for (uint32_t node = 0; node < net->node_count; node++) {
        const struct net_node *entry = &net->nodes[node];
        if (shape->level[node] == 0)
            counts.positions_per_leaf =
                MAX(counts.positions_per_leaf,
                    MAX(entry->hosts, entry->channel_end - entry->first_channel));
    }

    for (uint32_t top = net->node_count; top-- > 0;) {
        uint32_t depth = seen[rising[top]] ? 0 : 1;

        stack[0] = rising[top];
        while (depth > 0) {
            uint32_t node = stack[--depth];
            const struct net_node *entry = &net->nodes[node];

            seen[node] = true;
            number_node(shape, net, node, &counts);
            for (uint32_t c = entry->channel_end; c-- > entry->first_channel;) {
                uint32_t peer = net->channels[c].to;
                if (!seen[peer] && shape->level[peer] < shape->level[node]) {
                    seen[peer] = true;
                    stack[depth++] = peer;
                }
            }
        }
    }
    choose_numbers(shape, net, &counts);
}

struct shape shape_find(const struct net *net, const struct net *every_link)
{
    struct levels levels = levels_of_net(every_link);
    struct shape shape = {.level = levels.level,
                          .divider = BY_NODE(net, uint32_t),
                          .divider_below = BY_NODE(net, uint32_t),
                          .position = net_alloc(net, net->target_count, sizeof(uint32_t)),
                          .number = net_alloc(net, net->target_count, sizeof(uint32_t))};

    find_dividers(&shape, net, levels.rising);
    number_ports(&shape, net, levels.rising);
    return shape;
}

uint16_t *shape_centrality(const struct net *net)
{
    uint32_t *queue = BY_NODE(net, uint32_t);
    uint16_t *distance = BY_NODE(net, uint16_t);
    uint64_t *remoteness = BY_NODE(net, uint64_t), most = 1;
    uint32_t step = net->host_count / CENTRALITY_SAMPLES + 1, passed = 0;

    for (uint32_t start = 0; start < net->node_count; start++) {
        uint64_t samples = (passed + net->nodes[start].hosts) / step - passed / step;

        passed += net->nodes[start].hosts;
        queue[0] = start;
        for (uint32_t i = samples ? net_search(net, queue, 1, distance) : 0; i-- > 0;) {
            remoteness[queue[i]] += samples * distance[queue[i]] * distance[queue[i]];
            most = MAX(most, remoteness[queue[i]]);
        }
    }
    for (uint32_t node = 0; node < net->node_count; node++)
        distance[node] = (most - remoteness[node]) * FAR / most;
    return distance;
}
