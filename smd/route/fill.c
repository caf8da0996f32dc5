/*
 * A host's number, written in the mixed radix of the tree's levels, has a digit for each level,
 * which picks the next switch up. What is left above that digit picks among parallel links. The way
 * down retraces the host's own way up. This is known as D-mod-k; on a complete fat tree it gives
 * each host a way down of its own. A port's further LIDs add their offset to every digit.
 */
#include "smd/route/fill.h"

#include "base/bits.h"

#define NOTED_WAYS 64 /* for each LID, and one more for every four switches */

/* One switch's ways toward the LIDs of another. */
struct exits {
    const struct draft *draft;
    const struct way *ways;
    uint32_t node;
    unsigned count;
    unsigned peers; /* the different switches that they lead to */
    bool even;      /* they are equally fast */
    bool descends;
    uint8_t ports[PORT_SLOTS]; /* the first link to each peer, then the second to each, and so on */
};

/* Ways to one switch stand together. */
static void interleave(struct exits *exits)
{
    const struct way *ways = exits->ways;

    for (unsigned lap = 0, placed = 0; placed < exits->count; lap++) {
        for (unsigned k = 0, nth = 0; k < exits->count; k++) {
            nth = k > 0 && ways[k].to == ways[k - 1].to ? nth + 1 : 0;
            if (nth == lap)
                exits->ports[placed++] = ways[k].port;
        }
        if (lap == 0)
            exits->peers = placed;
    }
}

static float slowness_of(const struct exits *exits, unsigned k)
{
    return exits->draft->net->channels[exits->ways[k].channel].slowness;
}

static void exits_find(struct exits *exits, const struct draft *draft,
                       const struct choices *choices, uint32_t node)
{
    exits->draft = draft;
    exits->node = node;
    exits->ways = choices->ways[node];
    exits->count = choices->count[node];
    exits->ports[0] = exits->count ? exits->ways[0].port : ROUTE_NO_PORT;
    if (exits->count <= 1)
        return;
    interleave(exits);
    exits->descends = draft->shape->level[exits->ways[0].to] < draft->shape->level[node];
    exits->even = true;
    for (unsigned k = 1; k < exits->count; k++)
        exits->even &= slowness_of(exits, k) == slowness_of(exits, 0);
}

unsigned sibling_overlap(const struct draft *draft, const struct target *target, uint32_t node,
                         uint8_t port)
{
    const uint8_t *row = net_row(draft->net, &draft->tables, node);
    uint32_t peer = net_outlet(draft->net, node, port)->to;
    unsigned overlap = 0;

    for (unsigned lid = target->base_lid; lid < target->base_lid + (1U << target->lmc); lid++)
        if (lid != target->lid && net_outlet(draft->net, node, row[lid])->to == peer)
            overlap += PORT_SLOTS + (row[lid] == port);
    return overlap;
}

/* Of the lower end of the links. */
static uint32_t divider_of(const struct exits *exits)
{
    const uint32_t *divider = exits->draft->shape->divider;

    return MIN(divider[exits->node], divider[exits->ways[0].to]);
}

static unsigned pick_evenly(const struct exits *exits, uint32_t number, uint32_t offset)
{
    const struct shape *shape = exits->draft->shape;

    if (!exits->descends)
        return (number / divider_of(exits) + offset) % exits->count;

    uint32_t peer = (number / shape->divider_below[exits->ways[0].to] + offset) % exits->peers;
    uint32_t lap = (number + offset * divider_of(exits)) / shape->divider[exits->node];
    return (peer + lap * exits->peers) % exits->count;
}

/* Shares in proportion to speed. Multiples of the golden ratio fall evenly on a circle. */
static uint8_t pick_by_speed(const struct exits *exits, uint32_t serial)
{
    double total = 0;
    unsigned pick = 0;

    for (unsigned k = 0; k < exits->count; k++)
        total += 1 / slowness_of(exits, k);
    double point = total * (uint32_t)(serial * 0x9E3779B9U) / 0x1p32;
    while (pick + 1 < exits->count && (point -= 1 / slowness_of(exits, pick)) >= 0)
        pick++;
    return exits->ways[pick].port;
}

static uint8_t pick(const struct exits *exits, const struct target *target, uint32_t number)
{
    /* Balancing ignores ports that are not hosts, so scatter their traffic over all the links. */
    uint32_t offset = target->lid - target->base_lid +
                      (target->host ? 0 : exits->draft->turns->rank[exits->node]);

    return exits->even ? exits->ports[pick_evenly(exits, number, offset)]
                       : pick_by_speed(exits, number / divider_of(exits) + offset);
}

/* The port that overlaps least with the target's other LIDs: `port`, or the next such after it. */
static uint8_t avoid_siblings(const struct exits *exits, const struct target *target, uint8_t port)
{
    if (target->lmc == 0)
        return port;

    size_t start = (const uint8_t *)memchr(exits->ports, port, exits->count) - exits->ports;
    unsigned least = sibling_overlap(exits->draft, target, exits->node, port);
    for (unsigned k = 1; k < exits->count && least > 0; k++) {
        uint8_t other = exits->ports[(start + k) % exits->count];
        unsigned overlap = sibling_overlap(exits->draft, target, exits->node, other);

        if (overlap < least) {
            least = overlap;
            port = other;
        }
    }
    return port;
}

/* The port for one target, in tables that hold the others. */
static uint8_t dmodk_port(const struct exits *exits, uint32_t target_index)
{
    const struct target *target = &exits->draft->net->targets[target_index];

    if (exits->count <= 1)
        return exits->ports[0];
    return avoid_siblings(exits, target,
                          pick(exits, target, exits->draft->shape->position[target_index]));
}

/* Fills in new tables for the targets from `first` to `end`. */
static void dmodk_fill(const struct exits *exits, uint32_t first, uint32_t end)
{
    const struct draft *draft = exits->draft;
    const struct target *targets = draft->net->targets;
    const uint32_t *numbers = draft->shape->number;
    uint8_t *row = net_row(draft->net, &draft->tables, exits->node);

    if (exits->count <= 1) {
        uint8_t port = exits->ports[0];
        for (uint32_t t = first; t < end; t++)
            row[targets[t].lid] = port;
        return;
    }

    /* On the way up, hosts with consecutive numbers need no division. */
    uint32_t divider = divider_of(exits), next = UINT32_MAX, rest = 0, turn = 0;
    bool plain = exits->even && !exits->descends;
    for (uint32_t t = first; t < end; t++) {
        if (!plain || !targets[t].host || targets[t].lmc) {
            uint8_t port = pick(exits, &targets[t], numbers[t]);
            row[targets[t].lid] = exits->even ? port : avoid_siblings(exits, &targets[t], port);
            continue;
        }
        if (numbers[t] != next) {
            rest = numbers[t] % divider;
            turn = numbers[t] / divider % exits->count;
        } else if (++rest == divider) {
            rest = 0;
            turn = turn + 1 < exits->count ? turn + 1 : 0;
        }
        next = numbers[t] + 1;
        row[targets[t].lid] = exits->ports[turn];
    }
}

struct filling {
    struct draft *draft;
    struct repairs *repairs; /* NULL when all is new */
    const uint32_t *lone;    /* by LID, or NULL: the one node where it goes wrong, or NO_NODE */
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
    uint32_t lone = filling->lone ? filling->lone[target->lid] : NO_NODE;

    deliver(draft, target);
    if (lone == NO_NODE || !choices_find_lone(choices, &draft->tables, target, lone)) {
        column_read(column, &draft->tables, target->lid);
        column_trace(column, target, draft->turns);
        choices_find_missing(choices, target, column);
    }
    for (uint32_t i = 0; i < choices->open_count; i++) {
        uint32_t node = choices->open[i];
        uint8_t *entry = &net_row(net, &draft->tables, node)[target->lid];
        struct exits exits;

        if (may_choose(choices, node, *entry))
            continue;
        exits_find(&exits, draft, choices, node);
        *entry = dmodk_port(&exits, target_index);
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
    parallel_run(draft->net, draft->net->node_count, fill_nodes, &(struct filling){.draft = draft});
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
    if (!draft->tables.ports)
        draft->tables = route_tables_allocate(draft->net->node_count, draft->net->lid_count);
    parallel_run(draft->net, draft->net->node_count, copy_rows, draft);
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

/*
 * When a leaf loses an uplink, most of the damaged LIDs lack nothing but that leaf's entry. Any
 * that turn out to lack more are mended after the next whole scan.
 */
static const uint32_t *find_lone_faults(const struct draft *draft, const bool *suspects,
                                        const bool *damaged)
{
    const struct net *net = draft->net;
    uint32_t *lone = net_alloc(net, net->lid_count, sizeof *lone);
    uint32_t *faults = net_alloc(net, net->lid_count, sizeof *faults);

    for (uint32_t node = 0; node < net->node_count; node++) {
        const uint8_t *row = net_row(net, &draft->tables, node);

        for (uint32_t lid = 0; suspects[node] && lid < net->lid_count; lid++)
            if (damaged[lid] && node != net->target_of_lid[lid].node &&
                net_channel(net, node, row[lid]) == NO_CHANNEL) {
                lone[lid] = node;
                faults[lid]++;
            }
    }
    for (uint32_t lid = 0; lid < net->lid_count; lid++)
        if (faults[lid] != 1 || lid >= net->least_capacity)
            lone[lid] = NO_NODE;
    return lone;
}

/* Allowed turns cannot form a loop, so if every single hop is right, every path is. */
struct repairs fill_gaps(struct draft *draft, const bool *only)
{
    const struct net *net = draft->net;

    drop_what_is_out_of_reach(draft);

    struct scan scan = scan_take(net, &draft->tables, only);
    struct repairs repairs = {scan.dead_end, net_alloc(net, net->lid_count, sizeof *repairs.gaps)};
    draft->scan = scan;
    condemn_turns(draft, only, repairs.damaged);
    /* Single hops say too little where any turn is allowed, or where a switch lacks the entry. */
    for (uint32_t lid = 0; lid < net->lid_count && !only; lid++)
        repairs.damaged[lid] |= net->target_of_lid[lid].node != NO_NODE &&
                                (draft->turns->any_turn || lid >= net->least_capacity);
    if (only || memchr(repairs.damaged, true, net->lid_count)) {
        draft->scan = (struct scan){0};
        parallel_run(
            net, net->node_count, fill_nodes,
            &(struct filling){draft, &repairs,
                              only ? find_lone_faults(draft, only, repairs.damaged) : NULL});
    }
    return repairs;
}
