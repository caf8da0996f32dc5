/* Judges forwarding tables, whoever made them. */
#pragma once

#include "smd/route/graph.h"

#define PORT_WORDS 4 /* with a bit for each port */

struct route_verdict {
    size_t unreachable; /* LIDs that some switch cabled to their port fails to deliver */
    size_t looping;     /* LIDs whose packets circle */
    bool credit_loop;   /* links on one VL can wait for each other in a circle */
    /* LIDs that do not fit some switch's table. They go round it where they can; not a fault. */
    size_t beyond_capacity;
    char problem[256]; /* the first fault, naming switch and LID, or empty */
};

/* Returns whether there is no fault. Traffic from every switch counts, not only from hosts. */
bool route_check(const struct route_graph *graph, const struct route_tables *tables,
                 unsigned threads, struct route_verdict *verdict);

/* The first two hops of every route: a quick way to judge whole tables. */
struct scan {
    bool *dead_end; /* by LID: a switch that is connected to it drops or misdelivers it */
    /* By channel: a bit for each port by which its packets go on to a further switch. */
    uint64_t (*onward)[PORT_WORDS];
};

/* With `only`, by node, the other nodes are asked for nothing but their own LIDs. */
struct net;
struct scan scan_take(const struct net *net, const struct route_tables *tables, const bool *only);

/* As route_check, from a whole scan of these tables on the net of every link. */
bool check_scan(const struct net *net, const struct route_tables *tables, struct scan scan,
                struct route_verdict *verdict);

/* For tables that may have gaps. */
bool check_has_credit_loop(const struct net *net, const struct route_tables *tables);
