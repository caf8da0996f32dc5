#include "smd/route/fill.h"

#include "base/bits.h"
#include "smd/route/dmodk.h"
#include "smd/route/parallel.h"

#define NOTED_WAYS 64 /* for each LID, and one more for every four switches */

struct filling {
    struct draft *draft;
    struct repairs *repairs; /* NULL when all is new */
};

static bool may_choose(const struct choices *choices, uint32_t node, uint8_t port)
{
    for (unsigned k = 0; k < choices->count[node]; k++)
        if (choices->ways[node][k].port == port)
            return true;
    return false;
}

static void note_gap(const struct choices *choices, struct gap *gap)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < choices->open_count; i++)
        count += choices->count[choices->open[i]] > 1 ? choices->count[choices->open[i]] : 0;
    if (count > NOTED_WAYS + choices->net->node_count / 4)
        return;
    *gap = (struct gap){.noted = true, .ways = net_alloc(choices->net, count, sizeof *gap->ways)};
    for (unsigned hops = 1; gap->count < count; hops++) {
        for (uint32_t i = 0; i < choices->open_count; i++) {
            uint32_t node = choices->open[i];
            if (choices->count[node] <= 1 || choices_hops(choices, node) != hops)
                continue;
            memcpy(gap->ways + gap->count, choices->ways[node],
                   choices->count[node] * sizeof *gap->ways);
            gap->count += choices->count[node];
        }
    }
}

static void deliver(struct draft *draft, const struct target *target)
{
    if (target->lid < draft->net->nodes[target->node].capacity)
        net_row(draft->net, &draft->tables, target->node)[target->lid] = target->port;
}

static void repair_target(const struct filling *filling, struct choices *choices,
                          struct column *column, uint32_t target_index)
{
    struct draft *draft = filling->draft;
    const struct net *net = draft->net;
    const struct target *target = &net->targets[target_index];

    deliver(draft, target);
    column_read(column, &draft->tables, target->lid);
    column_trace(column, target, draft->turns);
    choices_find_missing(choices, target, column);
    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t node = choices->open[i];
        struct exits exits;

        if (may_choose(choices, node, column->port[node]))
            continue;
        exits_find(&exits, draft, choices, node);
        net_row(net, &draft->tables, node)[target->lid] = dmodk_port(&exits, target_index);
    }
    if (target->host)
        note_gap(choices, &filling->repairs->gaps[target->lid]);
}

static void fill_home(const struct filling *filling, struct choices *choices, uint32_t home)
{
    const struct net *net = filling->draft->net;
    uint32_t last = net->nodes[home].target_end;

    for (uint32_t first = net->nodes[home].first_target, end; first < last; first = end) {
        end = first + 1;
        while (end < last &&
               MAX(net->targets[first].lid, net->targets[end].lid) < net->least_capacity)
            end++;
        for (uint32_t t = first; t < end; t++)
            deliver(filling->draft, &net->targets[t]);
        choices_find_all(choices, &net->targets[first]);
        for (uint32_t i = 0; i < choices->open_count; i++) {
            uint32_t node = choices->open[i];
            struct exits exits;

            exits_find(&exits, filling->draft, choices, node);
            dmodk_fill(&exits, first, end);
        }
    }
}

static void fill_nodes(void *context, struct share *share)
{
    const struct filling *filling = context;
    const struct net *net = filling->draft->net;
    struct choices choices = choices_new(net, filling->draft->turns);
    struct column column = column_new(net);

    for (size_t node; share_next(share, &node);) {
        if (!filling->repairs)
            fill_home(filling, &choices, node);
        for (uint32_t t = net->nodes[node].first_target; t < net->nodes[node].target_end; t++)
            if (filling->repairs && filling->repairs->damaged[net->targets[t].lid])
                repair_target(filling, &choices, &column, t);
    }
}

void fill_afresh(struct draft *draft)
{
    draft->tables = net_new_tables(draft->net);
    parallel_run(draft->net->threads, draft->net->node_count, fill_nodes,
                 &(struct filling){.draft = draft});
}

/* Whether packets for this LID could get from the node to their port at all. */
static bool is_in_reach(const struct net *net, uint32_t node, size_t lid)
{
    uint32_t home = net->target_of_lid[lid].node;

    return home != NO_NODE && net->nodes[home].part == net->nodes[node].part &&
           lid < net->nodes[home].capacity && lid < net->nodes[node].capacity;
}

static void copy_rows(void *context, struct share *share)
{
    const struct draft *draft = context;

    for (size_t at; share_next(share, &at);) {
        const struct route_switch *entry = &draft->net->graph->switches[at];
        size_t known = entry->previous ? MIN(entry->previous_size, draft->tables.lid_count) : 0;
        uint8_t *row = route_table(&draft->tables, at);

        if (known)
            memcpy(row, entry->previous, known);
        memset(row + known, ROUTE_NO_PORT, draft->tables.lid_count - known);
    }
}

void fill_from_previous(struct draft *draft)
{
    draft->tables = route_tables_allocate(draft->net->node_count, draft->net->lid_count);
    parallel_run(draft->net->threads, draft->net->node_count, copy_rows, draft);
}

/* The LIDs that cross the channel, and go on by a port in `forbidden`. */
static void condemn_lids(const struct draft *draft, const struct channel *channel,
                         const uint64_t *forbidden, bool *damaged)
{
    const struct net *net = draft->net;
    const uint8_t *first_row = net_row(net, &draft->tables, channel->from);
    const uint8_t *second_row = net_row(net, &draft->tables, channel->to);

    for (size_t lid = 0; lid < net->lid_count; lid++)
        if (first_row[lid] == channel->port)
            damaged[lid] |= bit_test(forbidden, second_row[lid]);
}

static void condemn_turns(const struct draft *draft, const bool *only, bool *damaged)
{
    const struct net *net = draft->net;
    const struct turns *turns = draft->turns;

    for (uint32_t c = 0; c < net->channel_count; c++) {
        const struct channel *channel = &net->channels[c];
        const uint32_t *first = &turns->first_way[(size_t)channel->to * STAGE_COUNT];
        uint64_t forbidden[PORT_WORDS] = {0};

        if (only && !only[channel->from])
            continue;
        for (uint32_t i = first[0]; i < first[turns->stage[c]]; i++)
            if (bit_test(draft->scan.onward[c], turns->ways[i].port))
                bit_set(forbidden, turns->ways[i].port);
        if (BITS_ANY(forbidden))
            condemn_lids(draft, channel, forbidden, damaged);
    }
}

/* Allowed turns cannot form a loop, so if every single hop is right, every path is. */
static void find_damage(struct draft *draft, const bool *only, bool *damaged)
{
    const struct net *net = draft->net;

    draft->scan = scan_take(net, &draft->tables, only);
    memcpy(damaged, draft->scan.dead_end, net->lid_count * sizeof *damaged);
    condemn_turns(draft, only, damaged);
    /* Single hops say too little where any turn is allowed, or where a switch lacks the entry. */
    for (uint32_t lid = 0; lid < net->lid_count && !only; lid++)
        damaged[lid] |= net->target_of_lid[lid].node != NO_NODE &&
                        (draft->turns->any_turn || lid >= net->least_capacity);
    if (only || memchr(damaged, true, net->lid_count))
        scan_free(&draft->scan);
}

static void drop_what_is_out_of_reach(struct draft *draft)
{
    const struct net *net = draft->net;
    uint32_t *doubtful = net_alloc(net, net->lid_count, sizeof *doubtful), count = 0;
    bool split = false;

    for (uint32_t node = 0; node < net->node_count; node++)
        split |= net->nodes[node].part != 0;
    for (uint32_t lid = 0; lid < net->lid_count; lid++)
        if (split || lid >= net->least_capacity || net->target_of_lid[lid].node == NO_NODE)
            doubtful[count++] = lid;
    for (uint32_t node = 0; node < net->node_count; node++)
        for (uint32_t i = 0; i < count; i++)
            if (!is_in_reach(net, node, doubtful[i]))
                net_row(net, &draft->tables, node)[doubtful[i]] = ROUTE_NO_PORT;
}

struct repairs fill_gaps(struct draft *draft, const bool *only)
{
    const struct net *net = draft->net;
    struct repairs repairs = {net_alloc(net, net->lid_count, sizeof *repairs.damaged),
                              net_alloc(net, net->lid_count, sizeof *repairs.gaps)};

    drop_what_is_out_of_reach(draft);
    find_damage(draft, only, repairs.damaged);
    if (!draft->scan.onward)
        parallel_run(net->threads, net->node_count, fill_nodes, &(struct filling){draft, &repairs});
    return repairs;
}
