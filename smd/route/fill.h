/* Gives every switch an entry for every LID, spread evenly but with no regard to load. */
#pragma once

#include "smd/route/check.h"
#include "smd/route/choices.h"
#include "smd/route/shape.h"

/* Tables in the making, and what they are made from. */
struct draft {
    const struct net *net;
    const struct shape *shape;
    const struct turns *turns;
    struct route_tables tables;
    struct scan scan; /* of the tables as they are, if fill_gaps found none; otherwise zeroed */
};

/* Makes new tables. On a complete fat tree, no shift of the hosts meets congestion. */
void fill_afresh(struct draft *draft);

/* Gives the tables, which it makes if there are none, the graph's previous entries. */
void fill_from_previous(struct draft *draft);

/* What fill_gaps did. */
struct repairs {
    bool *damaged; /* by LID: some entry may have changed */
    /*
     * By LID: the ways among which switches had to choose, switch by switch, nearest the LID first.
     * Only noted for a host's LID, and where they are few.
     */
    struct gap {
        bool noted;
        uint32_t count;
        struct way *ways;
    } * gaps;
};

/*
 * Replaces the entries that do not lead to their LID by allowed turns, and keeps the others. With
 * `only`, by node, it mends just the LIDs that are new or go wrong there.
 */
struct repairs fill_gaps(struct draft *draft, const bool *only);

/*
 * How much of its way the target would share with the other LIDs of its port, if it left the node
 * by this port. Sharing the next switch counts for more than any sharing of a link.
 */
unsigned sibling_overlap(const struct draft *draft, const struct target *target, uint32_t node,
                         uint8_t port);
