/* Judges forwarding tables, whoever made them. */
#pragma once

#include "smd/route/graph.h"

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

/* The same, from a whole survey of these tables on the net of every link. It frees the survey. */
struct net;
struct survey;
bool check_survey(const struct net *net, const struct route_tables *tables, struct survey survey,
                  struct route_verdict *verdict);

/* For tables that may have gaps. */
bool check_has_credit_loop(const struct net *net, const struct route_tables *tables);

struct route_quality {
    /* Ordered pairs of hosts on the busiest link between switches, a pair counting once a LID. */
    uint64_t busiest_pairs;
    /* The same maximum, with each link's pairs scaled by how much slower it is than the fastest. */
    uint64_t weighted_pairs;
};

struct route_quality route_measure(const struct route_graph *graph,
                                   const struct route_tables *tables, unsigned threads);
