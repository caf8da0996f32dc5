/* The fabric at one moment, as routing sees it. It never changes, so any thread may read it. */
#pragma once

#include "base/guid_table.h"
#include "smd/features/forwarding/forward.h"
#include "smd/route/graph.h"

struct switch_facts {
    uint32_t first_destination; /* the graph lists them switch by switch */
    uint16_t mft_capacity;
    bool live;      /* a port is Active, so traffic may depend on its tables */
    bool obeys_top; /* it forwards no MLID above MulticastFDBTop */
};

/* LIDs that are not in the graph, and go the way of a destination's that is. */
struct route_copy {
    struct route_destination original;
    uint16_t lid;
    uint8_t lmc;
};

struct fabric_map {
    size_t holders;
    struct route_graph graph;   /* switches in order of GUID */
    struct switch_facts *facts; /* likewise */
    size_t facts_capacity;
    uint64_t hash;                  /* of the graph, and the same on every node */
    uint32_t lid_count;             /* whole blocks, covering every LID */
    unsigned positions;             /* of the largest multicast table */
    struct guid_table destinations; /* the graph's, by port GUID */
    struct guid_table switches;     /* likewise */

    struct route_copy *copies; /* of ports' further LIDs, and of the one below */
    size_t copy_count, copy_capacity;

    /* This node's port holds master_sm_lid, and is in the graph by its home LID. Or both are 0. */
    uint16_t moving_lid;
    struct route_destination home;
};

/* A map in the making. Starts as zeros. */
struct draft {
    struct fabric_map *map;
    uint64_t version; /* of the topology, which it reads in slices */
    size_t nodes_done, switches_done;
};

/* Adds a few milliseconds' work, or starts again if the topology changed. True once it is whole. */
bool draft_extend(struct draft *draft, const struct forward_env *env);
/* Does all that is left, and empties the draft. */
struct fabric_map *draft_finish(struct draft *draft, const struct forward_env *env);
void draft_discard(struct draft *draft);

struct fabric_map *map_hold(struct fabric_map *map);
void map_release(struct fabric_map *map);

/* The switch's index, or ROUTE_NO_SWITCH. */
uint32_t map_find(const struct fabric_map *map, uint64_t guid);

/* How many blocks of a table with `lid_count` entries fit the switch. */
unsigned map_lft_blocks(const struct fabric_map *map, uint32_t at, size_t lid_count);

/* The size of the switch's multicast table. */
unsigned map_mft_blocks(const struct fabric_map *map, uint32_t at);
unsigned map_mft_positions(const struct fabric_map *map, uint32_t at);
