#include "smd/topology/link_tally.h"

bool is_first_end(const struct port *port)
{
    const struct port *peer = port->peer;

    if (!peer)
        return false;
    if ((port->node->type == NODE_SWITCH) != (peer->node->type == NODE_SWITCH))
        return port->node->type == NODE_SWITCH;
    return port->node == peer->node ? port->number < peer->number
                                    : port->node->guid < peer->node->guid;
}

bool link_is_degraded(const struct port *port, struct link_mode *active, struct link_mode *best)
{
    struct speed_source near = port_speed_source(port), far = port_speed_source(port->peer);

    *active = link_mode_active(&near);
    *best = link_mode_expected(port, &near, &far);
    return link_mode_mbps(*active) < link_mode_mbps(*best);
}

void link_tally_add(struct link_tally *tally, const struct port *port)
{
    struct link_mode active, best;
    bool degraded = link_is_degraded(port, &active, &best);

    tally->all.links++;
    tally->all.degraded += degraded;
    tally->modes[active.speed][active.lanes].links++;
    tally->modes[active.speed][active.lanes].degraded += degraded;
}
