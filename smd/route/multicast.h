/* Multicast trees that form no credit loop with each other or with the unicast routes. */
#pragma once

#include "smd/route/graph.h"

/*
 * A few spanning trees of the fabric, from which every group's tree is cut. It holds no pointer
 * into the graph, but speaks in the graph's switch indexes. Every turn in it is an allowed one.
 */
struct route_forest;
struct net;
struct turns;
struct route_forest *forest_grow(const struct net *net, const struct turns *turns);
void route_forest_free(struct route_forest *forest);

struct route_member {
    uint32_t at;   /* the switch */
    uint8_t port;  /* 0 for the switch itself */
    bool receives; /* false for a send-only member */
};

/* The ports out of which one switch copies a group's packets. */
struct route_branch {
    uint32_t at;
    uint64_t ports[4]; /* port p is bit p % 64 of word p / 64 */
};

/* Sorted by switch; a switch that is not listed forwards nothing. The caller frees `branches`. */
struct route_tree {
    struct route_branch *branches;
    size_t count;
};

/*
 * The tree of one MLID, in time proportional to its size. Members may repeat, in any order. It
 * depends on the arguments alone, so after a join ports are only added and after a leave only
 * removed, and with one forest the writes are safe in any order. With a new forest a tree may
 * move: first remove from every switch the ports that it loses, then add those that it gains.
 * Uses scratch space in the forest, so one thread at a time.
 */
struct route_tree route_tree_build(struct route_forest *forest, uint16_t mlid,
                                   const struct route_member *members, size_t member_count);
