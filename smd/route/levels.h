/*
 * Which switches are leaves, and how far above them the others stand. Routing, the order of LIDs
 * and the pictures of the fabric all ask here.
 *
 * A leaf is where hosts belong, even if none is up yet. A spine stays a spine though a few adapters
 * hang from it, and two leaves stay leaves though a stray cable joins them. In a ring or a torus
 * every switch may be a leaf.
 */
#pragma once

#include "smd/route/graph.h"

struct net;

struct levels {
    uint16_t *level;  /* by switch: hops from the nearest leaf */
    uint32_t *rising; /* all switches, level by level, so that the last is at the top */
};

/* `hosts` tells, by switch, how many are cabled to it. The graph needs no destinations. */
struct levels levels_find(const struct route_graph *graph, const uint32_t *hosts);
void levels_free(struct levels *levels);

/* The same, for routing, in the net's own numbering and memory. */
struct levels levels_of_net(const struct net *net);
