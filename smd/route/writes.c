/*
 * While tables change, each switch holds a LID's old entry or its new one. Most often no mixture of
 * the two can loop, and the order does not matter. Otherwise a switch on a possible loop waits for
 * those further along its new path, so that a packet which has met one new entry meets no old one.
 */
#include "smd/route/writes.h"

#include "smd/route/column.h"

/* An entry that must be written in one particular wave. */
struct timed_entry {
    uint32_t at;
    uint16_t lid;
    uint16_t wave;
};

struct ordering {
    const struct net *net;
    const struct route_tables *tables;
    struct route_writes writes;
    size_t write_capacity;
    bool *differs; /* by switch, then block */

    struct timed_entry *timed; /* of the block in hand */
    size_t timed_count, timed_capacity;

    /* For the block in hand: the switches on which it changes, in order. */
    struct change {
        uint32_t at;
        uint64_t diverted; /* the LIDs that it turns off a link */
    } * changes;
    uint32_t change_count;

    /* For the LID in hand, by node. */
    struct column column;
    uint32_t *entries; /* how many old and new entries of remaining nodes lead to it */
    uint16_t *ready;   /* the first wave in which all of its new path is in place */
    uint32_t *queue;
    bool *reached; /* it is in `region` */
    uint32_t *region, region_count;
};

/* The nodes that one node's old and new entries lead to. Returns how many. */
static unsigned successors(const struct ordering *ordering, uint32_t node, uint16_t lid,
                           uint32_t next[2])
{
    const struct net *net = ordering->net;
    const struct route_switch *entry = net_switch(net, node);
    unsigned count = 0;

    if (lid >= entry->lft_capacity)
        return 0;
    uint32_t before = net_outlet(net, node, previous_port(entry, lid))->to;
    uint32_t after = net_outlet(net, node, net_row(net, ordering->tables, node)[lid])->to;
    if (before != NO_NODE)
        next[count++] = before;
    if (after != NO_NODE && after != before)
        next[count++] = after;
    return count;
}

static void reach(struct ordering *ordering, uint32_t node)
{
    if (ordering->reached[node])
        return;
    ordering->reached[node] = true;
    ordering->entries[node] = 0;
    ordering->region[ordering->region_count++] = node;
}

/* New entries alone make no loop, so any loop lies downstream of a node that is diverted. */
static void find_region(struct ordering *ordering, uint16_t lid)
{
    uint32_t next[2];

    while (ordering->region_count > 0)
        ordering->reached[ordering->region[--ordering->region_count]] = false;
    for (uint32_t i = 0; i < ordering->change_count; i++)
        if (ordering->changes[i].diverted >> lid % ROUTE_BLOCK & 1)
            reach(ordering, ordering->net->node_of_switch[ordering->changes[i].at]);
    for (uint32_t i = 0; i < ordering->region_count; i++) {
        for (unsigned k = successors(ordering, ordering->region[i], lid, next); k-- > 0;) {
            reach(ordering, next[k]);
            ordering->entries[next[k]]++;
        }
    }
}

/* Peels off the nodes that nothing leads to. Those on a loop remain; returns whether any do. */
static bool find_risk(struct ordering *ordering, uint16_t lid)
{
    uint32_t peeled = 0, next[2];

    find_region(ordering, lid);
    for (uint32_t i = 0; i < ordering->region_count; i++)
        if (ordering->entries[ordering->region[i]] == 0)
            ordering->queue[peeled++] = ordering->region[i];
    for (uint32_t i = 0; i < peeled; i++)
        for (unsigned k = successors(ordering, ordering->queue[i], lid, next); k-- > 0;)
            if (--ordering->entries[next[k]] == 0)
                ordering->queue[peeled++] = next[k];
    return peeled < ordering->region_count;
}

static void time_entries(struct ordering *ordering, const struct target *target)
{
    const struct net *net = ordering->net;
    struct column *new = &ordering->column;

    if (!find_risk(ordering, target->lid))
        return;
    column_read(new, ordering->tables, target->lid);
    column_trace(new, target, NULL);
    for (uint32_t i = 0; i < new->sound_count; i++) {
        uint32_t node = new->sound[i];
        uint16_t wave = i ? ordering->ready[new->next[node]] : 0;
        /* An entry that dropped packets matters too: written early, it could close a loop. */
        bool timed = ordering->reached[node] && ordering->entries[node] &&
                     previous_port(net_switch(net, node), target->lid) != new->port[node];

        ordering->ready[node] = wave + timed;
        if (!timed)
            continue;
        ordering->timed = grow(ordering->timed, &ordering->timed_capacity,
                               ordering->timed_count + 1, sizeof *ordering->timed);
        ordering->timed[ordering->timed_count++] =
            (struct timed_entry){.at = net->nodes[node].index, .lid = target->lid, .wave = wave};
    }
}

/* Table after table, which is much quicker than block after block. */
static void compare_tables(void *context, struct share *share)
{
    const struct ordering *ordering = context;
    const struct net *net = ordering->net;
    uint8_t spare[ROUTE_BLOCK];

    for (size_t at; share_next(share, &at);) {
        const uint8_t *row = route_table(ordering->tables, at);
        size_t blocks = ordering->tables->lid_count / ROUTE_BLOCK;

        for (size_t block = 0; block < blocks; block++)
            ordering->differs[at * blocks + block] =
                memcmp(previous_block(&net->graph->switches[at], block, spare),
                       row + block * ROUTE_BLOCK, ROUTE_BLOCK) != 0;
    }
}

/* Returns the LIDs that some switch turns off a link. */
static uint64_t list_changes(struct ordering *ordering, size_t block)
{
    const struct net *net = ordering->net;
    size_t blocks = ordering->tables->lid_count / ROUTE_BLOCK;
    uint8_t spare[ROUTE_BLOCK];
    uint64_t diverted = 0;

    ordering->change_count = 0;
    for (uint32_t at = 0; at < net->node_count; at++) {
        if (!ordering->differs[at * blocks + block])
            continue;
        struct change *change = &ordering->changes[ordering->change_count++];
        *change = (struct change){.at = at};
        if (!net->graph->switches[at].previous)
            continue;
        const uint8_t *before = previous_block(&net->graph->switches[at], block, spare);
        const uint8_t *after = route_table(ordering->tables, at) + block * ROUTE_BLOCK;
        for (unsigned i = 0; i < ROUTE_BLOCK; i++)
            if (before[i] != after[i] &&
                net_channel(net, net->node_of_switch[at], before[i]) != NO_CHANNEL)
                change->diverted |= 1ULL << i;
        diverted |= change->diverted;
    }
    return diverted;
}

static void add_write(struct ordering *ordering, struct route_write write)
{
    struct route_writes *writes = &ordering->writes;

    writes->list = grow(writes->list, &ordering->write_capacity, writes->count + 1, sizeof write);
    writes->list[writes->count++] = write;
    writes->wave_count = MAX(writes->wave_count, write.wave + 1U);
}

/* One write for each wave that the block's timed entries name; the other entries join the first. */
static void add_timed_writes(struct ordering *ordering, const struct timed_entry *timed,
                             size_t count)
{
    uint64_t held = 0;

    for (size_t i = count; i-- > 0;) {
        if (i + 1 == count || timed[i].wave != timed[i + 1].wave)
            add_write(ordering, (struct route_write){.at = timed[i].at,
                                                     .block = timed[i].lid / ROUTE_BLOCK,
                                                     .wave = timed[i].wave,
                                                     .held = held});
        held |= 1ULL << timed[i].lid % ROUTE_BLOCK;
    }
}

static int compare_timed(const void *left, const void *right)
{
    const struct timed_entry *a = left, *b = right;

    return a->at != b->at ? COMPARE(a->at, b->at) : COMPARE(a->wave, b->wave);
}

static void order_block(struct ordering *ordering, size_t block)
{
    const struct net *net = ordering->net;
    uint64_t diverted = list_changes(ordering, block);
    size_t next = 0;

    ordering->timed_count = 0;
    for (size_t lid = block * ROUTE_BLOCK; diverted && lid < net->lid_count; lid++, diverted >>= 1)
        if (diverted & 1 && net->target_of_lid[lid].node != NO_NODE)
            time_entries(ordering, &net->target_of_lid[lid]);
    if (ordering->timed_count)
        qsort(ordering->timed, ordering->timed_count, sizeof *ordering->timed, compare_timed);

    for (uint32_t i = 0; i < ordering->change_count; i++) {
        uint32_t at = ordering->changes[i].at;
        size_t first = next;

        while (next < ordering->timed_count && ordering->timed[next].at == at)
            next++;
        if (next > first)
            add_timed_writes(ordering, ordering->timed + first, next - first);
        else
            add_write(ordering, (struct route_write){.at = at, .block = block});
    }
}

struct route_writes writes_order(const struct net *net, const struct route_tables *tables)
{
    size_t count = net->node_count, blocks = tables->lid_count / ROUTE_BLOCK;
    struct ordering ordering = {.net = net,
                                .tables = tables,
                                .differs = net_alloc(net, count * blocks, sizeof(bool)),
                                .changes = BY_NODE(net, struct change),
                                .column = column_new(net),
                                .entries = BY_NODE(net, uint32_t),
                                .ready = BY_NODE(net, uint16_t),
                                .queue = BY_NODE(net, uint32_t),
                                .reached = BY_NODE(net, bool),
                                .region = BY_NODE(net, uint32_t)};

    parallel_run(net, count, compare_tables, &ordering);
    for (size_t block = 0; block < blocks; block++)
        order_block(&ordering, block);
    free(ordering.timed);
    return ordering.writes;
}

struct route_writes route_order_writes(const struct route_graph *graph,
                                       const struct route_tables *tables)
{
    struct net net;

    net_build(&net, graph, EVERY_LINK, 1);
    struct route_writes writes = writes_order(&net, tables);
    net_free(&net);
    return writes;
}

void route_write_data(const struct route_graph *graph, const struct route_tables *tables,
                      const struct route_write *write, uint8_t data[ROUTE_BLOCK])
{
    size_t first = (size_t)write->block * ROUTE_BLOCK;

    memcpy(data, route_table(tables, write->at) + first, ROUTE_BLOCK);
    FOR_EACH_BIT (i, write->held)
        data[i] = previous_port(&graph->switches[write->at], first + i);
}
