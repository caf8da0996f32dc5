/* Follows the forwarding tables from one end port to another. */
#pragma once

#include "smd/features/paths/path.h"
#include "smd/sa/directory.h"

/*
 * The feature's state: a compact copy of the switches and their links, since a walk through the
 * topology itself misses the cache several times at every hop. Starts as zeros.
 */
struct tracer {
    uint64_t version;        /* of the topology and the tables */
    struct vertex *vertices; /* from index 1 */
    struct exit *exits;
    struct guid_table by_node; /* the vertices, by their nodes' addresses */
    size_t walks;
    /* Of the links between switches. Zeros until it is known, or if they do not join them all. */
    struct capacity weakest;
};

/* A way between two LIDs. */
struct way {
    const struct endport *source, *destination;
    uint16_t slid, dlid;
    struct capacity out, back; /* what tracer_follow finds */
};

void tracer_clear(struct tracer *tracer);

/*
 * False if the two are not connected. Where the tables lag the topology, it takes a shortest way
 * instead. With `trace`, it also fills in the hops out and `unrouted`.
 */
bool tracer_follow(struct tracer *tracer, const struct fabric *fabric, struct way *way,
                   struct path *trace);
