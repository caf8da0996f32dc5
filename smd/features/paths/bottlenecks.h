/*
 * Tells most paths' capacity without following the tables, which costs a miss of the cache at each
 * hop. Links between switches are nearly all alike, so it is enough to know the few that are not.
 */
#pragma once

#include "smd/features/paths/switch_graph.h"

/* Exits that are narrower than the widest. With more, nearly every LID has one on some way to it.
 */
#define BOTTLENECKS_MAX 64

/* Starts as zeros. */
struct bottlenecks {
    /* A scan, which advances by a switch with each call, so that it never holds up the thread. */
    struct vertex *first, *next, *last;
    size_t switches;
    struct capacity least, most;
    const struct node *unsettled; /* a switch that was being written to, or NULL */
    bool is_whole;                /* the scan has ended, and reached every switch */

    struct bottleneck {
        struct lft lft;
        uint8_t port;
    } list[BOTTLENECKS_MAX];
    size_t count; /* may exceed the list */
};

void bottlenecks_scan(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                      struct vertex *start);

/* For LIDs on different switches: narrows their capacity, unless the tables must be followed. */
bool bottlenecks_decide(const struct bottlenecks *bottlenecks, const struct fabric *fabric,
                        uint16_t slid, uint16_t dlid, struct capacity *capacity);
