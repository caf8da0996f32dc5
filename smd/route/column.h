/* One LID's entries in all the tables, and where they lead. */
#pragma once

#include "smd/route/turns.h"

struct column {
    const struct net *net;
    uint8_t *port;  /* by node */
    uint32_t *exit; /* by node: that port's channel, or NO_CHANNEL */
    uint32_t *next; /* by node: where that leads, or NO_NODE */

    /* From column_trace. */
    uint16_t *hops;  /* by node: to the LID's switch, or FAR if packets never get there */
    uint32_t *sound; /* the nodes whose packets do, each after the next on its path */
    uint32_t sound_count;
    bool loops;

    uint32_t *stack;
    uint8_t *state;
};

struct column column_new(const struct net *net);

/* From `tables`, or if that is NULL from the graph's previous tables. */
void column_read(struct column *column, const struct route_tables *tables, uint16_t lid);

/* Follows the entries that were read. With `turns`, a path with a forbidden turn leads nowhere. */
void column_trace(struct column *column, const struct target *target, const struct turns *turns);
