#include "smd/program/publish.h"

#include "smd/program/copy.h"
#include "smd/program/ports.h"

void withdraw_begin(struct sweep *sweep)
{
    sweep->missing_count = 0;
    if (sweep->view->news & NEWS_DEPARTURE)
        missing_list(sweep);
}

static void withdraw_node(struct sweep *sweep, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        if (port_is_end(&node->ports[i]) && node->ports[i].guid)
            sweep->owner.port_changed(sweep->sm, node->ports[i].guid, false);
    topology_withdraw(sweep->fabric, node->guid);
}

bool withdraw_step(struct sweep *sweep)
{
    if (!missing_take(sweep, withdraw_node))
        return false;
    sweep->view->news &= ~NEWS_DEPARTURE;
    return true;
}

/* Turns a copy of a port into what others should see. */
static void present(const struct port *port, struct port *shown)
{
    const struct device *device = device_of(port);

    if (!port->known || !device_is_known(device)) {
        *shown = (struct port){.node = port->node, .number = port->number};
        return;
    }
    if (port_is_end(port)) {
        ib_set(shown->info, PI_LID, device_work(device)->lids.lid);
        ib_set(shown->info, PI_LMC, device_work(device)->lids.lmc);
        ib_set(shown->info, PI_GID_PREFIX, policy_of(device)->subnet_prefix);
        shown->owes_reregistration = reregistration_is_unfinished(device);
    }
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), present)
        hooks->present(port, shown);
}

static void announce_changes(struct sweep *sweep, const struct node *node)
{
    const struct node *before = topology_node(sweep->fabric->topology, node->guid);

    for (unsigned i = 0; before && i <= before->port_count; i++) {
        const struct port *was = &before->ports[i];
        bool stays = i <= node->port_count && node->ports[i].guid == was->guid &&
                     (node->ports[i].in_service || !was->in_service);

        if (port_is_end(was) && was->guid && !stays)
            sweep->owner.port_changed(sweep->sm, was->guid, false);
    }
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *was = topology_port(sweep->fabric->topology, node->ports[i].guid);

        if (node->ports[i].in_service && !(was && was->in_service))
            sweep->owner.port_changed(sweep->sm, node->ports[i].guid, true);
    }
}

void publish_device(struct device *device)
{
    if (!device->dirty)
        return;

    const struct node *node = device->end->node;
    struct node shown = *node;
    bool any_known = false;

    shown.ports = xmemdup(node->ports, (node->port_count + 1U) * sizeof(*node->ports));
    shown.unsettled = false;
    for (unsigned i = !is_switch(device->end); i <= node->port_count; i++) {
        present(&node->ports[i], &shown.ports[i]);
        any_known |= shown.ports[i].known;
        shown.unsettled |= device_work(node->seen[i].device)->unsettled;
    }
    device->dirty = false;
    announce_changes(sweep_of(device), &shown);
    if (any_known)
        topology_publish(device->view->fabric, &shown);
    else if (topology_node(device->view->fabric->topology, node->guid))
        topology_withdraw(device->view->fabric, node->guid);
    for (unsigned i = 0; i <= node->port_count; i++)
        if (shown.ports[i].pkeys != node->ports[i].pkeys)
            free(shown.ports[i].pkeys);
    free(shown.ports);
}
