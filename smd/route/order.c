#include "smd/route/order.h"

#include "smd/route/choices.h"

#define ESTIMATE_BUDGET 400000 /* channels visited for one estimate */
#define SEARCH_BUDGET 8000000  /* and for all those of one search */
#define MAX_ROOTS 64
#define LIFT_ROUNDS 16
#define CLEARLY_LESS 0.97

void order_complete(const struct net *net, uint32_t *order, uint32_t count)
{
    uint16_t *distance = BY_NODE(net, uint16_t);

    count = net_search(net, order, count, distance);
    for (uint32_t node = 0; count < net->node_count; node++) {
        if (distance[node] == FAR) {
            order[count] = node;
            count = net_search(net, order, count + 1, distance);
        }
    }
}

uint32_t *order_from_roots(const struct net *net, const struct route_roots *roots)
{
    uint64_t *guids = xmemdup(roots->guids, roots->count * sizeof *guids);
    uint32_t *order = BY_NODE(net, uint32_t);
    bool *is_root = BY_NODE(net, bool);
    uint32_t count = 0;

    qsort(guids, roots->count, sizeof *guids, compare_uint64);
    for (size_t i = 0; i < net->graph->destination_count; i++) {
        const struct route_destination *port = &net->graph->destinations[i];
        if (port->at < net->node_count &&
            bsearch(&port->guid, guids, roots->count, sizeof *guids, compare_uint64))
            is_root[net->node_of_switch[port->at]] = true;
    }
    for (uint32_t node = 0; node < net->node_count; node++)
        if (is_root[node] ||
            bsearch(&net->nodes[node].guid, guids, roots->count, sizeof *guids, compare_uint64))
            order[count++] = node;
    free(guids);
    order_complete(net, order, count);
    return count ? order : NULL;
}

/* Adds all hosts' traffic to one switch's hosts, as if it could be split finely at every hop. */
static void pour(struct choices *choices, uint32_t home, double *flow, double *load)
{
    const struct net *net = choices->net;

    choices_find_all(choices, &(struct target){.node = home});
    choices_sort(choices);
    for (uint32_t node = 0; node < net->node_count; node++)
        flow[node] = (double)net->nodes[node].hosts * net->nodes[home].hosts;
    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t node = choices->open[i];
        const struct way *ways = choices->ways[node];
        double speed = 0;

        for (unsigned k = 0; k < choices->count[node]; k++)
            speed += 1 / net->channels[ways[k].channel].slowness;
        for (unsigned k = 0; k < choices->count[node]; k++) {
            load[ways[k].channel] += flow[node] / speed;
            flow[ways[k].to] += flow[node] / speed / net->channels[ways[k].channel].slowness;
        }
    }
}

static uint32_t sample_count(const struct net *net)
{
    return MIN(net->node_count, MAX(8, ESTIMATE_BUDGET / (net->channel_count + 1)));
}

static double cost_under(const struct net *net, const uint32_t *order, enum turn_rule rule)
{
    const void *mark = net_mark(net);
    struct choices choices = choices_new(net, turns_build(net, order, rule));
    double *flow = BY_NODE(net, double), *load = BY_CHANNEL(net, double), cost = 0;

    for (uint32_t i = 0; i < net->source_count;
         i += (net->source_count - 1) / sample_count(net) + 1)
        pour(&choices, net->sources[i], flow, load);
    for (uint32_t c = 0; c < net->channel_count; c++)
        cost += load[c] * load[c] * load[c] * load[c];
    net_release(net, mark);
    return cost;
}

double order_cost(const struct net *net, const uint32_t *order)
{
    return cost_under(net, order, UP_DOWN);
}

struct standing {
    int64_t key;
    uint32_t node;
};

static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;

    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->node, b->node);
}

static uint32_t *order_by_standing(const struct net *net, struct standing *nodes)
{
    uint32_t *order = BY_NODE(net, uint32_t);

    qsort(nodes, net->node_count, sizeof *nodes, compare_standings);
    for (uint32_t i = 0; i < net->node_count; i++)
        order[i] = nodes[i].node;
    return order;
}

/*
 * A spine that lacks a link toward the root ends up below all its neighbours, where nothing may
 * pass through it. This lifts such spines to just under the root. NULL if there are none.
 */
static uint32_t *lift_spines(const struct net *net, const struct shape *shape,
                             const uint32_t *order)
{
    struct standing *nodes = BY_NODE(net, struct standing);
    int64_t top = 0, top_before = 1;

    for (uint32_t i = 0; i < net->node_count; i++)
        nodes[order[i]] = (struct standing){.key = i ? i : INT64_MIN, .node = order[i]};
    for (unsigned round = 0; round < LIFT_ROUNDS && top != top_before; round++) {
        top_before = top;
        for (uint32_t i = net->node_count - 1; i > 0; i--) {
            bool lowest = shape->level[order[i]] > 0;
            FOR_EACH_CHANNEL (c, net, order[i])
                lowest &= nodes[net->channels[c].to].key < nodes[order[i]].key;
            if (lowest)
                nodes[order[i]].key = --top;
        }
    }
    return top < 0 ? order_by_standing(net, nodes) : NULL;
}

/*
 * Where leaves are cabled irregularly, as they often are to directors, some lie nearer the root
 * than their own spines, and traffic would climb through them. This keeps what lies above the root
 * in front, and sorts the rest by height. NULL if that turns no link round.
 */
static uint32_t *sort_by_height(const struct net *net, const uint16_t *height,
                                const uint32_t *order)
{
    struct standing *nodes = BY_NODE(net, struct standing);
    bool *above = BY_NODE(net, bool);
    uint32_t *rank = BY_NODE(net, uint32_t);
    bool turned = false;

    above[order[0]] = true;
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint32_t node = order[i];
        int64_t depth = above[node] ? 0 : 1 + FAR - height[node];

        FOR_EACH_CHANNEL (c, net, node)
            above[net->channels[c].to] |= above[node] && height[net->channels[c].to] > height[node];
        rank[node] = i;
        nodes[node] = (struct standing){.key = depth * net->node_count + i, .node = node};
    }
    for (uint32_t c = 0; c < net->channel_count; c++) {
        uint32_t from = net->channels[c].from, to = net->channels[c].to;
        turned |= (nodes[from].key < nodes[to].key) != (rank[from] < rank[to]);
    }
    return turned ? order_by_standing(net, nodes) : NULL;
}

/* Takes the amended order, if there is one and it costs less. Returns the cost of the one kept. */
static double amend(const struct net *net, uint32_t *order, double cost, const uint32_t *amended)
{
    double amended_cost = amended ? order_cost(net, amended) : cost;

    if (!amended || amended_cost >= cost * (1 - ROUNDING))
        return cost;
    memcpy(order, amended, net->node_count * sizeof *order);
    return amended_cost;
}

static double order_under(const struct net *net, const struct shape *shape, uint32_t root,
                          uint32_t *order)
{
    const void *mark = net_mark(net);

    order[0] = root;
    order_complete(net, order, 1);

    double cost = order_cost(net, order);
    cost = amend(net, order, cost, sort_by_height(net, shape->level, order));
    /* For fabrics whose levels mislead, such as directors with hosts on their line boards. */
    if (!shape->layered)
        cost = amend(net, order, cost, sort_by_height(net, shape_centrality(net), order));
    cost = amend(net, order, cost, lift_spines(net, shape, order));
    net_release(net, mark);
    return cost;
}

/* Leaves first, since under a leaf all of a fat tree's shortest paths are allowed. */
static uint32_t *rank_roots(const struct net *net, const struct shape *shape, uint32_t old_root)
{
    struct standing *roots = BY_NODE(net, struct standing);

    for (uint32_t node = 0; node < net->node_count; node++) {
        int64_t links = net->nodes[node].channel_end - net->nodes[node].first_channel;
        int64_t key = (int64_t)shape->level[node] * PORT_SLOTS - links;
        roots[node] = (struct standing){.key = node == old_root ? INT64_MIN : key, .node = node};
    }
    return order_by_standing(net, roots);
}

/* Tries each switch in turn at the bottom, which mends what a mistaken level has left too high. */
static void sink_one_by_one(const struct net *net, uint32_t *order, double cost, uint64_t tries)
{
    uint32_t count = net->node_count, *trial = BY_NODE(net, uint32_t);

    for (uint32_t i = count - 1, failures = 0; tries > 0 && failures < count; tries--) {
        i = i > 1 ? i - 1 : count - 2;
        memcpy(trial, order, i * sizeof *order);
        memcpy(trial + i, order + i + 1, (count - 1 - i) * sizeof *order);
        trial[count - 1] = order[i];

        double trial_cost = order_cost(net, trial);
        failures++;
        if (trial_cost < cost * CLEARLY_LESS) {
            memcpy(order, trial, count * sizeof *order);
            cost = trial_cost;
            failures = 0;
        }
    }
}

uint32_t *order_choose(const struct net *net, const struct shape *shape, uint32_t old_root)
{
    uint32_t *best = BY_NODE(net, uint32_t);

    if (net->node_count == 0)
        return best;

    uint32_t *order = BY_NODE(net, uint32_t);
    uint32_t *roots = rank_roots(net, shape, old_root);
    uint64_t affordable = SEARCH_BUDGET / ((uint64_t)sample_count(net) * net->channel_count + 1);
    uint32_t tries = MIN(MIN(net->node_count, MAX_ROOTS), MAX(affordable, 4));
    /* With many switches, look across the better quarter: neighbours in GUID are often alike. */
    uint32_t stride = MAX(1, net->node_count / 4 / tries);
    double best_cost = order_under(net, shape, roots[0], best);
    double unrestricted = cost_under(net, best, ANY_TURN);

    for (uint32_t i = 1; i < tries && !(shape->layered && best_cost * CLEARLY_LESS <= unrestricted);
         i++) {
        double cost = order_under(net, shape, roots[i * stride], order);
        if (cost < best_cost * CLEARLY_LESS) {
            best_cost = cost;
            memcpy(best, order, net->node_count * sizeof *best);
        }
    }
    if (best_cost * CLEARLY_LESS > unrestricted && affordable >= net->node_count)
        sink_one_by_one(net, best, best_cost, affordable);
    return best;
}
