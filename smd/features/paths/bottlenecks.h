/*
 * Tells most paths' capacity without following the tables, which costs a miss of the cache at each
 * hop. Links between switches are nearly all alike, so it is enough to know the few that are not.
 */
#pragma once

#include "smd/features/paths/switch_graph.h"

/* Switches with a link that is narrower than the widest. With more, every path is followed. */
#define BOTTLENECKS_MAX 256

/* Starts as zeros. */
struct bottlenecks {
    /* A scan, which advances by a switch with each call, so that it never holds up the thread. */
    struct vertex *first, *next, *last;
    size_t switches;
    struct capacity least, most;
    const struct node *unsettled; /* a switch that was being written to, or NULL */
    bool is_whole;                /* the scan has ended, and reached every switch */

    struct vertex *list[BOTTLENECKS_MAX];
    size_t count;
    /* By LID: the marks of the switches whose way to it is narrow; 0 if unknown. */
    uint64_t *behind;
};

/* One direction of a path. */
struct way_out {
    uint64_t from; /* the GUID of the switch at which it starts */
    uint16_t lid;
};

void bottlenecks_forget(struct bottlenecks *bottlenecks);
void bottlenecks_scan(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                      struct vertex *start);

/* For ends on different switches: narrows their capacity, unless the tables must be followed. */
bool bottlenecks_decide(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                        struct way_out out, struct way_out back, struct capacity *capacity);
