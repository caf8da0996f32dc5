#include "smd/features/sharing/sharing.h"

#include "smd/core/cluster.h"

/* 0 if the member's port is not in the subnet. */
static uint16_t lid_of(const struct fabric *fabric, const char *member)
{
    const struct port *port = topology_port(fabric->topology, cluster_port_of(fabric, member));

    return port ? port_lid(port) : 0;
}

static bool points_at(const struct port *port, uint16_t lid)
{
    return lid && port->in_service && ib_get(port->info, PI_SM_LID) == lid;
}

const char *sharing_member_for(const struct fabric *fabric, const struct port *port)
{
    const char *member;

    for (size_t i = 0; (member = cluster_name_at(fabric, i)); i++)
        if (points_at(port, lid_of(fabric, member)))
            break;
    return member;
}

size_t sharing_count_hosts(const struct fabric *fabric, const char *member, size_t most)
{
    uint16_t lid = lid_of(fabric, member);
    size_t node_count, hosts = 0;
    struct node *const *nodes = topology_nodes(fabric->topology, &node_count);

    for (size_t i = 0; i < node_count && hosts < most; i++)
        for (unsigned n = 1; nodes[i]->type == NODE_ADAPTER && n <= nodes[i]->port_count; n++)
            hosts += points_at(&nodes[i]->ports[n], lid) &&
                     !cluster_has_port(fabric, nodes[i]->ports[n].guid);
    return MIN(hosts, most);
}
