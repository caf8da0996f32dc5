/*
 * Looks at single hops only, one table after another. A forwarding loop is also a circle of
 * channels that wait for each other, so without such a circle or a dead end, every packet arrives.
 */
#include "smd/route/check.h"

#include <stdio.h>

#include "base/bits.h"
#include "smd/route/column.h"

struct scanning {
    const struct net *net;
    const struct route_tables *tables;
    const bool *only;
    struct scan scan;
};

/* One switch's table, and by port those of its neighbours. */
struct view {
    uint32_t node;
    const uint8_t *row;
    const uint8_t *next_row[PORT_SLOTS];
    uint32_t next_capacity[PORT_SLOTS];
    /* [port][next port]: some LID leaves the switch by the one, and its neighbour by the other. */
    bool (*turn)[PORT_SLOTS];
};

static void mark_dead_end(const struct scanning *scanning, size_t lid)
{
    __atomic_store_n(&scanning->scan.dead_end[lid], true, __ATOMIC_RELAXED);
}

static void scan_entry(const struct scanning *scanning, const struct view *view, size_t lid)
{
    const struct net *net = scanning->net;
    uint32_t home = net->target_of_lid[lid].node;
    uint8_t port = view->row[lid];

    if (lid < view->next_capacity[port])
        view->turn[port][view->next_row[port][lid]] = true;
    if (!view->next_row[port] && home != view->node &&
        net->nodes[home].part == net->nodes[view->node].part)
        mark_dead_end(scanning, lid);
}

/* For a block whose LIDs are all in use, and fit every switch. Most of a check is spent here. */
static void scan_full_block(const struct scanning *scanning, const struct view *view, size_t first)
{
    bool(*turn)[PORT_SLOTS] = view->turn;
    const uint8_t *row = view->row;

#pragma GCC unroll 8
    for (size_t lid = first; lid < first + ROUTE_BLOCK; lid++) {
        uint8_t port = row[lid];
        const uint8_t *next_row = view->next_row[port];

        if (__builtin_expect(next_row != NULL, 1))
            turn[port][next_row[lid]] = true;
        else
            scan_entry(scanning, view, lid);
    }
}

static void note_turns(const struct scanning *scanning, const struct view *view)
{
    const struct net *net = scanning->net;

    FOR_EACH_CHANNEL (c, net, view->node) {
        bool *turn = view->turn[net->channels[c].port];
        uint32_t next = net->channels[c].to;

        FOR_EACH_CHANNEL (onward, net, next) {
            uint8_t port = net->channels[onward].port;
            if (turn[port])
                bit_set(scanning->scan.onward[c], port);
        }
        memset(turn, 0, PORT_SLOTS);
    }
}

static void scan_table(const struct scanning *scanning, struct view *view, size_t end)
{
    const struct net *net = scanning->net;

    FOR_EACH_CHANNEL (c, net, view->node) {
        const struct channel *channel = &net->channels[c];
        view->next_row[channel->port] = net_row(net, scanning->tables, channel->to);
        view->next_capacity[channel->port] = net->nodes[channel->to].capacity;
    }
    for (size_t first = 0; first < end; first += ROUTE_BLOCK) {
        uint64_t used = net->used[first / ROUTE_BLOCK];

        if (used == UINT64_MAX && first + ROUTE_BLOCK <= net->least_capacity) {
            scan_full_block(scanning, view, first);
            continue;
        }
        FOR_EACH_BIT (i, used)
            if (first + i < end)
                scan_entry(scanning, view, first + i);
    }
    note_turns(scanning, view);
}

static void scan_nodes(void *context, struct share *share)
{
    const struct scanning *scanning = context;
    const struct net *net = scanning->net;
    bool(*turn)[PORT_SLOTS] = net_alloc(net, PORT_SLOTS, sizeof *turn);

    for (size_t node; share_next(share, &node);) {
        const struct net_node *entry = &net->nodes[node];
        const uint8_t *row = net_row(net, scanning->tables, node);
        size_t end = MIN(MIN(net->lid_count, scanning->tables->lid_count), entry->capacity);

        for (uint32_t t = entry->first_target; t < entry->target_end; t++)
            if (net->targets[t].lid < end && row[net->targets[t].lid] != net->targets[t].port)
                mark_dead_end(scanning, net->targets[t].lid);
        if (!scanning->only || scanning->only[node])
            scan_table(scanning, &(struct view){.node = node, .row = row, .turn = turn}, end);
    }
}

struct scan scan_take(const struct net *net, const struct route_tables *tables, const bool *only)
{
    struct scan scan = {net_alloc(net, net->lid_count, sizeof *scan.dead_end),
                        BY_CHANNEL(net, uint64_t[PORT_WORDS])};

    parallel_run(net, net->node_count, scan_nodes, &(struct scanning){net, tables, only, scan});
    return scan;
}

/* A depth-first search of the channels. The sets are of ports, by node. */
struct search {
    const struct net *net;
    struct scan scan;
    uint64_t (*entered)[PORT_WORDS];
    uint64_t (*finished)[PORT_WORDS]; /* of those; the others are on the stack */
};

/* A channel that this one's packets go on by, and that is not finished; or NO_CHANNEL. */
static uint32_t next_unfinished(const struct search *search, uint32_t channel)
{
    uint32_t node = search->net->channels[channel].to;
    uint64_t ports[PORT_WORDS];

    for (size_t i = 0; i < PORT_WORDS; i++)
        ports[i] = search->scan.onward[channel][i] & ~search->finished[node][i];
    return BITS_ANY(ports) ? net_channel(search->net, node, BITS_FIRST(ports)) : NO_CHANNEL;
}

/* Returns a channel that waits for itself in a circle, or NO_CHANNEL. */
static uint32_t find_circle(const struct net *net, struct scan scan)
{
    struct search search = {net, scan, BY_NODE(net, uint64_t[PORT_WORDS]),
                            BY_NODE(net, uint64_t[PORT_WORDS])};
    uint32_t *stack = net_alloc(net, net->channel_count + 1, sizeof *stack);

    for (uint32_t start = 0; start < net->channel_count; start++) {
        stack[0] = start;
        for (uint32_t depth = 1; depth > 0;) {
            const struct channel *top = &net->channels[stack[depth - 1]];
            uint32_t next = next_unfinished(&search, stack[depth - 1]);

            bit_set(search.entered[top->from], top->port);
            if (next == NO_CHANNEL) {
                bit_set(search.finished[top->from], top->port);
                depth--;
            } else if (bit_test(search.entered[top->to], net->channels[next].port)) {
                return next;
            } else {
                stack[depth++] = next;
            }
        }
    }
    return NO_CHANNEL;
}

static void describe(struct route_verdict *verdict, const struct column *column,
                     const struct target *target)
{
    const struct net *net = column->net;

    for (uint32_t node = 0; node < net->node_count && !verdict->problem[0]; node++)
        if (column->hops[node] == FAR && net->nodes[node].part == net->nodes[target->node].part)
            snprintf(verdict->problem, sizeof verdict->problem,
                     "LID %u %s from switch 0x%016" PRIx64, target->lid,
                     column->loops ? "has a forwarding loop and is lost" : "is unreachable",
                     net->nodes[node].guid);
}

static void judge_lids(const struct net *net, const struct route_tables *tables,
                       const struct scan *scan, struct route_verdict *verdict)
{
    struct column column = column_new(net);

    for (uint32_t lid = 0; lid < net->lid_count; lid++) {
        const struct target *target = &net->target_of_lid[lid];
        if (target->node == NO_NODE)
            continue;
        bool fits = lid < net->least_capacity;
        bool lost = fits && (scan->dead_end[lid] || lid >= tables->lid_count);
        verdict->beyond_capacity += !fits;
        verdict->unreachable += lost;
        if (!verdict->credit_loop && (!lost || verdict->problem[0]))
            continue;
        column_read(&column, tables, lid);
        column_trace(&column, target, NULL);
        verdict->looping += column.loops;
        if (lost || column.loops)
            describe(verdict, &column, target);
    }
}

bool check_scan(const struct net *net, const struct route_tables *tables, struct scan scan,
                struct route_verdict *verdict)
{
    uint32_t circle = find_circle(net, scan);

    *verdict = (struct route_verdict){.credit_loop = circle != NO_CHANNEL};
    judge_lids(net, tables, &scan, verdict);
    if (circle != NO_CHANNEL && !verdict->problem[0])
        snprintf(verdict->problem, sizeof verdict->problem,
                 "a credit loop runs through port %u of switch 0x%016" PRIx64,
                 net->channels[circle].port, net->nodes[net->channels[circle].from].guid);
    return !verdict->unreachable && !verdict->credit_loop;
}

bool check_has_credit_loop(const struct net *net, const struct route_tables *tables)
{
    return find_circle(net, scan_take(net, tables, NULL)) != NO_CHANNEL;
}

bool route_check(const struct route_graph *graph, const struct route_tables *tables,
                 unsigned threads, struct route_verdict *verdict)
{
    struct net net;

    net_build(&net, graph, EVERY_LINK, threads);
    bool sound = check_scan(&net, tables, scan_take(&net, tables, NULL), verdict);
    net_free(&net);
    return sound;
}
