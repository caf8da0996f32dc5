#include "smd/program/copy.h"

#include "smd/topology/reach.h"

/* By GUID, since the replica may change between slices. */
void copy_list_missing(struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->fabric->topology, &count);

    sweep->missing = xreallocarray(sweep->missing, count + 1, sizeof(*sweep->missing));
    sweep->missing_count = 0;
    while (count-- > 0)
        if (!topology_node(sweep->view->topology, nodes[count]->guid))
            sweep->missing[sweep->missing_count++] = nodes[count]->guid;
}

bool copy_take_missing(struct sweep *sweep, void (*action)(struct sweep *, const struct node *))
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

static void condemn_view(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->view->all.count; i++)
        sweep->view->all.items[i]->gone = true;
    sweep->view->own = NULL;
    sweep->copy = COPY_BEHIND;
}

bool copy_step(struct sweep *sweep)
{
    if (sweep->copy == COPY_NONE)
        condemn_view(sweep);
    if (sweep->copy != COPY_FOLLOWING) {
        if (!devices_drop_gone(sweep->view, &(struct slice){0}))
            return false;
        copy_list_missing(sweep);
        sweep->copy = COPY_FOLLOWING;
    }
    return copy_take_missing(sweep, copy_node);
}

/* A record may name a peer that was never published, or that has since been withdrawn. */
static void forget_half_links(struct sweep *sweep, struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (!port->peer && port->peer_guid) {
            topology_set_peer(sweep->view->topology, port, 0, 0);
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
    for (size_t i = 0; i < sweep->view->all.count; i++)
        if (sweep->tenure.owed & OWED_FULL_LOOK)
            forget_half_links(sweep, sweep->view->all.items[i]);
        else
            inherit(sweep, sweep->view->all.items[i]);
    reach_recompute(sweep->view);
    sweep->view->news |= NEWS_LINKS;
    return true;
}
