#include "smd/route/load.h"

/* Moves the packets of the first `count` queued nodes one hop. Returns the queue's new length. */
static uint32_t advance(struct flow *flow, const struct route_tables *tables, uint16_t lid,
                        uint32_t count)
{
    const struct net *net = flow->net;
    size_t first = flow->step_count, end = first;

    flow->steps = grow(flow->steps, &flow->step_capacity, first + count, sizeof *flow->steps);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = flow->queue[i];
        struct outlet outlet = *net_outlet(net, node, net_row(net, tables, node)[lid]);
        if (outlet.channel != NO_CHANNEL)
            flow->steps[end++] =
                (struct flow_step){outlet.channel, node, outlet.to, flow->waiting[node]};
        flow->waiting[node] = 0;
    }
    count = 0;
    for (size_t i = first; i < end; i++) {
        uint32_t next = flow->steps[i].to;
        if (flow->waiting[next] == 0)
            flow->queue[count++] = next;
        flow->waiting[next] += flow->steps[i].hosts;
    }
    flow->step_count = end;
    return count;
}

void flow_follow(struct flow *flow, const struct route_tables *tables, const struct target *target)
{
    const struct net *net = flow->net;
    uint32_t count = net->source_count;

    flow->step_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        flow->queue[i] = net->sources[i];
        flow->waiting[net->sources[i]] = net->nodes[net->sources[i]].hosts;
    }
    for (unsigned hop = 0; count > 0 && hop < net->node_count; hop++)
        count = advance(flow, tables, target->lid, count);
    while (count > 0)
        flow->waiting[flow->queue[--count]] = 0;
}

struct counting {
    const struct net *net;
    const struct route_tables *tables;
    uint64_t *load;
    /* The nodes with hosts. Those that are cabled alike, as a pod's leaves are, stand together. */
    struct source {
        uint64_t cabling; /* a hash of where each port leads */
        uint32_t node;
    } * sources;
};

/* The packets of all hosts to one block of LIDs. It reads along the tables, which is quicker. */
struct wave {
    const struct net *net;
    const struct route_tables *tables;
    size_t first_lid;
    uint64_t *load;                   /* by channel */
    uint64_t *pending;                /* by node: the LIDs for which packets are there */
    uint32_t (*waiting)[ROUTE_BLOCK]; /* by node and LID: how many hosts' */
};

static const uint8_t *block_of(const struct wave *wave, uint32_t node)
{
    return net_row(wave->net, wave->tables, node) + wave->first_lid;
}

static inline void arrive(const struct wave *wave, uint32_t node, unsigned i, uint32_t hosts)
{
    wave->waiting[node][i] += hosts;
    wave->pending[node] |= 1ULL << i;
}

/* Sends from as many sources at once as are cabled and routed alike, and returns the next. */
static const struct source *send_from_hosts(const struct wave *wave, const struct source *first,
                                            const struct source *end, uint64_t lids)
{
    const struct net *net = wave->net;
    const uint8_t *ports = block_of(wave, first->node);
    const struct source *source = first;
    uint8_t lids_by_port[PORT_SLOTS] = {0};
    uint32_t hosts = 0;

    FOR_EACH_BIT (i, lids)
        lids_by_port[ports[i]]++;
    do {
        uint64_t own = net->nodes[source->node].hosts;

        FOR_EACH_CHANNEL (c, net, source->node)
            wave->load[c] += own * lids_by_port[net->channels[c].port];
        hosts += own;
    } while (++source < end && source->cabling == first->cabling &&
             memcmp(block_of(wave, source->node), ports, ROUTE_BLOCK) == 0);
    FOR_EACH_BIT (i, lids) {
        uint32_t next = net_outlet(net, first->node, ports[i])->to;
        if (next != NO_NODE)
            arrive(wave, next, i, hosts);
    }
    return source;
}

/* Returns whether any packets were waiting. */
static bool send_waiting(const struct wave *wave)
{
    const struct net *net = wave->net;
    bool any = false;

    for (uint32_t node = 0; node < net->node_count; node++) {
        uint64_t lids = wave->pending[node];
        if (!lids)
            continue;
        const uint8_t *ports = block_of(wave, node);
        any = true;
        wave->pending[node] = 0;
        FOR_EACH_BIT (i, lids) {
            struct outlet outlet = *net_outlet(net, node, ports[i]);
            if (outlet.channel != NO_CHANNEL) {
                wave->load[outlet.channel] += wave->waiting[node][i];
                arrive(wave, outlet.to, i, wave->waiting[node][i]);
            }
            wave->waiting[node][i] = 0;
        }
    }
    return any;
}

static void count_block(const struct counting *counting, struct wave *wave, size_t block)
{
    const struct net *net = wave->net;
    const struct source *end = counting->sources + net->source_count;
    uint64_t lids = 0;

    wave->first_lid = block * ROUTE_BLOCK;
    for (unsigned i = 0; i < ROUTE_BLOCK; i++)
        lids |= (uint64_t)net->target_of_lid[wave->first_lid + i].host << i;
    for (const struct source *source = counting->sources; lids && source < end;)
        source = send_from_hosts(wave, source, end, lids);
    for (uint32_t hop = 0; hop < net->node_count; hop++)
        if (!send_waiting(wave))
            return;
    /* What is left circles. */
    memset(wave->pending, 0, net->node_count * sizeof *wave->pending);
    memset(wave->waiting, 0, net->node_count * sizeof *wave->waiting);
}

static void count_blocks(void *context, struct share *share)
{
    struct counting *counting = context;
    const struct net *net = counting->net;
    struct wave wave = {.net = net,
                        .tables = counting->tables,
                        .load = BY_CHANNEL(net, uint64_t),
                        .pending = BY_NODE(net, uint64_t),
                        .waiting = BY_NODE(net, uint32_t[ROUTE_BLOCK])};

    for (size_t block; share_next(share, &block);)
        count_block(counting, &wave, block);
    for (uint32_t c = 0; c < net->channel_count; c++)
        __atomic_fetch_add(&counting->load[c], wave.load[c], __ATOMIC_RELAXED);
}

static int compare_sources(const void *left, const void *right)
{
    const struct source *a = left, *b = right;

    return a->cabling != b->cabling ? COMPARE(a->cabling, b->cabling) : COMPARE(a->node, b->node);
}

static struct source *list_sources(const struct net *net)
{
    struct source *sources = BY_NODE(net, struct source);

    for (uint32_t i = 0; i < net->source_count; i++) {
        sources[i].node = net->sources[i];
        FOR_EACH_CHANNEL (c, net, net->sources[i]) {
            uint64_t state = (uint64_t)net->channels[c].to << 8 | net->channels[c].port;
            sources[i].cabling += random_next(&state);
        }
    }
    qsort(sources, net->source_count, sizeof *sources, compare_sources);
    return sources;
}

uint64_t *load_count(const struct net *net, const struct route_tables *tables)
{
    uint64_t *load = BY_CHANNEL(net, uint64_t);
    const void *mark = net_mark(net);

    parallel_run(net, MIN(net->lid_count, tables->lid_count) / ROUTE_BLOCK, count_blocks,
                 &(struct counting){net, tables, load, list_sources(net)});
    net_release(net, mark);
    return load;
}

double load_peak(const struct net *net, const uint64_t *load)
{
    double peak = 0;

    for (uint32_t c = 0; c < net->channel_count; c++)
        peak = MAX(peak, (double)load[c] * net->channels[c].slowness);
    return peak;
}

double load_busiest(const struct net *net, const struct route_tables *tables)
{
    return load_peak(net, load_count(net, tables));
}
