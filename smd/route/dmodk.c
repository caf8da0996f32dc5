/*
 * A host's number, written in the mixed radix of the tree's levels, has a digit for each level,
 * which picks the next switch up. What is left above that digit picks among parallel links. The way
 * down retraces the host's own way up. This is known as D-mod-k; on a complete fat tree it gives
 * each host a way down of its own. A port's further LIDs add their offset to every digit.
 */
#include "smd/route/dmodk.h"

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

void exits_find(struct exits *exits, const struct draft *draft, const struct choices *choices,
                uint32_t node)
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

uint8_t dmodk_port(const struct exits *exits, uint32_t target_index)
{
    const struct target *target = &exits->draft->net->targets[target_index];

    if (exits->count <= 1)
        return exits->ports[0];
    return avoid_siblings(exits, target,
                          pick(exits, target, exits->draft->shape->position[target_index]));
}

void dmodk_fill(const struct exits *exits, uint32_t first, uint32_t end)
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
