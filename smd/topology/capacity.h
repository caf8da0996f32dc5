/* What a port or a link can carry. */
#pragma once

#include "smd/ib/rate.h"
#include "smd/topology/topology.h"

/* The least rate and MTU on a link or a way, as codes. */
struct capacity {
    uint8_t rate, mtu;
};

static inline void capacity_narrow(struct capacity *capacity, struct capacity other)
{
    if (other.rate != capacity->rate && rate_compare(other.rate, capacity->rate) < 0)
        capacity->rate = other.rate;
    capacity->mtu = MIN(capacity->mtu, other.mtu);
}

/* Of the port's link; or of the port alone, if it has none, as port 0 of a switch. */
struct capacity link_capacity(const struct port *port);

/*
 * The best that `a` and `b` have in common, for this port's link. 8x and 12x take several ports
 * ganged together, so they count only for a link that is wider than 4x already.
 */
struct link_mode link_mode_expected(const struct port *port, const struct speed_source *a,
                                    const struct speed_source *b);

/* The rate codes that the host at an end port understands. */
code_set port_known_rates(const struct port *port);
