#include "smd/route/turns.h"

static bool leads_up(const struct turns *turns, const struct channel *channel)
{
    return turns->rank[channel->to] < turns->rank[channel->from];
}

static bool has_parent_in_light(const struct turns *turns, const struct net *net, uint32_t node)
{
    FOR_EACH_CHANNEL (c, net, node)
        if (leads_up(turns, &net->channels[c]) && !turns->shaded[net->channels[c].to])
            return true;
    return false;
}

static uint32_t find_bridge(const struct turns *turns, const struct net *net, uint32_t orphan)
{
    uint32_t best = NO_NODE;

    FOR_EACH_CHANNEL (c, net, orphan) {
        uint32_t child = net->channels[c].to;
        if ((best == NO_NODE || turns->rank[child] < turns->rank[best]) &&
            !net->nodes[child].stub && has_parent_in_light(turns, net, child))
            best = child;
    }
    return best;
}

/* Marks in `top` each part's root and the orphans that have a bridge. Returns whether all do. */
static bool find_orphans(struct turns *turns, const struct net *net, bool *top)
{
    bool *has_root = BY_NODE(net, bool);
    bool bridged = true;

    for (uint32_t i = 0; i < net->node_count; i++)
        turns->rank[turns->order[i]] = i;
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint32_t node = turns->order[i];
        bool has_parent = false, shaded = false;

        FOR_EACH_CHANNEL (c, net, node) {
            if (leads_up(turns, &net->channels[c])) {
                has_parent = true;
                shaded |= turns->shaded[net->channels[c].to];
            }
        }
        top[node] = !has_parent;
        turns->shaded[node] = has_parent ? shaded : has_root[net->nodes[node].part];
        has_root[net->nodes[node].part] = true;
    }
    for (uint32_t node = 0; node < net->node_count; node++) {
        turns->bridge[node] = NO_NODE;
        if (top[node] && turns->shaded[node]) {
            turns->bridge[node] = find_bridge(turns, net, node);
            top[node] = turns->bridge[node] != NO_NODE;
            bridged &= top[node];
        }
    }
    return bridged;
}

/* Delays each node that is not `ready` until a neighbour has gone before it, and no longer. */
static void sink_orphans(struct turns *turns, const struct net *net, bool *ready)
{
    uint32_t *old = order_copy(net, turns->order);
    bool *placed = BY_NODE(net, bool);

    for (uint32_t next = 0, count = 0; count < net->node_count;) {
        uint32_t node = old[next++];

        if (placed[node] || !ready[node])
            continue;
        placed[node] = true;
        turns->order[count++] = node;
        FOR_EACH_CHANNEL (c, net, node) {
            uint32_t peer = net->channels[c].to;
            if (!ready[peer])
                next = MIN(next, turns->rank[peer]);
            ready[peer] = true;
        }
    }
}

/*
 * Nothing passes through a switch that stands below all its neighbours. If the root is a stub, the
 * next switch with hosts takes its place, or the spines of a tree would become orphans.
 */
static void sink_stubs(uint32_t *order, const struct net *net)
{
    uint32_t *old = order_copy(net, order), heir = NO_NODE, count = 0;

    for (uint32_t i = 1; net->nodes[old[0]].stub && heir == NO_NODE && i < net->node_count; i++)
        if (net->nodes[old[i]].hosts && !net->nodes[old[i]].stub)
            heir = order[count++] = old[i];
    for (uint32_t i = 0; i < net->node_count; i++)
        if (!net->nodes[old[i]].stub && old[i] != heir)
            order[count++] = old[i];
    for (uint32_t i = 0; i < net->node_count; i++)
        if (net->nodes[old[i]].stub)
            order[count++] = old[i];
}

static enum stage stage_of(const struct turns *turns, const struct net *net,
                           const struct channel *channel)
{
    if (turns->any_turn)
        return net->nodes[channel->to].stub ? DOWN : UP;
    if (turns->bridge[channel->from] == channel->to)
        return OUT_OF_ORPHAN;
    if (turns->bridge[channel->to] == channel->from)
        return INTO_ORPHAN;
    if (leads_up(turns, channel))
        return turns->shaded[channel->to] ? UP_IN_SHADE : UP;
    return turns->shaded[channel->from] ? DOWN_IN_SHADE : DOWN;
}

/* A counting sort, which visits the channels in order of their far end's rank. */
static void list_ways(struct turns *turns, const struct net *net)
{
    size_t groups = (size_t)net->node_count * STAGE_COUNT;

    turns->stage = BY_CHANNEL(net, uint8_t);
    turns->ways = BY_CHANNEL(net, struct way);
    turns->first_way = net_alloc(net, groups + 1, sizeof *turns->first_way);
    for (uint32_t c = 0; c < net->channel_count; c++) {
        turns->stage[c] = stage_of(turns, net, &net->channels[c]);
        turns->stages_used |= 1U << turns->stage[c];
        turns->first_way[net->channels[c].from * STAGE_COUNT + turns->stage[c] + 1]++;
    }
    for (size_t group = 0; group < groups; group++)
        turns->first_way[group + 1] += turns->first_way[group];

    uint32_t *next = xmemdup(turns->first_way, groups * sizeof *next);
    for (uint32_t i = 0; i < net->node_count; i++) {
        FOR_EACH_CHANNEL (back, net, turns->order[i]) {
            uint32_t c = net->channels[back].reverse;
            const struct channel *channel = &net->channels[c];
            turns->ways[next[channel->from * STAGE_COUNT + turns->stage[c]]++] = (struct way){
                .channel = c, .to = channel->to, .port = channel->port, .stage = turns->stage[c]};
        }
    }
    free(next);
}

static bool same_ends(const struct turns *turns, size_t one, size_t other)
{
    const uint32_t *first = turns->first_way;
    uint32_t count = first[one + 1] - first[one];

    if (one % STAGE_COUNT != other % STAGE_COUNT || first[other + 1] - first[other] != count)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (turns->ways[first[one] + i].to != turns->ways[first[other] + i].to)
            return false;
    return true;
}

/* Compares each group with the last one that began with the same node, which finds nearly all. */
static void find_bundles(struct turns *turns, const struct net *net)
{
    size_t groups = (size_t)net->node_count * STAGE_COUNT;
    uint32_t *last = net_alloc(net, groups, sizeof *last);

    turns->bundle = net_alloc(net, groups, sizeof *turns->bundle);
    for (size_t group = 0; group < groups; group++) {
        if (turns->first_way[group] == turns->first_way[group + 1])
            continue;
        const struct way *way = &turns->ways[turns->first_way[group]];
        uint32_t *like = &last[way->to * STAGE_COUNT + way->stage];
        if (!same_ends(turns, *like, group))
            *like = group;
        turns->bundle[group] = *like;
    }
}

const struct turns *turns_build(const struct net *net, const uint32_t *order, enum turn_rule rule)
{
    struct turns *turns = net_alloc(net, 1, sizeof *turns);
    bool *top = BY_NODE(net, bool);

    assert(net->node_count < FAR);
    *turns = (struct turns){.order = order_copy(net, order),
                            .rank = BY_NODE(net, uint32_t),
                            .shaded = BY_NODE(net, bool),
                            .bridge = BY_NODE(net, uint32_t),
                            .any_turn = rule == ANY_TURN};
    if (net->any_stub)
        sink_stubs(turns->order, net);
    while (!find_orphans(turns, net, top))
        sink_orphans(turns, net, top);
    list_ways(turns, net);
    find_bundles(turns, net);
    return turns;
}
