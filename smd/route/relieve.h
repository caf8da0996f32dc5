/* Sends one LID's traffic other ways, where that lowers the total cost of all links. */
#pragma once

#include "smd/route/fill.h"
#include "smd/route/load.h"

/* A node's part in the routes to the LID in hand. Most nodes are never looked at. */
struct hop {
    bool known, priced, reconsidered;
    uint8_t way_count; /* 0 if it must keep its exit */
    const struct way *ways;
    uint32_t exit;
    uint32_t hosts; /* whose packets leave it */
    double price;   /* of one more host's packets, from here on */
};

struct balancer {
    struct draft *draft;
    const struct net *net;
    const struct repairs *repairs; /* NULL when every entry may move */
    uint64_t *load;                /* by channel */
    uint64_t *limit;               /* by channel: a load above this is hot */
    uint64_t work;

    /* Entries are as they came, so each move is checked for itself, and lengthens no path. */
    bool in_place;
    bool detours; /* with that: paths may be longer than they need be */
    struct undo {
        uint8_t *entry;
        uint8_t port;
    } * undos; /* of the moves in place */
    size_t undo_count, undo_capacity;

    /* For the LID in hand. */
    const struct target *target;
    bool noted;    /* its choices come from the repairs' gaps, not from `choices` */
    bool any_idle; /* some node that may move may carry nothing */
    struct flow flow;
    struct choices choices;
    struct column previous;
    uint32_t *carried;  /* by node: hosts whose packets left it when the flow was followed */
    bool *upstream;     /* by node: they went on over a hot link */
    struct hop *hops;   /* by node */
    uint16_t *distance; /* by node, for detours: to `distance_to` */
    uint32_t distance_to;
    uint32_t *known, known_count;
};

/* Counts the load. `repairs` may be NULL. */
struct balancer balancer_new(struct draft *draft, const struct repairs *repairs);
void balancer_free(struct balancer *balancer);

double balancer_cost(const struct balancer *balancer);
void balancer_relieve(struct balancer *balancer, const struct target *target);
