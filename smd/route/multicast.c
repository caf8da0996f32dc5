#include "smd/route/multicast.h"

#include "base/bits.h"
#include "smd/route/turns.h"

#define TREE_COUNT 16
#define LOT_BITS_PER_HOP 12

/* A switch's link toward the root of one spanning tree. */
struct stem {
    uint32_t parent; /* ROUTE_NO_SWITCH at a root */
    uint8_t port, parent_port;
};

/* A switch while one group's tree is cut. */
struct tally {
    bool touched;
    uint32_t members, receivers; /* here and below */
    uint32_t root;
    uint64_t ports[4];
};

struct route_forest {
    uint32_t switch_count;
    struct stem *stems; /* [tree * switch_count + switch] */
    struct tally *tallies;
    uint32_t *touched, touched_count; /* each after its parent */
};

/* How good a node's path from the root is. */
struct descent {
    bool under_orphan;
    double length; /* a slow link counts as several */
    uint64_t lot;  /* hops near the root weigh most, so that paths part as late as they can */
    unsigned hops;
};

static bool is_better(struct descent a, struct descent b)
{
    if (a.under_orphan != b.under_orphan)
        return b.under_orphan;
    return a.length != b.length ? a.length < b.length : a.lot < b.lot;
}

/* Lots depend on GUIDs and ports alone, so a failure elsewhere leaves a choice as it was. */
static struct descent extend(struct descent above, const struct net *net, uint32_t up,
                             unsigned tree)
{
    const struct channel *channel = &net->channels[up];
    uint64_t seed =
        net->nodes[channel->from].guid ^ (uint64_t)tree << 56 ^ (uint64_t)channel->port << 48;

    above.length += channel->slowness;
    above.lot += random_next(&seed) >> MIN(63, 8 + LOT_BITS_PER_HOP * above.hops);
    above.hops++;
    return above;
}

/* Only a switch that an orphan's bridge leads to is bound to a parent outside the shade. */
static uint32_t choose_stem(const struct net *net, const struct turns *turns, uint32_t node,
                            unsigned tree, struct descent *descents)
{
    const uint32_t *first = &turns->first_way[node * STAGE_COUNT];
    bool carries_bridge = first[INTO_ORPHAN] < first[INTO_ORPHAN + 1];
    uint32_t best = NO_CHANNEL;

    descents[node] = (struct descent){0};
    for (uint32_t i = first[carries_bridge ? UP : UP_IN_SHADE]; i < first[UP + 1]; i++) {
        const struct way *way = &turns->ways[i];
        struct descent above = way->stage == OUT_OF_ORPHAN ? (struct descent){.under_orphan = true}
                                                           : descents[way->to];
        struct descent descent = extend(above, net, way->channel, tree);

        if (best == NO_CHANNEL || is_better(descent, descents[node])) {
            best = way->channel;
            descents[node] = descent;
        }
    }
    return best;
}

struct route_forest *forest_grow(const struct net *net, const struct turns *turns)
{
    uint32_t count = net->node_count;
    struct descent *descents = BY_NODE(net, struct descent);
    struct route_forest *forest = xcalloc(1, sizeof *forest);

    *forest = (struct route_forest){.switch_count = count,
                                    .stems = xcalloc(count, TREE_COUNT * sizeof(struct stem)),
                                    .tallies = xcalloc(count, sizeof(struct tally)),
                                    .touched = xcalloc(count, sizeof(uint32_t))};
    for (unsigned tree = 0; tree < TREE_COUNT; tree++) {
        for (uint32_t i = 0; i < count; i++) {
            uint32_t node = turns->order[i], up = choose_stem(net, turns, node, tree, descents);
            struct stem *stem = &forest->stems[tree * count + net->nodes[node].index];

            stem->parent = ROUTE_NO_SWITCH;
            if (up != NO_CHANNEL)
                *stem = (struct stem){.parent = net->nodes[net->channels[up].to].index,
                                      .port = net->channels[up].port,
                                      .parent_port = net->channels[net->channels[up].reverse].port};
        }
    }
    return forest;
}

void route_forest_free(struct route_forest *forest)
{
    if (!forest)
        return;
    free(forest->stems);
    free(forest->tallies);
    free(forest->touched);
    free(forest);
}

/* Lists the switches from here to the root. The recursion is as deep as the tree. */
static void touch(struct route_forest *forest, const struct stem *stems, uint32_t at)
{
    if (at == ROUTE_NO_SWITCH || forest->tallies[at].touched)
        return;
    touch(forest, stems, stems[at].parent);
    forest->tallies[at].touched = true;
    forest->touched[forest->touched_count++] = at;
}

/* Adds each switch's counts to its parent's. */
static void sum_upward(struct route_forest *forest, const struct stem *stems)
{
    for (uint32_t i = forest->touched_count; i-- > 0;) {
        uint32_t at = forest->touched[i];
        if (stems[at].parent == ROUTE_NO_SWITCH)
            continue;
        forest->tallies[stems[at].parent].members += forest->tallies[at].members;
        forest->tallies[stems[at].parent].receivers += forest->tallies[at].receivers;
    }
}

/* A link is used in a direction if there is a member behind it and a receiver ahead. */
static void open_links(struct route_forest *forest, const struct stem *stems)
{
    for (uint32_t i = 0; i < forest->touched_count; i++) {
        uint32_t at = forest->touched[i];
        struct tally *below = &forest->tallies[at];

        below->root = at;
        if (stems[at].parent == ROUTE_NO_SWITCH)
            continue;
        struct tally *parent = &forest->tallies[stems[at].parent];
        const struct tally *all = &forest->tallies[parent->root];
        below->root = parent->root;
        if (all->receivers > below->receivers)
            bit_set(below->ports, stems[at].port);
        if (below->receivers && all->members > below->members)
            bit_set(parent->ports, stems[at].parent_port);
    }
}

static int compare_branches(const void *left, const void *right)
{
    const struct route_branch *a = left, *b = right;

    return COMPARE(a->at, b->at);
}

struct route_tree route_tree_build(struct route_forest *forest, uint16_t mlid,
                                   const struct route_member *members, size_t member_count)
{
    const struct stem *stems = &forest->stems[mlid % TREE_COUNT * forest->switch_count];

    forest->touched_count = 0;
    for (size_t i = 0; i < member_count; i++) {
        if (members[i].at >= forest->switch_count)
            continue;
        forest->tallies[members[i].at].members++;
        forest->tallies[members[i].at].receivers += members[i].receives;
        if (members[i].receives)
            bit_set(forest->tallies[members[i].at].ports, members[i].port);
        touch(forest, stems, members[i].at);
    }
    sum_upward(forest, stems);
    open_links(forest, stems);

    struct route_tree tree = {.branches = xcalloc(forest->touched_count, sizeof *tree.branches)};
    for (uint32_t i = 0; i < forest->touched_count; i++) {
        struct tally *tally = &forest->tallies[forest->touched[i]];

        if (BITS_ANY(tally->ports)) {
            tree.branches[tree.count].at = forest->touched[i];
            memcpy(tree.branches[tree.count++].ports, tally->ports, sizeof tally->ports);
        }
        *tally = (struct tally){0};
    }
    qsort(tree.branches, tree.count, sizeof *tree.branches, compare_branches);
    return tree;
}
