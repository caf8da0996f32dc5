#include "smd/features/drill/hosts.h"

#include "smd/control/health.h"
#include "smd/features/pkey_signal/pkey_signal.h"
#include "smd/features/sharing/sharing.h"
#include "smd/topology/topology.h"

static size_t count_pointed_at(const struct topology *topology, uint16_t lid)
{
    size_t count, ports = 0;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++)
        for (unsigned number = 1; number <= nodes[i]->port_count; number++) {
            const struct port *port = &nodes[i]->ports[number];

            ports += port->in_service && (!lid || ib_get(port->info, PI_SM_LID) == lid);
        }
    return ports;
}

static size_t count_served_by(const struct call *call, const struct node_status *node)
{
    const struct port *port = topology_port(call->fabric->topology, node->port_guid);

    return port && port_lid(port) ? count_pointed_at(call->fabric->topology, port_lid(port)) : 0;
}

json_t *hosts_by_member(const struct call *call)
{
    json_t *members = json_object();

    for (size_t i = 0; i < call->status->node_count; i++)
        put_number(members, call->status->nodes[i].name,
                   count_served_by(call, &call->status->nodes[i]));
    return members;
}

json_t *hosts_told(const struct call *call)
{
    struct signal_counts counts = pkey_signal_counts(call->sm);
    json_t *told = json_object();

    put_number(told, "pkey_signals", counts.by_pkey);
    put_number(told, "reregistrations", counts.by_reregistration);
    return told;
}

/* Ports that point at a node that is not meant to serve them. */
static size_t count_left_behind(const struct call *call)
{
    const struct manager_status *status = call->status;
    size_t left = count_pointed_at(call->fabric->topology, 0);

    for (const struct node_status *node = status->nodes; node < status->nodes + status->node_count;
         node++)
        if (node == status->master || (sharing_is_on(call->fabric->policy) && node_is_ready(node)))
            left -= count_served_by(call, node);
    return left;
}

json_t *hosts_describe(const struct call *call, json_t *before, json_t *told, json_t *faults)
{
    size_t left = count_left_behind(call);

    if (left)
        append_text(faults, "ports that point at no node that serves them: %zu", left);
    if (signals_by_pkey(call->fabric->policy) && !call->fabric->policy->master_sm_lid &&
        number_of(told, "reregistrations") && !number_of(told, "pkey_signals"))
        append_text(faults, "failover_signal is pkey, but no port took that signal");
    put_number(told, "left_behind", left);
    put(told, "before", before);
    put(told, "after", hosts_by_member(call));
    return told;
}
