/* Graphs to route: generated ones, and real ones from ibnetdiscover's output. */
#pragma once

#include "smd/route/route.h"

#define GRAPH_MBPS 100000

/* Start from a zeroed one. LIDs are given out in order of creation. */
struct test_graph {
    struct route_graph graph;
    uint8_t lmc; /* of the hosts to come */
    uint16_t last_lid;
    uint64_t random;
};

uint32_t graph_add_switch(struct test_graph *fabric, uint8_t ports);
/* These take the lowest free ports. graph_join returns `a`'s. */
uint8_t graph_join(struct test_graph *fabric, uint32_t a, uint32_t b);
void graph_add_hosts(struct test_graph *fabric, uint32_t at, unsigned count);

/* Leaves are the first switches, and their links the lowest ports. */
void graph_two_levels(struct test_graph *fabric, unsigned leaves, unsigned spines, unsigned cables,
                      unsigned hosts_per_leaf);
/* Leaves, then the pods' spines, then cores. With radix / 2 pods or fewer, cores are doubled up. */
void graph_three_levels(struct test_graph *fabric, unsigned radix, unsigned pods);
/* Each switch of a level has so many children and parents, and so many cables to each parent. */
struct tree_level {
    unsigned children, parents, cables;
};
/* From the leaves, whose children are hosts, to the first level with no parents. */
void graph_tree(struct test_graph *fabric, const struct tree_level *levels);
/* Three levels, `width` wide in each pod, with every spine cabled to every core. */
void graph_open_core(struct test_graph *fabric, unsigned pods, unsigned width, unsigned cores,
                     unsigned cables);
/* Edge switches, each cabled to every one of several chassis of line and fabric boards. */
void graph_directors(struct test_graph *fabric, unsigned edges, unsigned chassis);
/* A size of 1 leaves that dimension out, so (n, 1, 1) is a ring. */
void graph_torus(struct test_graph *fabric, unsigned x, unsigned y, unsigned z, unsigned hosts);
/* `group` switches in each of `group` + 1 fully meshed groups. */
void graph_dragonfly(struct test_graph *fabric, unsigned group, unsigned hosts);
void graph_random(struct test_graph *fabric, unsigned switches, unsigned extra_cables);
bool graph_load(struct test_graph *fabric, const char *path, struct error *error);

struct cable {
    uint32_t at;
    uint8_t port;
    struct route_link link;
};

struct cable graph_cut(struct test_graph *fabric, uint32_t at, uint8_t port);
struct cable graph_cut_any(struct test_graph *fabric);
void graph_mend(struct test_graph *fabric, struct cable cable);

/* Routes as a subnet manager would, with `last`'s tables in the switches and its memory. */
struct route_result graph_reroute(struct test_graph *fabric, const struct route_result *last,
                                  struct route_options options);

struct route_quality {
    /* Ordered pairs of hosts on the busiest link between switches, a pair counting once a LID. */
    uint64_t busiest_pairs;
    /* The same maximum, with each link's pairs scaled by how much slower it is than the fastest. */
    uint64_t weighted_pairs;
};

struct route_quality graph_measure(const struct route_graph *graph,
                                   const struct route_tables *tables, unsigned threads);
