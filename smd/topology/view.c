#include "smd/topology/view.h"

#include "smd/core/cluster.h"

/* Returns the part's offset. */
static size_t add_part(size_t *total, size_t size)
{
    size_t offset = *total;

    *total += (size + 7) / 8 * 8;
    return offset;
}

struct view *view_new(struct sm *sm)
{
    struct view *view = xcalloc(1, sizeof(*view));
    size_t count = 0;

    *view = (struct view){
        .sm = sm, .fabric = sm->fabric, .requests = sm->requests, .topology = topology_new()};
    for (int id = 0; id < FEATURE_COUNT; id++) {
        const struct discovery_hooks *hooks = features[id]->discovery;

        if (!hooks)
            continue;
        view->hooks[count++] = hooks;
        view->port_offsets[id] = add_part(&view->port_size, hooks->port_size);
        view->device_offsets[id] = add_part(&view->device_size, hooks->device_size);
    }
    return view;
}

void view_free(struct view *view)
{
    devices_reset(view);
    topology_free(view->topology);
    free(view->all.items);
    free(view->queue.items);
    free(view->enrolled.items);
    free(view);
}

void view_begin_pass(struct view *view)
{
    view->pass++;
    for (size_t i = 0; i < view->enrolled.count; i++)
        view->enrolled.items[i]->looks = view->enrolled.items[i]->misses = 0;
}

void view_age_uplinks(struct view *view)
{
    view->uplinks = MAX(view->uplinks, UPLINKS_AGED);
}

void view_retry_soon(struct view *view)
{
    backoff_restart(&view->retry, view->now, SECOND);
}

void device_list_add(struct device_list *list, struct device *device)
{
    list->items = grow(list->items, &list->capacity, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = device;
}

static struct device *new_device(struct view *view, struct port *end)
{
    size_t ports = is_switch(end) ? end->node->port_count + 1U : 1;
    struct device *device =
        xcalloc(1, sizeof(*device) + view->device_size + ports * view->port_size);

    device->view = view;
    device->end = end;
    device->m_key = ib_get(end->info, PI_M_KEY);
    FOR_EACH_PORT (port, device)
        seen(port)->device = device;
    FOR_EACH_DISCOVERY_HOOK (hooks, view, attached)
        hooks->attached(device);
    return device;
}

void devices_attach(struct view *view, struct node *node)
{
    node->seen = xcalloc(node->port_count + 1U, sizeof(*node->seen));
    for (unsigned i = 0; i <= node->port_count; i++)
        if (port_is_end(&node->ports[i]))
            device_list_add(&view->all, new_device(view, &node->ports[i]));
}

/* A node's last device takes the node with it. */
static void destroy(struct device *device)
{
    struct node *node = device->end->node;
    struct view *view = device->view;

    health_forget(&view->requests->health, id_of(device));
    if (device_ports_end(device) > &node->ports[node->port_count]) {
        free(node->seen);
        topology_remove(view->topology, node);
    }
    free(device);
}

void devices_reset(struct view *view)
{
    for (size_t i = 0; i < view->all.count; i++)
        destroy(view->all.items[i]);
    view->all.count = view->queue.count = view->queue_head = view->enrolled.count = 0;
    view->own = NULL;
}

static void unlist_gone(struct device_list *list, size_t first)
{
    size_t kept = 0;

    for (size_t i = first; i < list->count; i++)
        if (!list->items[i]->gone)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

void devices_condemn(const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        if (node->seen[i].device)
            node->seen[i].device->gone = true;
}

bool devices_drop_gone(struct view *view, struct slice *slice)
{
    struct device_list *all = &view->all;
    size_t kept = 0;
    bool stopped = false;

    unlist_gone(&view->queue, view->queue_head);
    unlist_gone(&view->enrolled, 0);
    view->queue_head = 0;
    for (size_t i = 0; i < all->count; i++) {
        struct device *device = all->items[i];

        /* A node goes whole, so it may stop only before a node's first device. */
        if (slice && !stopped && device->gone && device->end->number <= 1)
            stopped = !slice_has_time(slice);
        if (device->gone && !stopped)
            destroy(device);
        else
            all->items[kept++] = device;
    }
    all->count = kept;
    return !stopped;
}

void device_blank(struct device *device)
{
    struct view *view = device->view;
    struct port *port = device->end;

    health_forget(&view->requests->health, id_of(device));
    topology_clear_port(view->topology, port);
    *seen(port) = (struct seen_port){.device = device};
    *device = (struct device){.view = view,
                              .end = port,
                              .queued = device->queued,
                              .enrolment = device->enrolment,
                              .dirty = true};
    memset(device->parts, 0, view->device_size + view->port_size);
    device_enrol(device);
}

void port_doubt(struct port *port)
{
    FOR_EACH_DISCOVERY_HOOK (hooks, view_of(port), port_doubted)
        hooks->port_doubted(port);
}

void device_mark(struct device *device, unsigned what)
{
    device->due = true;
    if (is_switch(device->end) && what & LOOK_CHECK)
        device->marks |= MARK_STATE_CHANGE;
    if (is_switch(device->end) && what & LOOK_PORTS)
        device->marks |= MARK_SWITCH_INFO;
    if (what & LOOK_DESCRIPTION)
        device->marks |= MARK_DESCRIPTION;
    if (what <= LOOK_CHECK)
        return;
    FOR_EACH_PORT (port, device) {
        if (what & LOOK_PORTS)
            seen(port)->marks |= MARK_PORT_INFO;
        if (what & LOOK_LINKS && port_is_exit(port))
            seen(port)->marks |= MARK_PEER;
        if (what & LOOK_TABLES)
            port_doubt(port);
    }
}

void device_enqueue(struct device *device)
{
    if (!device->queued)
        device_list_add(&device->view->queue, device);
    device->queued = true;
}

void device_want(struct device *device, unsigned what)
{
    device_mark(device, what);
    device_enqueue(device);
    device->view->news |= NEWS_EVENT;
}

void port_want(struct port *port, unsigned marks)
{
    seen(port)->marks |= marks;
    device_want(device_of(port), 0);
}

void device_enrol(struct device *device)
{
    if (device->enrolment == NOT_ENROLLED)
        device_list_add(&device->view->enrolled, device);
    device->enrolment = ENROLLED;
}

void devices_enrol_all(struct view *view)
{
    for (size_t i = 0; i < view->all.count; i++)
        device_enrol(view->all.items[i]);
}

void devices_enrol_switches(struct view *view)
{
    for (size_t i = 0; i < view->all.count; i++)
        if (is_switch(view->all.items[i]->end))
            device_enrol(view->all.items[i]);
}

bool device_is_known(const struct device *device)
{
    return device->end->known &&
           (!is_switch(device->end) || ib_get(device->end->node->switch_info, SI_LINEAR_CAP) > 0);
}

bool device_carries_traffic(const struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (port->number > 0 && port->known && port_state(port) == PORT_ACTIVE)
            return true;
    return false;
}

bool port_is_exit(const struct port *port)
{
    return port->number > 0 && (is_switch(port) || device_of(port) == view_of(port)->own);
}

bool port_is_cluster_members(const struct port *port)
{
    return port == view_of(port)->own->end || cluster_has_port(view_of(port)->fabric, port->guid);
}
