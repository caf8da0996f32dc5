/* Between the view and the replica: loads the one from the other, and publishes what differs. */
#include "base/slice.h"
#include "smd/program/internal.h"

/* The published nodes that the view lacks. By GUID, since the replica may change between slices. */
static void list_missing(struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->fabric->topology, &count);

    sweep->guids = xreallocarray(sweep->guids, count + 1, sizeof(*sweep->guids));
    sweep->guid_count = 0;
    while (count-- > 0)
        if (!topology_node(sweep->view, nodes[count]->guid))
            sweep->guids[sweep->guid_count++] = nodes[count]->guid;
}

static bool for_listed(struct sweep *sweep, void (*action)(struct sweep *, const struct node *))
{
    for (struct slice slice = {0}; sweep->guid_count > 0 && slice_has_time(&slice);) {
        const struct node *node =
            topology_node(sweep->fabric->topology, sweep->guids[--sweep->guid_count]);

        if (node)
            action(sweep, node);
    }
    return sweep->guid_count == 0;
}

void copy_note_change(struct sweep *sweep, uint64_t guid)
{
    if (sweep->copy == COPY_NONE)
        return;

    const struct node *node = topology_node(sweep->view, guid);
    if (node)
        devices_condemn(node);
    sweep->copy = COPY_BEHIND;
}

static void copy_node(struct sweep *sweep, const struct node *published)
{
    devices_attach(sweep, topology_copy_node(sweep->view, published));
}

static void condemn_view(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++)
        sweep->all.items[i]->gone = true;
    sweep->own = NULL;
    sweep->copy = COPY_BEHIND;
}

bool copy_step(struct sweep *sweep)
{
    if (sweep->copy == COPY_NONE)
        condemn_view(sweep);
    if (sweep->copy != COPY_FOLLOWING) {
        if (!devices_drop_some_gone(sweep, &(struct slice){0}))
            return false;
        list_missing(sweep);
        sweep->copy = COPY_FOLLOWING;
    }
    return for_listed(sweep, copy_node);
}

/* A record may name a peer that was never published, or that has since been withdrawn. */
static void forget_half_links(struct sweep *sweep, struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (!port->peer && port->peer_guid) {
            topology_set_peer(sweep->view, port, 0, 0);
            device->end->node->unsettled = true;
        }
}

static void inherit(struct sweep *sweep, struct device *device)
{
    forget_half_links(sweep, device);
    if (!device->end->guid)
        return;
    FOR_EACH_PORT (port, device)
        if (!port->known || (!port->peer && port->number > 0 && port_state(port) > PORT_DOWN))
            device_want(device, LOOK_PORTS | LOOK_LINKS);
    device->unsettled = device->end->node->unsettled;
    if (device->unsettled) {
        device_want(device, LOOK_EVERYTHING);
        sweep->routes_changed |= is_switch(device->end);
    }
}

bool load_step(struct sweep *sweep)
{
    if (!sweep->load)
        return true;
    if (!copy_step(sweep))
        return false;

    const struct port *own = topology_port(sweep->view, sweep->env.port.guid);
    sweep->own = own ? device_of(own) : NULL;
    sweep->load = false;
    sweep->copy = COPY_NONE;
    sweep->full |= !own;
    for (size_t i = 0; i < sweep->all.count; i++)
        if (sweep->full)
            forget_half_links(sweep, sweep->all.items[i]);
        else
            inherit(sweep, sweep->all.items[i]);
    reach_recompute(sweep);
    sweep->links_changed = true;
    return true;
}

static void announce(struct sweep *sweep, uint64_t port_guid, bool in_service)
{
    sweep->env.hooks.port_changed(sweep->env.hooks.context, port_guid, in_service);
}

void withdraw_begin(struct sweep *sweep)
{
    sweep->guid_count = 0;
    if (sweep->departed)
        list_missing(sweep);
}

static void withdraw_node(struct sweep *sweep, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        if (port_is_end(&node->ports[i]) && node->ports[i].guid)
            announce(sweep, node->ports[i].guid, false);
    topology_withdraw(sweep->fabric, node->guid);
}

bool withdraw_step(struct sweep *sweep)
{
    sweep->departed = !for_listed(sweep, withdraw_node);
    return !sweep->departed;
}

/*
 * A host uses a new P_Key the moment that it has it, so the SA of every node must know of the key
 * before it is written. A successor reads the tables of an unsettled device again.
 */
static void present_pkeys(struct port *port, const struct notes *notes)
{
    uint16_t *wanted = notes->device->unsettled ? pkeys_wanted(notes->port) : NULL;

    /* A switch port that is too small is about to stop enforcing. */
    if (notes->pkeys_stale || (wanted && !port_is_end(port) && !pkeys_can_be_enforced(notes->port)))
        port->pkey_count = 0;
    if (wanted)
        port->pkeys = wanted;
}

/* Turns a copy of a port into what others should see. */
static void present(struct port *port, const struct notes *notes)
{
    const struct device *device = notes->device;

    if (!port->known || !device_is_known(device)) {
        *port = (struct port){.node = port->node, .number = port->number};
        return;
    }
    if (port_is_end(port)) {
        ib_set(port->info, PI_LID, device->lids.lid);
        ib_set(port->info, PI_LMC, device->lids.lmc);
        ib_set(port->info, PI_GID_PREFIX, policy_of(device)->subnet_prefix);
        port->owes_reregistration = reregistration_is_unfinished(device);
    }
    present_pkeys(port, notes);
}

static void announce_changes(struct sweep *sweep, const struct node *node)
{
    const struct node *before = topology_node(sweep->fabric->topology, node->guid);

    for (unsigned i = 0; before && i <= before->port_count; i++) {
        const struct port *was = &before->ports[i];
        bool stays = i <= node->port_count && node->ports[i].guid == was->guid &&
                     (node->ports[i].in_service || !was->in_service);

        if (port_is_end(was) && was->guid && !stays)
            announce(sweep, was->guid, false);
    }
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *was = topology_port(sweep->fabric->topology, node->ports[i].guid);

        if (node->ports[i].in_service && !(was && was->in_service))
            announce(sweep, node->ports[i].guid, true);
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
        present(&shown.ports[i], &node->notes[i]);
        any_known |= shown.ports[i].known;
        shown.unsettled |= node->notes[i].device->unsettled;
    }
    device->dirty = false;
    announce_changes(device->sweep, &shown);
    if (any_known)
        topology_publish(device->sweep->fabric, &shown);
    else if (topology_node(device->sweep->fabric->topology, node->guid))
        topology_withdraw(device->sweep->fabric, node->guid);
    for (unsigned i = 0; i <= node->port_count; i++)
        if (shown.ports[i].pkeys != node->ports[i].pkeys)
            free(shown.ports[i].pkeys);
    free(shown.ports);
}
