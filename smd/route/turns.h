/*
 * Which turns a packet may take, so that no credit loop can form.
 *
 * This is up/down routing, extended. Switches stand in an order, and a link leads up to the earlier
 * one. In plain up/down a packet climbs and then descends, and every switch but the root needs a
 * way up; one that loses its last has to sink, and every route through it has to move.
 *
 * Here such a switch, an "orphan", keeps its place. It reaches the rest over a "bridge": its links
 * to one switch below it, where packets may turn upward again. Call the orphans, and all switches
 * below one, "shaded". Every channel then belongs to one of six stages, and a packet never returns
 * to an earlier stage. Within a stage it only climbs or only descends, so no circle can close.
 * Paths that plain up/down allows stay allowed, whichever switches are orphans.
 */
#pragma once

#include "smd/route/net.h"

enum stage {
    UP_IN_SHADE,
    OUT_OF_ORPHAN,
    UP,
    DOWN,
    INTO_ORPHAN,
    DOWN_IN_SHADE,
    STAGE_COUNT,
};

/* A channel, beside the node that it leads to: inner loops want both. */
struct way {
    uint32_t channel;
    uint16_t to;
    uint8_t port;
    uint8_t stage;
};

struct turns {
    uint32_t *order; /* nodes, from the top */
    uint32_t *rank;  /* by node: its place in that order */
    bool *shaded;
    uint32_t *bridge; /* by node: where an orphan's bridge leads, or NO_NODE */

    bool any_turn;
    uint8_t *stage;       /* by channel */
    unsigned stages_used; /* a bit for each */
    struct way *ways;     /* each node's channels, by stage and then by the rank of the far end */
    uint32_t *first_way;  /* [node * STAGE_COUNT + stage]; the next entry is the end */
    /*
     * By the same index. Groups of ways that lead to the same nodes in the same stage share a
     * number, below node_count * STAGE_COUNT. Most of a tree's do, so what holds for them is found
     * once.
     */
    uint32_t *bundle;
};

enum turn_rule {
    UP_DOWN,
    ANY_TURN, /* except through a stub; for engines that may make credit loops */
};

/* Copies the order, and sinks the stubs, and the orphans for which there is no bridge. */
const struct turns *turns_build(const struct net *net, const uint32_t *order, enum turn_rule rule);

static inline uint32_t *order_copy(const struct net *net, const uint32_t *order)
{
    return memcpy(BY_NODE(net, uint32_t), order, net->node_count * sizeof *order);
}
