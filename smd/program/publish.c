#include "smd/program/publish.h"

#include "smd/program/ports.h"
#include "smd/topology/reach.h"

/* By GUID, since the replica may change between slices. */
static void list_missing(struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->fabric->topology, &count);

    sweep->missing = xreallocarray(sweep->missing, count + 1, sizeof(*sweep->missing));
    sweep->missing_count = 0;
    while (count-- > 0)
        if (!topology_node(sweep->view->topology, nodes[count]->guid))
            sweep->missing[sweep->missing_count++] = nodes[count]->guid;
}

static bool take_missing(struct sweep *sweep, void (*action)(struct sweep *, const struct node *))
{
    for (struct slice slice = {0}; sweep->missing_count > 0 && slice_has_time(&slice);) {
        const struct node *node =
            topology_node(sweep->fabric->topology, sweep->missing[--sweep->missing_count]);

        if (node)
            action(sweep, node);
    }
    return sweep->missing_count == 0;
}

void copy_note_change(struct sweep *sweep, uint64_t guid)
{
    if (sweep->copy == COPY_NONE)
        return;

    const struct node *node = topology_node(sweep->view->topology, guid);
    if (node)
        devices_condemn(node);
    sweep->copy = COPY_BEHIND;
}

static void copy_node(struct sweep *sweep, const struct node *published)
{
    devices_attach(sweep->view, topology_copy_node(sweep->view->topology, published));
}

bool copy_step(struct sweep *sweep)
{
    if (sweep->copy == COPY_NONE) {
        FOR_EACH_LISTED (device, &sweep->view->all)
            device->gone = true;
        sweep->view->own = NULL;
        sweep->copy = COPY_BEHIND;
    }
    if (sweep->copy != COPY_FOLLOWING) {
        if (!devices_drop_gone(sweep->view, &(struct slice){0}))
            return false;
        list_missing(sweep);
        sweep->copy = COPY_FOLLOWING;
    }
    return take_missing(sweep, copy_node);
}

static void inherit(struct sweep *sweep, struct device *device)
{
    /* A record may name a peer that was never published, or that has since been withdrawn. */
    FOR_EACH_PORT (port, device)
        if (!port->peer && port->peer_guid) {
            topology_set_peer(sweep->view->topology, port, 0, 0);
            device->end->node->unsettled = true;
        }
    if (!device->end->guid || sweep->tenure.owed & OWED_FULL_LOOK)
        return;
    FOR_EACH_PORT (port, device)
        if (!port->known || (!port->peer && port->number > 0 && port_state(port) > PORT_DOWN))
            device_want(device, LOOK_PORTS | LOOK_LINKS);
    device_work(device)->unsettled = device->end->node->unsettled;
    if (device_work(device)->unsettled) {
        device_want(device, LOOK_EVERYTHING);
        if (is_switch(device->end))
            sweep->view->news |= NEWS_SWITCHES;
    }
}

bool copy_load(struct sweep *sweep)
{
    if (!(sweep->tenure.owed & OWED_LOAD))
        return true;
    if (!copy_step(sweep))
        return false;

    const struct port *own = topology_port(sweep->view->topology, sweep->sm->port.guid);
    sweep->view->own = own ? device_of(own) : NULL;
    sweep->tenure.owed &= ~OWED_LOAD;
    sweep->copy = COPY_NONE;
    if (!own)
        sweep->tenure.owed |= OWED_FULL_LOOK;
    FOR_EACH_LISTED (device, &sweep->view->all)
        inherit(sweep, device);
    reach_recompute(sweep->view);
    sweep->view->news |= NEWS_LINKS;
    return true;
}

void withdraw_begin(struct sweep *sweep)
{
    sweep->missing_count = 0;
    if (sweep->view->news & NEWS_DEPARTURE)
        list_missing(sweep);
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
    if (!take_missing(sweep, withdraw_node))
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
