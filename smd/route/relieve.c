/*
 * A link costs the sixteenth power of its load, so the total is ruled by the busiest. Only traffic
 * that crosses a "hot" link is considered, which leaves the regular pattern of a healthy tree
 * alone.
 */
#include "smd/route/relieve.h"

#define DETOUR_HOPS 2

static double weighted_load(const struct balancer *balancer, uint32_t channel, uint32_t extra)
{
    return (double)(balancer->load[channel] + extra) * balancer->net->channels[channel].slowness;
}

static bool is_hot(const struct balancer *balancer, uint32_t channel)
{
    return balancer->load[channel] > balancer->limit[channel];
}

static double cost_of(double load)
{
    load *= load;
    load *= load;
    load *= load;
    return load * load;
}

static double added_cost(const struct balancer *balancer, uint32_t channel, uint32_t hosts)
{
    return cost_of(weighted_load(balancer, channel, hosts)) -
           cost_of(weighted_load(balancer, channel, 0));
}

static uint32_t exit_in_tables(const struct balancer *balancer, uint32_t node)
{
    const uint8_t *row = net_row(balancer->net, &balancer->draft->tables, node);

    return net_channel(balancer->net, node, row[balancer->target->lid]);
}

static void meet(struct balancer *balancer, uint32_t node)
{
    struct hop *hop = &balancer->hops[node];

    hop->known = true;
    hop->hosts = balancer->carried[node];
    hop->exit = exit_in_tables(balancer, node);
    balancer->known[balancer->known_count++] = node;
    if (!balancer->noted && !balancer->in_place && balancer->choices.count[node] > 1 &&
        (!balancer->repairs || balancer->previous.hops[node] == FAR)) {
        hop->ways = balancer->choices.ways[node];
        hop->way_count = balancer->choices.count[node];
    }
}

static inline struct hop *hop_at(struct balancer *balancer, uint32_t node)
{
    if (!balancer->hops[node].known)
        meet(balancer, node);
    return &balancer->hops[node];
}

static uint32_t after(struct balancer *balancer, uint32_t channel)
{
    return hop_at(balancer, balancer->net->channels[channel].to)->exit;
}

static double path_cost(struct balancer *balancer, uint32_t channel, uint32_t hosts)
{
    double cost = 0;

    for (; channel != NO_CHANNEL; channel = after(balancer, channel)) {
        cost += added_cost(balancer, channel, hosts);
        balancer->work++;
    }
    return cost;
}

static bool is_path_hot(struct balancer *balancer, uint32_t channel)
{
    for (; channel != NO_CHANNEL; channel = after(balancer, channel))
        if (is_hot(balancer, channel))
            return true;
    return false;
}

static void add_to_path(struct balancer *balancer, uint32_t channel, int64_t hosts)
{
    for (; channel != NO_CHANNEL; channel = after(balancer, channel)) {
        balancer->load[channel] += hosts;
        balancer->hops[balancer->net->channels[channel].from].hosts += hosts;
    }
}

/* A port's LIDs part where they start. Further on, few of them pass the same switch. */
static bool may_take(const struct balancer *balancer, uint32_t node, const struct way *way)
{
    const struct draft *draft = balancer->draft;
    const struct target *target = balancer->target;

    if (target->lmc == 0 || balancer->net->nodes[node].hosts == 0)
        return true;

    uint8_t present = net_row(balancer->net, &draft->tables, node)[target->lid];
    return sibling_overlap(draft, target, node, way->port) <=
           sibling_overlap(draft, target, node, present);
}

/*
 * What one more host's packets would cost by this channel. Nodes on the way that carry nothing yet
 * are turned to their cheapest choice. The recursion is as deep as one path is long.
 */
static double price_by(struct balancer *balancer, uint32_t channel)
{
    if (channel == NO_CHANNEL)
        return 0;

    uint32_t node = balancer->net->channels[channel].to;
    struct hop *hop = hop_at(balancer, node);
    if (!hop->priced) {
        const struct way *ways = hop->ways;

        hop->priced = true;
        hop->price = price_by(balancer, hop->exit);
        for (unsigned k = 0; hop->hosts == 0 && k < hop->way_count; k++) {
            double price = price_by(balancer, ways[k].channel);
            if (price < hop->price * (1 - ROUNDING) && may_take(balancer, node, &ways[k])) {
                hop->price = price;
                hop->exit = ways[k].channel;
            }
        }
    }
    balancer->work++;
    return added_cost(balancer, channel, 1) + hop->price;
}

static void choose_again(struct balancer *balancer, uint32_t node)
{
    struct hop *hop = &balancer->hops[node];
    const struct way *ways = hop->ways;
    unsigned count = hop->way_count;
    uint32_t hosts = hop->hosts;

    for (unsigned k = 0; balancer->any_idle && k < count; k++)
        price_by(balancer, ways[k].channel);
    add_to_path(balancer, hop->exit, -(int64_t)hosts);
    double least = path_cost(balancer, hop->exit, hosts);
    for (unsigned k = 0; k < count; k++) {
        double cost = path_cost(balancer, ways[k].channel, hosts);
        if (cost < least * (1 - ROUNDING) && may_take(balancer, node, &ways[k])) {
            least = cost;
            hop->exit = ways[k].channel;
        }
    }
    add_to_path(balancer, hop->exit, hosts);
}

/* The same choices that the entries were filled from. */
static void find_choices(struct balancer *balancer)
{
    const struct target *target = balancer->target;
    struct choices *choices = &balancer->choices;

    if (balancer->repairs) {
        column_read(&balancer->previous, NULL, target->lid);
        balancer->previous.port[target->node] = target->port;
        column_trace(&balancer->previous, target, balancer->draft->turns);
        choices_find_missing(choices, target, &balancer->previous);
        balancer->work += 2ULL * balancer->net->node_count;
    } else {
        balancer->work +=
            choices->all_open_for == target->node ? 0 : balancer->net->channel_count / 4;
        choices_find_all(choices, target);
    }
}

static bool crosses_hot_link(struct balancer *balancer)
{
    struct flow *flow = &balancer->flow;

    flow_follow(flow, &balancer->draft->tables, balancer->target);
    balancer->work += flow->step_count;
    for (size_t i = 0; i < flow->step_count; i++)
        if (is_hot(balancer, flow->steps[i].channel))
            return true;
    return false;
}

/* Whether any of the flow that was followed has left its previous path. */
static bool is_diverted(const struct balancer *balancer)
{
    const struct net *net = balancer->net;

    for (size_t i = balancer->flow.step_count; i-- > 0;) {
        const struct channel *channel = &net->channels[balancer->flow.steps[i].channel];
        if (previous_port(net_switch(net, channel->from), balancer->target->lid) != channel->port)
            return true;
    }
    return false;
}

static void find_distances(struct balancer *balancer)
{
    if (balancer->distance_to == balancer->target->node)
        return;
    /* The list of known nodes is empty just now. */
    balancer->known[0] = balancer->distance_to = balancer->target->node;
    net_search(balancer->net, balancer->known, 1, balancer->distance);
    balancer->work += balancer->net->channel_count / 4;
}

/* Whether packets that take this way go on by an allowed turn, and arrive in so many hops. */
static bool arrives_within(struct balancer *balancer, struct way way, unsigned hops)
{
    uint32_t channel = after(balancer, way.channel), node = way.to;

    if (channel != NO_CHANNEL && balancer->draft->turns->stage[channel] < way.stage)
        return false;
    for (; channel != NO_CHANNEL && hops > 1; channel = after(balancer, channel), hops--)
        node = balancer->net->channels[channel].to;
    return node == balancer->target->node;
}

static unsigned hops_allowed(struct balancer *balancer, uint32_t node)
{
    unsigned hops = 0;

    if (balancer->detours)
        return balancer->distance[node] + DETOUR_HOPS;
    for (uint32_t c = balancer->hops[node].exit; c != NO_CHANNEL; c = after(balancer, c))
        hops++;
    return hops;
}

/* Any way will do that leaves every turn an allowed one, for then no loop can close. */
static void move_in_place(struct balancer *balancer, uint32_t node)
{
    const struct net *net = balancer->net;
    const struct turns *turns = balancer->draft->turns;
    const uint32_t *first = &turns->first_way[(size_t)node * STAGE_COUNT];
    uint8_t *entry = &net_row(net, &balancer->draft->tables, node)[balancer->target->lid];
    struct hop *hop = &balancer->hops[node];
    struct way ways[PORT_SLOTS];
    unsigned floor = 0, count = 0, hops = hops_allowed(balancer, node);

    FOR_EACH_CHANNEL (c, net, node)
        if (after(balancer, c) == net->channels[c].reverse)
            floor = MAX(floor, turns->stage[net->channels[c].reverse]);
    for (uint32_t i = first[floor]; i < first[STAGE_COUNT]; i++)
        if (arrives_within(balancer, turns->ways[i], hops))
            ways[count++] = turns->ways[i];
    balancer->work += 4ULL * (first[STAGE_COUNT] - first[0]);
    hop->ways = ways;
    hop->way_count = count;
    choose_again(balancer, node);
    hop->ways = NULL;
    hop->way_count = 0;
    if (*entry == net->channels[hop->exit].port)
        return;
    balancer->undos = grow(balancer->undos, &balancer->undo_capacity, balancer->undo_count + 1,
                           sizeof *balancer->undos);
    balancer->undos[balancer->undo_count++] = (struct undo){entry, *entry};
    *entry = net->channels[hop->exit].port;
}

static void reconsider(struct balancer *balancer, uint32_t node)
{
    struct hop *hop = hop_at(balancer, node);

    if (!hop->reconsidered && hop->hosts && is_path_hot(balancer, hop->exit)) {
        if (balancer->in_place)
            move_in_place(balancer, node);
        else if (hop->way_count)
            choose_again(balancer, node);
    }
    hop->reconsidered = true;
}

static void relieve_flow(struct balancer *balancer)
{
    const struct flow *flow = &balancer->flow;

    if (!crosses_hot_link(balancer) || (balancer->repairs && !is_diverted(balancer)))
        return;
    if (balancer->detours)
        find_distances(balancer);
    else if (!balancer->in_place)
        find_choices(balancer);
    balancer->any_idle = !balancer->in_place;
    for (size_t i = 0; i < flow->step_count; i++)
        balancer->carried[flow->steps[i].from] += flow->steps[i].hosts;
    for (size_t i = flow->step_count; i-- > 0;)
        balancer->upstream[flow->steps[i].from] =
            is_hot(balancer, flow->steps[i].channel) || balancer->upstream[flow->steps[i].to];
    /* Nearest the LID first, where one move takes along the most traffic. */
    for (size_t i = flow->step_count; i-- > 0;)
        if (balancer->upstream[flow->steps[i].from])
            reconsider(balancer, flow->steps[i].from);
    memset(balancer->carried, 0, balancer->net->node_count * sizeof *balancer->carried);
    memset(balancer->upstream, 0, balancer->net->node_count * sizeof *balancer->upstream);
}

/* The recursion is as deep as one path is long. */
static uint32_t hosts_through(struct balancer *balancer, uint32_t node)
{
    const struct net *net = balancer->net;
    uint32_t hosts = net->nodes[node].hosts;

    FOR_EACH_CHANNEL (c, net, node) {
        if (exit_in_tables(balancer, net->channels[c].to) == net->channels[c].reverse)
            hosts += hosts_through(balancer, net->channels[c].to);
        balancer->work++;
    }
    return hosts;
}

/* The same, in time that depends on the damage and not on the size of the fabric. */
static void relieve_gap(struct balancer *balancer, const struct gap *gap)
{
    const struct channel *channels = balancer->net->channels;
    bool hot = false;

    for (uint32_t i = 0; i < gap->count; i++) {
        struct hop *hop = hop_at(balancer, channels[gap->ways[i].channel].from);
        if (hop->way_count++ == 0)
            hop->ways = &gap->ways[i];
    }

    uint32_t open_count = balancer->known_count;
    for (uint32_t i = 0; i < open_count && !hot; i++)
        hot = is_path_hot(balancer, balancer->hops[balancer->known[i]].exit);
    for (uint32_t i = 0; i < open_count && hot; i++)
        balancer->hops[balancer->known[i]].hosts = hosts_through(balancer, balancer->known[i]);
    balancer->any_idle = open_count > 1;
    for (uint32_t i = 0; i < open_count && hot; i++)
        reconsider(balancer, balancer->known[i]);
}

void balancer_relieve(struct balancer *balancer, const struct target *target)
{
    const struct net *net = balancer->net;
    const struct repairs *repairs = balancer->repairs;
    uint16_t lid = target->lid;

    balancer->target = target;
    balancer->noted = repairs && repairs->gaps[lid].noted;
    if (balancer->noted)
        relieve_gap(balancer, &repairs->gaps[lid]);
    else if (!repairs || repairs->damaged[lid])
        relieve_flow(balancer);

    /* Idle nodes keep their even spread, for the hosts that may yet come up behind them. */
    while (balancer->known_count > 0) {
        uint32_t node = balancer->known[--balancer->known_count];
        struct hop *hop = &balancer->hops[node];

        if (hop->hosts && hop->way_count)
            net_row(net, &balancer->draft->tables, node)[lid] = net->channels[hop->exit].port;
        *hop = (struct hop){0};
    }
}

double balancer_cost(const struct balancer *balancer)
{
    double cost = 0;

    for (uint32_t c = 0; c < balancer->net->channel_count; c++)
        cost += cost_of(weighted_load(balancer, c, 0));
    return cost;
}

struct balancer balancer_new(struct draft *draft, const struct repairs *repairs)
{
    const struct net *net = draft->net;

    return (struct balancer){
        .draft = draft,
        .net = net,
        .repairs = repairs,
        .load = load_count(net, &draft->tables),
        .limit = BY_CHANNEL(net, uint64_t),
        .flow = {.net = net, .waiting = BY_NODE(net, uint32_t), .queue = BY_NODE(net, uint32_t)},
        .choices = choices_new(net, draft->turns),
        .previous = column_new(net),
        .carried = BY_NODE(net, uint32_t),
        .upstream = BY_NODE(net, bool),
        .hops = BY_NODE(net, struct hop),
        .distance = BY_NODE(net, uint16_t),
        .distance_to = NO_NODE,
        .known = BY_NODE(net, uint32_t)};
}

void balancer_free(struct balancer *balancer)
{
    free(balancer->flow.steps);
    free(balancer->undos);
}
