/*
 * A host's number, written in the mixed radix of the tree's levels, has a digit for each level,
 * which picks the next switch up. What is left above that digit picks among parallel links. The way
 * down retraces the host's own way up. This is known as D-mod-k; on a complete fat tree it gives
 * each host a way down of its own. A port's further LIDs add their offset to every digit.
 */
#include "smd/route/deal.h"

/* Ways to one switch stand together. */
static void interleave(struct hand *hand)
{
    const struct way *ways = hand->ways;

    for (unsigned lap = 0, placed = 0; placed < hand->count; lap++) {
        for (unsigned k = 0, nth = 0; k < hand->count; k++) {
            nth = k > 0 && ways[k].to == ways[k - 1].to ? nth + 1 : 0;
            if (nth == lap)
                hand->ports[placed++] = ways[k].port;
        }
        if (lap == 0)
            hand->peers = placed;
    }
}

static float slowness_of(const struct hand *hand, unsigned k)
{
    return hand->draft->net->channels[hand->ways[k].channel].slowness;
}

void hand_take(struct hand *hand, const struct draft *draft, const struct choices *choices,
               uint32_t node, bool mixed_speeds)
{
    hand->draft = draft;
    hand->node = node;
    hand->ways = choices_of(choices, node);
    hand->count = choices->count[node];
    hand->ports[0] = hand->count ? hand->ways[0].port : ROUTE_NO_PORT;
    if (hand->count <= 1)
        return;
    interleave(hand);
    hand->descends = draft->shape->level[hand->ways[0].to] < draft->shape->level[node];
    hand->even = true;
    for (unsigned k = 1; mixed_speeds && k < hand->count; k++)
        hand->even &= slowness_of(hand, k) == slowness_of(hand, 0);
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
static uint32_t divider_of(const struct hand *hand)
{
    const uint32_t *divider = hand->draft->shape->divider;

    return MIN(divider[hand->node], divider[hand->ways[0].to]);
}

static unsigned pick_evenly(const struct hand *hand, uint32_t number, uint32_t offset)
{
    const struct shape *shape = hand->draft->shape;

    if (!hand->descends)
        return (number / divider_of(hand) + offset) % hand->count;

    uint32_t peer = (number / shape->divider_below[hand->ways[0].to] + offset) % hand->peers;
    uint32_t lap = (number + offset * divider_of(hand)) / shape->divider[hand->node];
    return (peer + lap * hand->peers) % hand->count;
}

/* Shares in proportion to speed. Multiples of the golden ratio fall evenly on a circle. */
static uint8_t pick_by_speed(const struct hand *hand, uint32_t serial)
{
    double total = 0;
    unsigned pick = 0;

    for (unsigned k = 0; k < hand->count; k++)
        total += 1 / slowness_of(hand, k);
    double point = total * (uint32_t)(serial * 0x9E3779B9U) / 0x1p32;
    while (pick + 1 < hand->count && (point -= 1 / slowness_of(hand, pick)) >= 0)
        pick++;
    return hand->ways[pick].port;
}

static uint8_t pick(const struct hand *hand, const struct target *target, uint32_t number)
{
    /* Balancing ignores ports that are not hosts, so scatter their traffic over all the links. */
    uint32_t offset =
        target->lid - target->base_lid + (target->host ? 0 : hand->draft->turns->rank[hand->node]);

    return hand->even ? hand->ports[pick_evenly(hand, number, offset)]
                      : pick_by_speed(hand, number / divider_of(hand) + offset);
}

/* The port that overlaps least with the target's other LIDs: `port`, or the next such after it. */
static uint8_t avoid_siblings(const struct hand *hand, const struct target *target, uint8_t port)
{
    if (target->lmc == 0)
        return port;

    size_t start = (const uint8_t *)memchr(hand->ports, port, hand->count) - hand->ports;
    unsigned least = sibling_overlap(hand->draft, target, hand->node, port);
    for (unsigned k = 1; k < hand->count && least > 0; k++) {
        uint8_t other = hand->ports[(start + k) % hand->count];
        unsigned overlap = sibling_overlap(hand->draft, target, hand->node, other);

        if (overlap < least) {
            least = overlap;
            port = other;
        }
    }
    return port;
}

uint8_t deal_one(const struct hand *hand, uint32_t target_index)
{
    const struct target *target = &hand->draft->net->targets[target_index];

    if (hand->count <= 1)
        return hand->ports[0];
    return avoid_siblings(hand, target, pick(hand, target, hand->draft->shape->seat[target_index]));
}

void deal_afresh(const struct hand *hand, uint32_t first, uint32_t end)
{
    const struct draft *draft = hand->draft;
    const struct target *targets = draft->net->targets;
    const uint32_t *numbers = draft->shape->number;
    uint8_t *row = net_row(draft->net, &draft->tables, hand->node);
    unsigned count = hand->count, turn = 0;

    if (count <= 1) {
        uint8_t port = hand->ports[0];
        for (uint32_t t = first; t < end; t++)
            row[targets[t].lid] = port;
        return;
    }

    /* On the way up, hosts with consecutive numbers need no division. */
    uint32_t divider = divider_of(hand), next = UINT32_MAX, rest = 0;
    bool plain = hand->even && !hand->descends;
    for (uint32_t t = first; t < end; t++) {
        if (!plain || !targets[t].host || targets[t].lmc) {
            uint8_t port = pick(hand, &targets[t], numbers[t]);
            row[targets[t].lid] = hand->even ? port : avoid_siblings(hand, &targets[t], port);
            continue;
        }
        if (numbers[t] != next) {
            rest = numbers[t] % divider;
            turn = numbers[t] / divider % count;
        } else if (++rest == divider) {
            rest = 0;
            turn = turn + 1 < count ? turn + 1 : 0;
        }
        next = numbers[t] + 1;
        row[targets[t].lid] = hand->ports[turn];
    }
}
