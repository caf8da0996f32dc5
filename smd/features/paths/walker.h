/* Follows the forwarding tables from one end port to another. */
#pragma once

#include "smd/features/paths/path.h"
#include "smd/topology/capacity.h"

/* One end of a path. Valid until the topology changes. */
struct terminal {
    const struct port *port;
    const struct node *edge; /* its switch, which may be its own node; or NULL */
    uint32_t known_rates;
    struct capacity capacity;
    uint16_t lid;
    uint8_t mark; /* of `edge`: see bottlenecks.h */
};
static_assert(RATE_1600 < 32, "the rate codes fit known_rates");

/* Of an end port, at its base LID. */
struct terminal terminal_of(const struct port *port);

struct walk {
    struct capacity out, back;
    code_set source_rates, destination_rates;
};

struct walker *walker_new(const struct fabric *fabric);
void walker_free(struct walker *walker);

/*
 * False if the two are not connected. Where the tables lag the topology, it takes a shortest way
 * instead. With `trace`, it also fills in the hops out and `unrouted`.
 */
bool walker_walk(struct walker *walker, const struct terminal *source,
                 const struct terminal *destination, struct walk *walk, struct path *trace);
