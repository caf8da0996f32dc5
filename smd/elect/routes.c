#include "smd/elect/routes.h"

#include "smd/core/cluster.h"

static const struct topology *source_of_routes(struct elect *elect)
{
    const struct topology *replica = elect->env.fabric->topology;
    struct poll_routes *routes = &elect->routes;

    if (!elect_is_master(elect) && is_leased(elect) && routes->from_view &&
        elect->now - elect->survey.finished_at > time_of(elect, TIME_SURVEY_ROUTES) &&
        topology_port(replica, elect->port.guid))
        routes->from_view = false;
    return routes->from_view ? view_of(elect) : replica;
}

void routes_update(struct elect *elect, bool force)
{
    struct poll_routes *routes = &elect->routes;
    uint64_t ports[CLUSTER_NODES_MAX], sum = 0;
    size_t count = 0;
    usec_t age = elect->now - routes->found_at;

    /* A view is whole only at the moment at which a discovery ends. */
    if (!force && (age < time_of(elect, TIME_ROUTES_MIN_AGE) || elect->survey.running ||
                   (elect_is_master(elect) && elect->facts.busy)))
        return;

    FOR_EACH_PEER (elect, slot) {
        uint64_t guid = standing_at(elect, slot)->port_guid;
        ports[count] = guid ? guid : cluster_port_of(elect->env.fabric, peer_at(elect, slot)->name);
        sum += ports[count++];
    }

    const struct topology *topology = source_of_routes(elect);
    bool moved = topology != routes->topology || topology_version(topology) != routes->version;
    /* A change of IsSM leaves the version as it is. Only the master's sweep tells of one. */
    bool may_be_stale = !elect_is_master(elect) && age >= time_of(elect, TIME_ROUTES_MAX_AGE);
    if (!force && !moved && sum == routes->members && !may_be_stale)
        return;
    watch_adopt(&elect->watch, elect->now, topology, ports, count, moved);
    routes->topology = topology;
    routes->version = topology_version(topology);
    routes->members = sum;
    routes->found_at = elect->now;
}

bool replica_has_port(const struct elect *elect, uint64_t port_guid)
{
    const struct port *port = topology_port(elect->env.fabric->topology, port_guid);

    return port && (port->number == 0 || port->peer);
}

bool cable_has_left(const struct elect *elect, struct cable_end end)
{
    struct cable_end now = elect->watch.far_end;

    return end.node_guid && (end.node_guid != now.node_guid || end.port != now.port);
}

bool replica_misplaces_us(const struct elect *elect)
{
    const struct port *own = topology_port(elect->env.fabric->topology, elect->port.guid);

    return own && own->peer &&
           cable_has_left(elect, (struct cable_end){own->peer->node->guid, own->peer->number});
}
