#include "smd/program/copy.h"

#include "smd/topology/reach.h"

/* By GUID, since the replica may change between slices. */
void missing_list(struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->fabric->topology, &count);

    sweep->missing = xreallocarray(sweep->missing, count + 1, sizeof(*sweep->missing));
    sweep->missing_count = 0;
    while (count-- > 0)
        if (!topology_node(sweep->view->topology, nodes[count]->guid))
            sweep->missing[sweep->missing_count++] = nodes[count]->guid;
}

bool missing_take(struct sweep *sweep, void (*action)(struct sweep *, const struct node *))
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
    if (sweep->copy >= COPY_WHOLE) {
        reach_forget(sweep->view);
        sweep->view->own = NULL;
    }
    sweep->copy = COPY_BEHIND;
}

static void copy_node(struct sweep *sweep, const struct node *published)
{
    devices_attach(sweep->view, topology_copy_node(sweep->view->topology, published));
}

static bool copy_step(struct sweep *sweep)
{
    if (sweep->copy == COPY_NONE) {
        FOR_EACH_LISTED (device, &sweep->view->all)
            device->gone = true;
        sweep->view->own = NULL;
        sweep->copy = COPY_BEHIND;
    }
    if (sweep->copy == COPY_BEHIND) {
        if (!devices_drop_gone(sweep->view, &(struct slice){0}))
            return false;
        missing_list(sweep);
        sweep->copy = COPY_FOLLOWING;
    }
    return missing_take(sweep, copy_node);
}

static void find_own_device(struct sweep *sweep)
{
    const struct port *own = topology_port(sweep->view->topology, sweep->sm->port.guid);

    sweep->view->own = own ? device_of(own) : NULL;
}

/* Whether each link is either down, or Active and known at both ends. */
static bool is_finished(const struct device *device)
{
    FOR_EACH_PORT (port, device) {
        bool is_linked = port->peer && port_state(port) == PORT_ACTIVE;
        bool is_bare = !port->peer_guid && (port->number == 0 || port_state(port) <= PORT_DOWN);

        if (!(is_linked || is_bare) || (device->end->guid && !port->known))
            return false;
    }
    return !device->end->node->unsettled;
}

/* Does ahead of time what copy_load would, if that is no more than to find directed routes. */
static bool plan(struct sweep *sweep)
{
    FOR_EACH_LISTED (device, &sweep->view->all)
        if (!is_finished(device))
            return false;
    find_own_device(sweep);
    if (!sweep->view->own)
        return false;
    reach_recompute(sweep->view);
    FOR_EACH_LISTED (device, &sweep->view->all)
        if (device->end->guid && !is_reachable(device))
            return false;
    return true;
}

bool copy_get_ready(struct sweep *sweep)
{
    bool is_ready = true;

    if (sweep->copy == COPY_FOLLOWING && sweep->missing_count == 0)
        sweep->copy = plan(sweep) ? COPY_PLANNED : COPY_WHOLE;
    if (sweep->copy != COPY_PLANNED)
        return copy_step(sweep);
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, get_ready)
        is_ready &= hooks->get_ready(sweep);
    return is_ready;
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

    bool is_planned = sweep->copy == COPY_PLANNED;
    sweep->tenure.owed &= ~OWED_LOAD;
    sweep->copy = COPY_NONE;
    if (is_planned)
        return true;
    find_own_device(sweep);
    if (!sweep->view->own)
        sweep->tenure.owed |= OWED_FULL_LOOK;
    FOR_EACH_LISTED (device, &sweep->view->all)
        inherit(sweep, device);
    reach_recompute(sweep->view);
    sweep->view->news |= NEWS_LINKS;
    return true;
}
