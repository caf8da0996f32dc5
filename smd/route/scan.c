#include "smd/route/scan.h"

#include "base/bits.h"
#include "smd/route/parallel.h"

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
    bool(*turn)[PORT_SLOTS] = xcalloc(PORT_SLOTS, sizeof *turn);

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
    free(turn);
}

struct scan scan_take(const struct net *net, const struct route_tables *tables, const bool *only)
{
    struct scanning scanning = {.net = net, .tables = tables, .only = only};

    scanning.scan.dead_end = xcalloc(net->lid_count, sizeof *scanning.scan.dead_end);
    scanning.scan.onward = xcalloc(net->channel_count, sizeof *scanning.scan.onward);
    parallel_run(net->threads, net->node_count, scan_nodes, &scanning);
    return scanning.scan;
}

void scan_free(struct scan *scan)
{
    free(scan->dead_end);
    free(scan->onward);
    *scan = (struct scan){0};
}
