/*
 * What routing is told of a fabric, and what the operator may ask of it. A graph is self-contained,
 * so a worker thread can own it.
 */
#pragma once

#include "base/base.h"

#define ROUTE_NO_SWITCH UINT32_MAX
#define ROUTE_NO_PORT 0xFF /* a forwarding entry that drops */
#define ROUTE_BLOCK 64     /* LIDs in a block of a linear forwarding table */
#define ROUTE_LID_LIMIT 0xC000

/* One end of a cable between switches. It counts only if the other end names this one. */
struct route_link {
    uint32_t peer; /* an index into the graph's switches, or ROUTE_NO_SWITCH */
    uint32_t mbps;
    uint8_t peer_port;
    bool avoid; /* set at either end: used only if the fabric would be split without it */
};

struct route_switch {
    uint64_t guid; /* first, for compare_uint64 */
    uint8_t port_count;
    uint32_t lft_capacity;    /* LinearFDBCap: LIDs from here up cannot cross this switch */
    struct route_link *links; /* by port number, so port_count + 1 of them */
    bool no_transit; /* its links serve only its own ports, if its neighbours have a way round */

    /*
     * What the switch holds now, by LID, or NULL. It may be any length and hold anything; put
     * ROUTE_NO_PORT where it is not known. Borrowed: the graph does not free it.
     */
    const uint8_t *previous;
    size_t previous_size;
};

/* A port with LIDs: an adapter's, or a switch's own port 0. */
struct route_destination {
    uint64_t guid; /* the port's, for root_guid_file and lfts_file; first, to be sorted by */
    uint16_t lid;
    uint8_t lmc;
    uint32_t at;  /* the switch that delivers to it */
    uint8_t port; /* by this port; 0 for the switch itself */
    bool host;    /* carries data, and so counts in the balance: not a switch or aggregation node */
};

/* Results depend on GUIDs, ports and LIDs, never on the order in which they were added. */
struct route_graph {
    struct route_switch *switches;
    size_t switch_count, switch_capacity;
    struct route_destination *destinations;
    size_t destination_count, destination_capacity;
    uint32_t least_lids; /* the tables cover so many, whatever the destinations */
};

/* Start from a zeroed graph. Returns the new switch's index. */
uint32_t route_graph_add_switch(struct route_graph *graph, uint64_t guid, uint8_t port_count,
                                uint32_t lft_capacity);
/* Fills in both ends. A cable from a switch to itself is accepted, and never used. */
void route_graph_connect(struct route_graph *graph, uint32_t a, uint8_t a_port, uint32_t b,
                         uint8_t b_port, uint32_t mbps, bool avoid);
/* One whose LIDs are not unicast, or overlap those of another, is not routed. */
void route_graph_add_destination(struct route_graph *graph, struct route_destination destination);
void route_graph_free(struct route_graph *graph);

/* A linear forwarding table for each switch of a graph. */
struct route_tables {
    uint8_t *ports;
    size_t switch_count;
    size_t lid_count; /* entries in each table: whole blocks, covering the highest LID */
};

/* Its entries are not set. */
struct route_tables route_tables_allocate(size_t switch_count, size_t lid_count);

/* Entries past the switch's capacity, and those of unused LIDs, are ROUTE_NO_PORT. */
static inline uint8_t *route_table(const struct route_tables *tables, size_t switch_index)
{
    return tables->ports + switch_index * tables->lid_count;
}

/* These numbers are stored, in a result's memory. */
enum route_engine {
    ROUTE_AUTO,
    ROUTE_MINHOP,
    ROUTE_UPDN,
    ROUTE_FTREE,
    ROUTE_FILE,
    ROUTE_ENGINE_COUNT,
};
extern const char *const route_engine_names[ROUTE_ENGINE_COUNT];

/* root_guid_file: GUIDs of switches, or of ports that stand for their switches. In any order. */
struct route_roots {
    const uint64_t *guids;
    size_t count;
};

/* lfts_file. Of two entries for one switch and LID, the later counts. */
struct route_dump {
    const struct route_dump_entry {
        uint64_t switch_guid;
        uint64_t port_guid; /* the destination, which outranks `lid`; or 0 */
        uint16_t lid;
        uint8_t port;
    } * entries;
    size_t count;
};
