#include "smd/topology/capacity.h"

#define CABLE_LANES 4

static struct capacity port_capacity(const struct port *port)
{
    uint8_t mtu = (uint8_t)ib_get(port->info, PI_MTU_CAP);

    return (struct capacity){rate_of_link(port_link_mode(port)), mtu_is_valid(mtu) ? mtu : MTU_256};
}

struct capacity link_capacity(const struct port *port)
{
    struct capacity capacity = port_capacity(port);

    if (port->peer && port->peer->known)
        capacity_narrow(&capacity, port_capacity(port->peer));
    return capacity;
}

struct link_mode link_mode_expected(const struct port *port, const struct speed_source *a,
                                    const struct speed_source *b)
{
    struct link_mode best = link_mode_best(a, b);

    if (port_link_mode(port).lanes <= CABLE_LANES)
        best.lanes = MIN(best.lanes, CABLE_LANES);
    return best;
}

code_set port_known_rates(const struct port *port)
{
    struct speed_source source = port_speed_source(port);

    return rates_known_to(source.capabilities, source.capabilities2) |
           (code_set)1 << port_capacity(port).rate;
}
