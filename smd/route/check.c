/*
 * Looks at single hops only, one table after another. A forwarding loop is also a circle of
 * channels that wait for each other, so without such a circle or a dead end, every packet arrives.
 */
#include "smd/route/check.h"

#include <stdio.h>

#include "base/bits.h"
#include "smd/route/column.h"
#include "smd/route/scan.h"

/* Takes one port out of a channel's set, and returns its channel; NO_CHANNEL when none is left. */
static uint32_t take_onward(const struct net *net, const struct scan *scan, uint32_t channel)
{
    int port = BITS_FIRST(scan->onward[channel]);

    if (port < 0)
        return NO_CHANNEL;
    bit_clear(scan->onward[channel], port);
    return net_channel(net, net->channels[channel].to, port);
}

/* A channel on a circle, or NO_CHANNEL. A finished channel has no ports left to search. */
static uint32_t find_circle(const struct net *net, const struct scan *scan)
{
    uint32_t count = net->channel_count, found = NO_CHANNEL;
    uint32_t *stack = BY_CHANNEL(net, uint32_t);
    bool *on_stack = BY_CHANNEL(net, bool);

    for (uint32_t start = 0; start < count && found == NO_CHANNEL; start++) {
        uint32_t depth = 1;

        stack[0] = start;
        on_stack[start] = true;
        while (depth > 0 && found == NO_CHANNEL) {
            uint32_t next = take_onward(net, scan, stack[depth - 1]);
            if (next == NO_CHANNEL) {
                on_stack[stack[--depth]] = false;
            } else if (on_stack[next]) {
                found = next;
            } else {
                on_stack[next] = true;
                stack[depth++] = next;
            }
        }
    }
    return found;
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
    uint32_t circle = find_circle(net, &scan);

    *verdict = (struct route_verdict){.credit_loop = circle != NO_CHANNEL};
    judge_lids(net, tables, &scan, verdict);
    if (circle != NO_CHANNEL && !verdict->problem[0])
        snprintf(verdict->problem, sizeof verdict->problem,
                 "a credit loop runs through port %u of switch 0x%016" PRIx64,
                 net->channels[circle].port, net->nodes[net->channels[circle].from].guid);
    scan_free(&scan);
    return !verdict->unreachable && !verdict->credit_loop;
}

bool check_has_credit_loop(const struct net *net, const struct route_tables *tables)
{
    struct scan scan = scan_take(net, tables, NULL);
    bool found = find_circle(net, &scan) != NO_CHANNEL;

    scan_free(&scan);
    return found;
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
