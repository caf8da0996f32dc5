/* D-mod-k: which of its ways a switch gives a LID, before any load is known. */
#pragma once

#include "smd/route/fill.h"

/* One switch's ways toward the LIDs of another. */
struct exits {
    const struct draft *draft;
    const struct way *ways;
    uint32_t node;
    unsigned count;
    unsigned peers; /* the different switches that they lead to */
    bool even;      /* they are equally fast */
    bool descends;
    uint8_t ports[PORT_SLOTS]; /* the first link to each peer, then the second to each, and so on */
};

void exits_find(struct exits *exits, const struct draft *draft, const struct choices *choices,
                uint32_t node);

/* Fills in new tables for the targets from `first` to `end`. */
void dmodk_fill(const struct exits *exits, uint32_t first, uint32_t end);

/* The port for one target, in tables that hold the others. */
uint8_t dmodk_port(const struct exits *exits, uint32_t target_index);

/*
 * How much of its way the target would share with the other LIDs of its port, if it left the node
 * by this port. Sharing the next switch counts for more than any sharing of a link.
 */
unsigned sibling_overlap(const struct draft *draft, const struct target *target, uint32_t node,
                         uint8_t port);
