/* The first two hops of every route: a quick way to judge whole tables. */
#pragma once

#include "smd/route/net.h"

#define PORT_WORDS (PORT_SLOTS / 64)

struct scan {
    bool *dead_end; /* by LID: a switch that is connected to it drops or misdelivers it */
    /* By channel: a bit for each port by which its packets go on to a further switch. */
    uint64_t (*onward)[PORT_WORDS];
};

/* With `only`, by node, the other nodes are asked for nothing but their own LIDs. */
struct scan scan_take(const struct net *net, const struct route_tables *tables, const bool *only);
void scan_free(struct scan *scan);
