/*
 * Tells most paths' capacity without following the tables, which costs a miss of the cache at each
 * hop. Links between switches are nearly all alike, so it is enough to know the few that are not.
 */
#pragma once

#include "smd/features/paths/crossings.h"

/* Switches with a link that is narrower than the widest. With more, every path is followed. */
#define BOTTLENECKS_MAX 256

/* Starts as zeros. */
struct bottlenecks {
    /* A survey, which advances by a switch with each walk, so that it never holds up the thread. */
    struct crossing *first, *next, *last;
    size_t switches;
    struct capacity least, most;
    const struct node *unsettled; /* a switch that was being written to, or NULL */
    bool is_whole;                /* it has ended, and reached every switch */

    struct crossing *list[BOTTLENECKS_MAX];
    size_t count;
    /* By LID: the marks of the switches whose way to it is narrow; 0 if unknown. */
    uint64_t *behind;
};

/* One direction of a path. */
struct way_out {
    uint8_t mark; /* of the switch at which it starts */
    uint16_t lid;
};

/* A few switches share each. */
uint8_t bottlenecks_mark(const struct node *node);

void bottlenecks_forget(struct bottlenecks *bottlenecks);
void bottlenecks_survey(struct bottlenecks *bottlenecks, struct crossings *crossings,
                        struct crossing *start);

/* For ends on different switches: narrows their capacity, unless the tables must be followed. */
bool bottlenecks_decide(struct bottlenecks *bottlenecks, struct crossings *crossings,
                        struct way_out out, struct way_out back, struct capacity *capacity);
