/* The order in which to write new tables, so that no forwarding loop arises on the way. */
#pragma once

#include "smd/route/graph.h"

struct route_write {
    uint32_t at; /* the switch */
    uint16_t block;
    uint16_t wave;
    /* Bit i: the block's LID i keeps its previous port for now, and a later wave writes again. */
    uint64_t held;
};

/*
 * Sorted by block, and then by switch. Writes of one wave may land in any order; the next wave
 * starts when all of them are confirmed. Most changes need one wave. A block is listed if it fits
 * the switch and differs from `previous`, whose missing end reads as ROUTE_NO_PORT. So add to the
 * first wave any unlisted block whose content on the switch is not known.
 */
struct route_writes {
    struct route_write *list;
    size_t count;
    unsigned wave_count;
};

/* The caller frees `list`. */
struct route_writes route_order_writes(const struct route_graph *graph,
                                       const struct route_tables *tables);

/* The same, for a caller that has the net of every link. */
struct net;
struct route_writes writes_order(const struct net *net, const struct route_tables *tables);

/* What to send for one write. */
void route_write_data(const struct route_graph *graph, const struct route_tables *tables,
                      const struct route_write *write, uint8_t data[ROUTE_BLOCK]);
