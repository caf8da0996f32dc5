#include "smd/route/net.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_LMC 7
#define MAX_THREADS 16
#define ITEMS_PER_THREAD 16 /* with fewer, starting a thread costs more than it saves */

struct pool {
    struct block {
        struct block *older;
        max_align_t data[];
    } * _Atomic newest;
};

void *net_alloc(const struct net *net, size_t count, size_t size)
{
    struct block *block = xcalloc(1, sizeof *block + count * size);

    block->older = atomic_exchange(&net->pool->newest, block);
    return block->data;
}

const void *net_mark(const struct net *net)
{
    return net->pool->newest;
}

void net_release(const struct net *net, const void *mark)
{
    while (net->pool->newest != mark)
        free(atomic_exchange(&net->pool->newest, net->pool->newest->older));
}

static int compare_nodes(const void *left, const void *right)
{
    const struct net_node *a = left, *b = right;

    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->index, b->index);
}

static void add_nodes(struct net *net)
{
    const struct route_graph *graph = net->graph;

    net->node_count = (uint32_t)graph->switch_count;
    net->nodes = BY_NODE(net, struct net_node);
    net->node_of_switch = BY_NODE(net, uint32_t);
    net->least_capacity = ROUTE_LID_LIMIT;
    for (uint32_t i = 0; i < net->node_count; i++) {
        const struct route_switch *entry = &graph->switches[i];
        net->nodes[i] =
            (struct net_node){.guid = entry->guid, .index = i, .capacity = entry->lft_capacity};
        net->least_capacity = MIN(net->least_capacity, entry->lft_capacity);
        net->port_end = MAX(net->port_end, MIN(entry->port_count + 1U, ROUTE_NO_PORT));
    }
    qsort(net->nodes, net->node_count, sizeof *net->nodes, compare_nodes);
    for (uint32_t node = 0; node < net->node_count; node++) {
        net->node_of_switch[net->nodes[node].index] = node;
        net->nodes[node].part = node;
    }
}

/* The other end of the cable at this port, if both ends agree that it joins two switches. */
static const struct route_link *far_end(const struct route_graph *graph, uint32_t index,
                                        unsigned port)
{
    const struct route_link *link = &graph->switches[index].links[port];

    if (port == ROUTE_NO_PORT || link->peer >= graph->switch_count || link->peer == index)
        return NULL;
    const struct route_switch *peer = &graph->switches[link->peer];
    if (link->peer_port == 0 || link->peer_port == ROUTE_NO_PORT ||
        link->peer_port > peer->port_count)
        return NULL;
    const struct route_link *back = &peer->links[link->peer_port];
    return back->peer == index && back->peer_port == port ? back : NULL;
}

static uint32_t find_part(struct net *net, uint32_t node)
{
    while (net->nodes[node].part != node) {
        net->nodes[node].part = net->nodes[net->nodes[node].part].part;
        node = net->nodes[node].part;
    }
    return node;
}

/* Marks the ports of the cables to use, with any value but NO_CHANNEL, and joins their parts. */
static void accept_links(struct net *net, bool avoided, bool only_if_needed)
{
    for (uint32_t node = 0; node < net->node_count; node++) {
        uint32_t index = net->nodes[node].index;
        const struct route_switch *entry = &net->graph->switches[index];

        for (unsigned port = 1; port <= entry->port_count; port++) {
            const struct route_link *link = &entry->links[port];
            const struct route_link *back = far_end(net->graph, index, port);
            if (!back || (link->avoid || back->avoid) != avoided)
                continue;
            net->any_avoided |= avoided;
            uint32_t peer = net->node_of_switch[link->peer];
            uint32_t a = find_part(net, node), b = find_part(net, peer);
            if (peer < node || (only_if_needed && a == b))
                continue;
            net->nodes[MAX(a, b)].part = MIN(a, b);
            net_outlet(net, node, port)->channel = 0;
            net_outlet(net, peer, link->peer_port)->channel = 0;
            net->channel_count += 2;
        }
    }
}

static void add_channels(struct net *net, enum net_links links)
{
    size_t slots = (size_t)net->node_count * (net->port_end + 1);
    uint32_t count = 0, fastest = 1;

    net->outlets = net_alloc(net, slots, sizeof *net->outlets);
    memset(net->outlets, 0xFF, slots * sizeof *net->outlets);
    accept_links(net, false, false);
    accept_links(net, true, links == ROUTABLE_LINKS);

    net->channels = BY_CHANNEL(net, struct channel);
    for (uint32_t node = 0; node < net->node_count; node++) {
        net->nodes[node].part = find_part(net, node);
        net->nodes[node].first_channel = count;
        for (unsigned port = 1; port < net->port_end; port++) {
            if (net_channel(net, node, port) == NO_CHANNEL)
                continue;
            const struct route_link *link = &net_switch(net, node)->links[port];
            fastest = MAX(fastest, link->mbps);
            *net_outlet(net, node, port) = (struct outlet){count, net->node_of_switch[link->peer]};
            net->channels[count++] =
                (struct channel){.from = node, .to = net->node_of_switch[link->peer], .port = port};
        }
        net->nodes[node].channel_end = count;
    }
    for (uint32_t c = 0; c < count; c++) {
        struct channel *channel = &net->channels[c];
        const struct route_link *link = &net_switch(net, channel->from)->links[channel->port];
        channel->reverse = net_channel(net, channel->to, link->peer_port);
        channel->slowness = link->mbps ? (float)fastest / (float)link->mbps : 1;
    }
}

static bool any_wants_no_transit(const struct route_graph *graph)
{
    for (size_t i = 0; i < graph->switch_count; i++)
        if (graph->switches[i].no_transit)
            return true;
    return false;
}

/* A switch that wants no transit is a stub, if other switches join all its neighbours. */
static void find_stubs(struct net *net)
{
    uint32_t *queue = BY_NODE(net, uint32_t), *island = BY_NODE(net, uint32_t), count = 0;

    for (uint32_t first = 0; first < net->node_count; first++) {
        if (island[first] || net_switch(net, first)->no_transit)
            continue;
        island[first] = first + 1;
        queue[count++] = first;
        while (count > 0) {
            uint32_t node = queue[--count];

            FOR_EACH_CHANNEL (c, net, node) {
                uint32_t peer = net->channels[c].to;
                if (!island[peer] && !net_switch(net, peer)->no_transit)
                    island[queue[count++] = peer] = first + 1;
            }
        }
    }
    for (uint32_t node = 0; node < net->node_count; node++) {
        struct net_node *entry = &net->nodes[node];

        entry->stub = !island[node] && entry->first_channel < entry->channel_end;
        FOR_EACH_CHANNEL (c, net, node) {
            uint32_t beyond = island[net->channels[c].to];
            entry->stub &= beyond && beyond == island[net->channels[entry->first_channel].to];
        }
        net->any_stub |= entry->stub;
    }
}

static bool is_routable(const struct net *net, const struct route_destination *destination)
{
    return destination->at < net->node_count && destination->lmc <= MAX_LMC &&
           destination->lid > 0 && destination->lid + (1 << destination->lmc) <= ROUTE_LID_LIMIT &&
           destination->port != ROUTE_NO_PORT &&
           destination->port <= net->graph->switches[destination->at].port_count &&
           !(destination->port && far_end(net->graph, destination->at, destination->port));
}

static int compare_places(const void *left, const void *right)
{
    const struct target *a = left, *b = right;

    if (a->node != b->node)
        return COMPARE(a->node, b->node);
    return a->port != b->port ? COMPARE(a->port, b->port) : COMPARE(a->lid, b->lid);
}

static void add_port(struct net *net, struct target port)
{
    struct net_node *node = &net->nodes[port.node];
    unsigned lid_end = port.base_lid + (1U << port.lmc);

    for (unsigned lid = port.base_lid; lid < lid_end; lid++)
        if (net->target_of_lid[lid].node != NO_NODE)
            return;
    if (port.host && node->hosts == 0)
        net->sources[net->source_count++] = port.node;
    if (node->target_end == 0)
        node->first_target = net->target_count;
    for (; port.lid < lid_end; port.lid++) {
        net->targets[net->target_count++] = net->target_of_lid[port.lid] = port;
        net->used[port.lid / ROUTE_BLOCK] |= 1ULL << port.lid % ROUTE_BLOCK;
    }
    node->target_end = net->target_count;
    node->hosts += port.host;
    net->host_count += port.host;
}

/* In order of place. Each port is listed by its first LID, and then gets a target for each. */
static void add_targets(struct net *net)
{
    struct target *ports = net_alloc(net, net->graph->destination_count, sizeof *ports);
    uint32_t lid_end = net->graph->least_lids;
    size_t count = 0;

    for (size_t i = 0; i < net->graph->destination_count; i++) {
        const struct route_destination *destination = &net->graph->destinations[i];
        if (!is_routable(net, destination))
            continue;
        ports[count++] = (struct target){.node = net->node_of_switch[destination->at],
                                         .lid = destination->lid,
                                         .base_lid = destination->lid,
                                         .lmc = destination->lmc,
                                         .port = destination->port,
                                         .host = destination->host};
        lid_end = MAX(lid_end, destination->lid + (1U << destination->lmc));
    }
    qsort(ports, count, sizeof *ports, compare_places);
    net->lid_count = (lid_end + ROUTE_BLOCK - 1) / ROUTE_BLOCK * ROUTE_BLOCK;
    net->targets = net_alloc(net, net->lid_count, sizeof *net->targets);
    net->target_of_lid = net_alloc(net, net->lid_count, sizeof *net->target_of_lid);
    net->used = net_alloc(net, net->lid_count / ROUTE_BLOCK, sizeof *net->used);
    net->sources = BY_NODE(net, uint32_t);
    for (uint32_t lid = 0; lid < net->lid_count; lid++)
        net->target_of_lid[lid].node = NO_NODE;
    for (size_t i = 0; i < count; i++)
        add_port(net, ports[i]);
}

void net_build(struct net *net, const struct route_graph *graph, enum net_links links,
               unsigned threads)
{
    *net = (struct net){.graph = graph, .threads = threads, .pool = xcalloc(1, sizeof *net->pool)};
    add_nodes(net);
    add_channels(net, links);
    add_targets(net);
    if (any_wants_no_transit(graph))
        find_stubs(net);
}

void net_free(struct net *net)
{
    net_release(net, NULL);
    free(net->pool);
}

uint32_t net_find(const struct net *net, uint64_t guid)
{
    const struct net_node *found =
        bsearch(&guid, net->nodes, net->node_count, sizeof *net->nodes, compare_uint64);

    return found ? (uint32_t)(found - net->nodes) : NO_NODE;
}

uint32_t net_search(const struct net *net, uint32_t *queue, uint32_t count, uint16_t *distance)
{
    memset(distance, 0xFF, net->node_count * sizeof *distance);
    for (uint32_t i = 0; i < count; i++)
        distance[queue[i]] = 0;
    for (uint32_t i = 0; i < count; i++) {
        FOR_EACH_CHANNEL (c, net, queue[i]) {
            uint32_t peer = net->channels[c].to;
            if (distance[peer] == FAR) {
                distance[peer] = distance[queue[i]] + 1;
                queue[count++] = peer;
            }
        }
    }
    return count;
}

struct route_tables net_new_tables(const struct net *net)
{
    struct route_tables tables = route_tables_allocate(net->node_count, net->lid_count);

    memset(tables.ports, ROUTE_NO_PORT, tables.switch_count * tables.lid_count);
    return tables;
}

struct share {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, struct share *share);
    void *context;
};

static void *run_worker(void *argument)
{
    struct share *share = argument;

    share->work(share->context, share);
    return NULL;
}

void parallel_run(const struct net *net, size_t item_count,
                  void (*work)(void *context, struct share *share), void *context)
{
    struct share share = {.count = item_count, .work = work, .context = context};
    size_t wanted = MIN(MIN(net->threads, MAX_THREADS), item_count / ITEMS_PER_THREAD);
    pthread_t others[MAX_THREADS];
    size_t started = 0;

    /* A thread that cannot start leaves its items to the rest. */
    while (started + 1 < wanted && pthread_create(&others[started], NULL, run_worker, &share) == 0)
        started++;
    run_worker(&share);
    while (started > 0)
        pthread_join(others[--started], NULL);
}

bool share_next(struct share *share, size_t *item)
{
    *item = atomic_fetch_add(&share->next, 1);
    return *item < share->count;
}
