#include "smd/route/choices.h"

#define MAX_TRIES 6

/* Where the ways of one bundle lead, toward the LID in hand. */
struct bundle_view {
    uint32_t pass;
    uint16_t hops; /* of the shortest path that starts with one of them */
    /* Of those that start such a path and bind no other node: the first and last, and how many. */
    uint8_t first, last, count;
};

struct choices choices_new(const struct net *net, const struct turns *turns)
{
    return (struct choices){.net = net,
                            .turns = turns,
                            .open = BY_NODE(net, uint32_t),
                            .ways = BY_NODE(net, const struct way *),
                            .lists = BY_CHANNEL(net, struct way),
                            .views = BY_NODE(net, struct bundle_view[STAGE_COUNT]),
                            .count = BY_NODE(net, uint8_t),
                            .distance = BY_NODE(net, uint16_t[8]),
                            .floor = BY_NODE(net, uint8_t),
                            .earliest = BY_NODE(net, uint8_t),
                            .stack = BY_NODE(net, uint32_t[STAGE_COUNT]),
                            .entries = BY_NODE(net, uint32_t),
                            .all_open_for = NO_NODE};
}

/* Lists the open nodes from the top, and gives the others the distances of their fixed paths. */
static void start(struct choices *choices, const struct target *target, const struct column *column)
{
    const struct net *net = choices->net;
    const struct net_node *home = &net->nodes[target->node];

    memset(choices->distance, 0xFF, net->node_count * sizeof *choices->distance);
    memset(choices->count, 0, net->node_count);
    memset(choices->floor, 0, net->node_count);
    memset(choices->earliest, STAGE_COUNT, net->node_count);
    choices->open_count = 0;
    choices->all_open_for = NO_NODE;
    if (target->lid >= home->capacity)
        return;

    memset(choices->distance[target->node], 0, sizeof *choices->distance);
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint32_t node = choices->turns->order[i];

        if (node == target->node || net->nodes[node].part != home->part ||
            target->lid >= net->nodes[node].capacity)
            continue;
        if (!column || column->hops[node] == FAR) {
            choices->open[choices->open_count++] = node;
            continue;
        }
        for (unsigned stage = 0; stage <= choices->turns->stage[column->exit[node]]; stage++)
            choices->distance[node][stage] = column->hops[node];
    }
}

static void look_at(const struct choices *choices, uint32_t group, struct bundle_view *view)
{
    const struct way *ways = &choices->turns->ways[choices->turns->first_way[group]];
    unsigned size = choices->turns->first_way[group + 1] - choices->turns->first_way[group];
    unsigned hops = FAR, first = 0, last = 0, count = 0, stage = ways->stage;

    for (unsigned k = 0; k < size; k++)
        hops = MIN(hops, choices->distance[ways[k].to][stage] + 1U);
    for (unsigned k = 0; k < size && hops < FAR; k++) {
        if (choices->distance[ways[k].to][stage] + 1U == hops &&
            choices->earliest[ways[k].to] >= stage) {
            first = count++ ? first : k;
            last = k;
        }
    }
    *view = (struct bundle_view){choices->pass, hops, first, last, count};
}

/* NULL if the node has no way in this stage. */
static inline const struct bundle_view *view_of(struct choices *choices, uint32_t node,
                                                unsigned stage)
{
    const struct turns *turns = choices->turns;
    uint32_t group = node * STAGE_COUNT + stage;

    if (turns->first_way[group] == turns->first_way[group + 1])
        return NULL;
    struct bundle_view *view = &choices->views[turns->bundle[group]];
    if (view->pass != choices->pass)
        look_at(choices, group, view);
    return view;
}

/* One pass is enough, because it meets the far end of each channel first. */
static bool relax_stage(struct choices *choices, enum stage stage)
{
    uint16_t(*distance)[8] = choices->distance;
    uint32_t count = choices->open_count;
    bool changed = false;

    choices->pass++;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = choices->open[stage <= UP ? i : count - 1 - i];
        const struct bundle_view *view = view_of(choices, node, stage);
        unsigned best = view ? view->hops : FAR;

        if (best <= distance[node][stage])
            choices->earliest[node] = best == FAR ? STAGE_COUNT : stage;
        if (best >= distance[node][stage])
            continue;
        changed = true;
        for (unsigned earlier = 0; earlier <= stage; earlier++)
            distance[node][earlier] = best;
    }
    return changed;
}

/* The ways that begin a shortest path; if `considerate`, only those that bind no other node. */
static unsigned list_shortest(struct choices *choices, uint32_t node, bool considerate)
{
    const struct turns *turns = choices->turns;
    struct way *list = &choices->lists[choices->net->nodes[node].first_channel];
    uint16_t(*distance)[8] = choices->distance;
    unsigned wanted = choices_hops(choices, node), count = 0;
    uint32_t end = turns->first_way[(node + 1) * STAGE_COUNT];

    for (uint32_t i = turns->first_way[node * STAGE_COUNT + choices->floor[node]]; i < end; i++) {
        struct way way = turns->ways[i];
        if (distance[way.to][way.stage] + 1U == wanted &&
            !(considerate && choices->earliest[way.to] < way.stage))
            list[count++] = way;
    }
    choices->ways[node] = list;
    return count;
}

/* The considerate list without copying, if its ways stand together; otherwise returns 0. */
static unsigned point_at_shortest(struct choices *choices, uint32_t node)
{
    const struct turns *turns = choices->turns;
    unsigned wanted = choices_hops(choices, node), count = 0;

    FOR_EACH_BIT (stage, turns->stages_used >> choices->floor[node] << choices->floor[node]) {
        const struct bundle_view *view = view_of(choices, node, stage);

        if (!view || view->hops != wanted || view->count == 0)
            continue;
        if (count > 0 || view->last - view->first + 1 != view->count)
            return 0;
        count = view->count;
        choices->ways[node] =
            &turns->ways[turns->first_way[(size_t)node * STAGE_COUNT + stage] + view->first];
    }
    return count;
}

/*
 * Packets reach the next node in their channel's stage, so that node must not choose an earlier
 * one. If it already has, it goes on the stack to choose anew. Returns the stack's new depth.
 */
static uint32_t list_choices(struct choices *choices, uint32_t node, uint32_t depth)
{
    unsigned count = point_at_shortest(choices, node);

    if (count == 0)
        count = list_shortest(choices, node, true);
    if (count > 0) {
        choices->count[node] = count;
        return depth;
    }
    choices->count[node] = count = list_shortest(choices, node, false);
    for (unsigned k = 0; k < count; k++) {
        struct way way = choices->ways[node][k];

        if (choices->floor[way.to] >= way.stage)
            continue;
        choices->floor[way.to] = way.stage;
        if (choices->count[way.to] && choices->ways[way.to]->stage < way.stage)
            choices->stack[depth++] = way.to;
    }
    return depth;
}

/* Returns whether every open node has a way. */
static bool find(struct choices *choices, const struct target *target, const struct column *column)
{
    bool complete = true;

    start(choices, target, column);
    for (int stage = STAGE_COUNT - 1; stage >= 0; stage--)
        while (choices->turns->stages_used >> stage & 1 && relax_stage(choices, stage) &&
               choices->turns->any_turn)
            continue;
    choices->pass++;
    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t depth = list_choices(choices, choices->open[i], 0);
        while (depth > 0)
            depth = list_choices(choices, choices->stack[depth - 1], depth - 1);
        complete &= choices->count[choices->open[i]] > 0;
    }
    return complete;
}

void choices_find_all(struct choices *choices, const struct target *target)
{
    bool fits_everywhere = target->lid < choices->net->least_capacity;

    if (fits_everywhere && choices->all_open_for == target->node)
        return;
    find(choices, target, NULL);
    if (fits_everywhere)
        choices->all_open_for = target->node;
}

/* Of the node's neighbours that have a path, the one nearest the LID; or NO_NODE. */
static uint32_t nearest_neighbour(const struct column *column, uint32_t node)
{
    uint32_t best = NO_NODE;
    unsigned least = FAR;

    FOR_EACH_CHANNEL (c, column->net, node) {
        uint32_t peer = column->net->channels[c].to;
        if (column->hops[peer] > 0 && column->hops[peer] < least) {
            least = column->hops[peer];
            best = peer;
        }
    }
    return best;
}

/* Strikes out the path of one neighbour of each node that has no way, or with `all` every path. */
static void strike_paths(const struct choices *choices, struct column *column, bool all)
{
    uint32_t kept = 1;

    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t node = choices->open[i];
        uint32_t peer = choices->count[node] ? NO_NODE : nearest_neighbour(column, node);
        if (peer != NO_NODE)
            column->hops[peer] = FAR;
    }
    for (uint32_t i = 1; i < column->sound_count; i++) {
        uint32_t node = column->sound[i];

        if (all || column->hops[column->next[node]] == FAR)
            column->hops[node] = FAR;
        if (column->hops[node] != FAR)
            column->sound[kept++] = node;
    }
    column->sound_count = kept;
}

void choices_find_missing(struct choices *choices, const struct target *target,
                          struct column *column)
{
    for (unsigned tries = 1; column->sound_count > 1; tries++) {
        if (find(choices, target, column))
            return;
        strike_paths(choices, column, tries == MAX_TRIES);
    }
    choices_find_all(choices, target);
}

/* The length of the path that begins with this way, or FAR. Allowed turns cannot loop. */
static unsigned hops_from(const struct choices *choices, const struct route_tables *tables,
                          const struct target *target, struct way way)
{
    const struct net *net = choices->net;
    uint32_t node = way.to;
    unsigned hops = 1;

    for (unsigned stage = way.stage; node != target->node; hops++) {
        struct outlet outlet = *net_outlet(net, node, net_row(net, tables, node)[target->lid]);

        if (outlet.channel == NO_CHANNEL || choices->turns->stage[outlet.channel] < stage)
            return FAR;
        stage = choices->turns->stage[outlet.channel];
        node = outlet.to;
    }
    return hops;
}

bool choices_find_lone(struct choices *choices, const struct route_tables *tables,
                       const struct target *target, uint32_t node)
{
    const struct net *net = choices->net;
    const uint32_t *first = &choices->turns->first_way[(size_t)node * STAGE_COUNT];
    struct way *list = &choices->lists[net->nodes[node].first_channel];
    unsigned least = FAR, count = 0;

    for (uint32_t i = first[0]; i < first[STAGE_COUNT]; i++) {
        struct way way = choices->turns->ways[i];
        unsigned hops = hops_from(choices, tables, target, way);

        if (net_outlet(net, way.to, net_row(net, tables, way.to)[target->lid])->to == node)
            return false;
        if (hops < least)
            count = 0;
        if (hops <= least)
            list[count++] = way;
        least = MIN(least, hops);
    }
    choices->all_open_for = NO_NODE;
    choices->open[0] = node;
    choices->open_count = 1;
    choices->ways[node] = list;
    choices->count[node] = count;
    choices->floor[node] = 0;
    choices->distance[node][0] = least;
    return least != FAR;
}

void choices_sort(struct choices *choices)
{
    uint32_t *sorted = choices->stack, count = 0;

    memset(choices->entries, 0, choices->net->node_count * sizeof *choices->entries);
    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t node = choices->open[i];
        for (unsigned k = 0; k < choices->count[node]; k++)
            choices->entries[choices->ways[node][k].to]++;
    }
    for (uint32_t i = 0; i < choices->open_count; i++)
        if (choices->entries[choices->open[i]] == 0)
            sorted[count++] = choices->open[i];
    for (uint32_t i = 0; i < count; i++) {
        for (unsigned k = 0; k < choices->count[sorted[i]]; k++) {
            uint32_t next = choices->ways[sorted[i]][k].to;
            if (--choices->entries[next] == 0 && choices->count[next])
                sorted[count++] = next;
        }
    }
    assert(count == choices->open_count);
    memcpy(choices->open, sorted, count * sizeof *sorted);
}
