#include "smd/topology/view.h"

#include "smd/core/cluster.h"

/* Passes in a row that may fail before a device is left to the retry timer. */
#define FAILURES_MAX 3

static const struct alarm_kind port_silent_alarm = {
    .name = "port-silent", .of_tenure = true, .of_port = true};
static const struct alarm_kind port_failing_alarm = {
    .name = "port-failing", .of_tenure = true, .of_port = true, .shortfall = true};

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
        view->port_offsets[id] = view->port_size;
        view->device_offsets[id] = view->device_size;
        view->port_size += (hooks->port_size + 7) / 8 * 8;
        view->device_size += (hooks->device_size + 7) / 8 * 8;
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
    FOR_EACH_LISTED (device, &view->enrolled)
        device->looks = device->misses = 0;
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

void devices_attach(struct view *view, struct node *node)
{
    size_t ports = node->type == NODE_SWITCH ? node->port_count + 1U : 1;

    node->seen = xcalloc(node->port_count + 1U, sizeof(*node->seen));
    for (struct port *end = node->ports; end <= &node->ports[node->port_count]; end++) {
        if (!port_is_end(end))
            continue;

        struct device *device =
            xcalloc(1, sizeof(*device) + view->device_size + ports * view->port_size);
        *device = (struct device){.view = view, .end = end, .m_key = ib_get(end->info, PI_M_KEY)};
        FOR_EACH_PORT (port, device)
            seen(port)->device = device;
        FOR_EACH_DISCOVERY_HOOK (hooks, view, attached)
            hooks->attached(device);
        device_list_add(&view->all, device);
    }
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
    FOR_EACH_LISTED (device, &view->all)
        destroy(device);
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
    topology_set_info(view->topology, port, NULL);
    topology_set_guid(view->topology, port, 0);
    port_forget_tables(port);
    *port = (struct port){.node = port->node, .number = port->number};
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

void device_inspect(struct device *device, unsigned what)
{
    device_mark(device, what);
    device_enqueue(device);
}

void device_want(struct device *device, unsigned what)
{
    device_inspect(device, what);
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
    FOR_EACH_LISTED (device, &view->all)
        device_enrol(device);
}

void devices_enrol_switches(struct view *view)
{
    FOR_EACH_LISTED (device, &view->all)
        if (is_switch(device->end))
            device_enrol(device);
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

bool device_is_troubled(const struct device *device)
{
    return device_is_silent(device) || device->failures > FAILURES_MAX;
}

void device_fail(struct device *device, const char *what)
{
    device->due = true;
    device->failure = what;
    device_enrol(device);
}

struct place place_of(const struct port *port)
{
    const struct device *device = device_of(port);
    const struct port *exit = device->uplink;

    return link_name(policy_of(device), exit && exit->peer ? exit->peer : port);
}

static void report(struct device *device)
{
    struct fabric *fabric = device->view->fabric;
    struct place place = place_of(device->end);

    if (device_is_silent(device))
        alarm_raise(&fabric->alarms, &port_silent_alarm, port_subject(device->end),
                    "%s does not answer; %s", place.text,
                    device_is_known(device) ? "it keeps its LID and routes"
                                            : "it has no routes until it does");
    else
        alarm_raise(&fabric->alarms, &port_failing_alarm, port_subject(device->end),
                    "%s keeps losing or refusing its %s", place.text, device->failure);
}

bool device_judge(struct device *device)
{
    struct view *view = device->view;

    if (device->failure)
        device->failures = MIN(device->failures + 1, FAILURES_MAX + 1);
    else if (!device->due)
        device->failures = 0;

    bool troubled = device_is_troubled(device), changed = troubled != device->reported;
    if (troubled && !device->reported) {
        report(device);
        view_retry_soon(view);
    } else if (!troubled && device->reported) {
        alarm_clear(&view->fabric->alarms, &port_silent_alarm, port_subject(device->end));
        alarm_clear(&view->fabric->alarms, &port_failing_alarm, port_subject(device->end));
    }
    device->reported = troubled;
    if (device->due && !troubled && device->end->guid)
        device_want(device, 0);
    device->enrolment = NOT_ENROLLED;
    device->failure = NULL;
    device->looks = device->misses = 0;
    return changed;
}
