/*
 * The ports by which each switch may send toward one LID. Whichever each of them picks, packets
 * arrive, by allowed turns only, and on a path as short as those turns permit.
 */
#pragma once

#include "smd/route/column.h"

struct choices {
    const struct net *net;
    const struct turns *turns;

    uint32_t *open; /* the nodes that have to choose; the others keep their entries */
    uint32_t open_count;
    const struct way **ways; /* by node: part of the turns' list, or of `lists` */
    uint8_t *count;          /* by node: 0 unless it is open and has a way */

    uint16_t (*distance)[8];   /* by node and stage: the shortest path that starts no earlier */
    uint8_t *floor;            /* by node: the latest stage in which packets may reach it */
    uint8_t *earliest;         /* by node: the first stage in which a shortest path starts */
    struct way *lists;         /* each node's from its first channel on */
    struct bundle_view *views; /* by bundle */
    uint32_t pass;             /* a view from an earlier one is stale */
    uint32_t *stack;
    uint32_t *entries; /* by node: how many choices lead to it */
    uint32_t all_open_for;
};

struct choices choices_new(const struct net *net, const struct turns *turns);

/* Every switch chooses. Cheap when repeated for another LID of the same switch. */
void choices_find_all(struct choices *choices, const struct target *target);

/*
 * Only switches without a path in the traced column choose. If that would strand one, paths are
 * struck from the column until none is.
 */
void choices_find_missing(struct choices *choices, const struct target *target,
                          struct column *column);

/*
 * For a LID that fits every switch, and that goes wrong at this node alone. It looks only at the
 * node's neighbours, and so is quick. Returns false if one depends on the node, or none has a path.
 */
bool choices_find_lone(struct choices *choices, const struct route_tables *tables,
                       const struct target *target, uint32_t node);

/* Orders `open` so that each node comes before those that it may choose. */
void choices_sort(struct choices *choices);

/* How long an open node's path is, whichever way it picks. */
static inline unsigned choices_hops(const struct choices *choices, uint32_t node)
{
    return choices->distance[node][choices->floor[node]];
}
