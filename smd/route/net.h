/*
 * The graph as the algorithms want it: switches ("nodes") numbered in order of GUID, each direction
 * of a usable cable a "channel", and each LID a "target".
 */
#pragma once

#include "base/compare.h"
#include "smd/route/graph.h"

#define NO_CHANNEL UINT32_MAX
#define NO_NODE UINT32_MAX
#define FAR UINT16_MAX /* the distance of what cannot be reached */
#define ROUNDING 1e-9  /* loads and costs that differ by a smaller share count as equal */
#define PORT_SLOTS 256

struct channel {
    uint32_t from, to;
    uint32_t reverse;
    float slowness; /* 1 for the fabric's fastest links, 2 for half that speed */
    uint8_t port;
};

/* Where a port leads. */
struct outlet {
    uint32_t channel; /* or NO_CHANNEL */
    uint32_t to;
};

struct net_node {
    uint64_t guid;  /* first, for compare_uint64 */
    uint32_t index; /* in the graph, and so in the tables */
    uint32_t capacity;
    uint32_t part;                       /* the lowest node that it is connected to */
    uint32_t hosts;                      /* attached to it */
    uint32_t first_channel, channel_end; /* outgoing, in order of port */
    uint32_t first_target, target_end;   /* attached, in order of port */
    bool stub;                           /* routes begin and end here, but none passes through */
};

struct target {
    uint32_t node;
    uint16_t lid, base_lid;
    uint8_t lmc;
    uint8_t port;
    bool host;
};

struct net {
    const struct route_graph *graph;
    unsigned threads;
    struct pool *pool; /* see net_alloc */

    struct net_node *nodes;
    uint32_t node_count;
    uint32_t *node_of_switch;
    struct channel *channels;
    uint32_t channel_count;
    bool any_avoided; /* the graph has a link to avoid */
    bool any_stub;
    unsigned port_end;      /* no switch has a link at this port or above */
    struct outlet *outlets; /* see net_outlet */
    struct target *targets;
    uint32_t target_count;
    struct target *target_of_lid; /* copies, with NO_NODE where a LID is unused */
    uint64_t *used;               /* by block: a bit for each LID that has a target */

    uint32_t lid_count;      /* whole blocks */
    uint32_t least_capacity; /* LIDs below this fit every switch */
    uint32_t host_count;
    uint32_t *sources, source_count; /* the nodes that have hosts */
};

enum net_links {
    EVERY_LINK,     /* what packets can cross */
    ROUTABLE_LINKS, /* without those to avoid */
};

void net_build(struct net *net, const struct route_graph *graph, enum net_links links,
               unsigned threads);
void net_free(struct net *net);

/*
 * Zeroed memory that net_free frees, for any thread. Routing takes all its working arrays from
 * here, but not tables, which are large, nor what it returns to its callers.
 */
ALLOCATES void *net_alloc(const struct net *net, size_t count, size_t size);
#define BY_NODE(net, type) net_alloc(net, (net)->node_count, sizeof(type))
#define BY_CHANNEL(net, type) net_alloc(net, (net)->channel_count, sizeof(type))

/* For work that is done many times over: frees all that was allocated since the mark. */
const void *net_mark(const struct net *net);
void net_release(const struct net *net, const void *mark);

struct share;
/* Shares numbered items among the net's threads, this one included, and waits for them all. */
void parallel_run(const struct net *net, size_t item_count,
                  void (*work)(void *context, struct share *share), void *context);

/* Takes an item that no thread has had yet. Returns false when there is none. */
bool share_next(struct share *share, size_t *item);

/* NO_NODE if there is no such switch. */
uint32_t net_find(const struct net *net, uint64_t guid);

/*
 * Breadth-first search from the `count` nodes that `queue` starts with. Fills in `distance` for all
 * nodes, lists those reached in `queue`, and returns their number.
 */
uint32_t net_search(const struct net *net, uint32_t *queue, uint32_t count, uint16_t *distance);

/* Tables in which every entry drops. */
struct route_tables net_new_tables(const struct net *net);

/* Laid out port by port, because neighbouring nodes tend to send a LID by the same port. */
static inline struct outlet *net_outlet(const struct net *net, uint32_t node, uint8_t port)
{
    return &net->outlets[(size_t)MIN(port, net->port_end) * net->node_count + node];
}

static inline uint32_t net_channel(const struct net *net, uint32_t node, uint8_t port)
{
    return net_outlet(net, node, port)->channel;
}

/* Of the parallel cables between two nodes, whether this is the one at the lowest port. */
static inline bool net_is_first_cable(const struct net *net, uint32_t channel)
{
    uint32_t first = net->nodes[net->channels[channel].from].first_channel;

    while (net->channels[first].to != net->channels[channel].to)
        first++;
    return first == channel;
}

static inline uint8_t *net_row(const struct net *net, const struct route_tables *tables,
                               uint32_t node)
{
    return route_table(tables, net->nodes[node].index);
}

static inline const struct route_switch *net_switch(const struct net *net, uint32_t node)
{
    return &net->graph->switches[net->nodes[node].index];
}

static inline uint8_t previous_port(const struct route_switch *entry, size_t lid)
{
    return entry->previous && lid < entry->previous_size ? entry->previous[lid] : ROUTE_NO_PORT;
}

/* Uses `spare` where the previous table does not hold all of the block. */
static inline const uint8_t *previous_block(const struct route_switch *entry, size_t block,
                                            uint8_t *spare)
{
    size_t first = block * ROUTE_BLOCK;
    size_t end = entry->previous ? MIN(entry->previous_size, entry->lft_capacity) : 0;

    if (first + ROUTE_BLOCK <= end)
        return entry->previous + first;
    memset(spare, ROUTE_NO_PORT, ROUTE_BLOCK);
    if (first < end)
        memcpy(spare, entry->previous + first, end - first);
    return spare;
}

#define FOR_EACH_CHANNEL(c, net, node)                                                             \
    for (uint32_t c = (net)->nodes[node].first_channel; (c) < (net)->nodes[node].channel_end; (c)++)

#define FOR_EACH_BIT(i, bits)                                                                      \
    for (uint64_t i##_rest = (bits), i; i##_rest && ((i) = __builtin_ctzll(i##_rest), true);       \
         i##_rest &= i##_rest - 1)
