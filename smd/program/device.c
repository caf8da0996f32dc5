/* The devices of the view, and what is owed to each. */
#include "smd/core/cluster.h"
#include "smd/program/internal.h"

/* Rounds in a row that may fail before a device is left to the retry timer. */
#define FAILURES_MAX 3

static const struct alarm_kind port_silent_alarm = {
    .name = "port-silent", .of_tenure = true, .of_port = true};
static const struct alarm_kind port_failing_alarm = {
    .name = "port-failing", .of_tenure = true, .of_port = true, .shortfall = true};

void device_list_add(struct device_list *list, struct device *device)
{
    list->items = grow(list->items, &list->capacity, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = device;
}

void devices_attach(struct sweep *sweep, struct node *node)
{
    struct device *device = NULL;

    node->notes = xcalloc(node->port_count + 1U, sizeof(*node->notes));
    for (unsigned i = 0; i <= node->port_count; i++) {
        struct port *port = &node->ports[i];

        if (port_is_end(port)) {
            device = xcalloc(1, sizeof(*device));
            device->sweep = sweep;
            device->end = port;
            device->lids = (struct lid_range){port_lid(port), (uint8_t)ib_get(port->info, PI_LMC)};
            device->m_key = ib_get(port->info, PI_M_KEY);
            device->vendor_due = port->hazards != 0;
            device_list_add(&sweep->all, device);
        }
        if (device && port->refused)
            device->refusals_changed = true;
        node->notes[i] = (struct notes){.port = port, .device = device};
    }
}

static void clear_alarms(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        probe_forget_trouble(notes_of(port));
        alarms_end_port(&device->sweep->fabric->alarms, port_subject(port));
    }
}

/* A node's devices are consecutive in the list of all, so the last one takes the node with it. */
static void destroy(struct device *device)
{
    struct node *node = device->end->node;
    struct topology *view = device->sweep->view;

    health_forget(&device->sweep->requests->health, id_of(device));
    FOR_EACH_PORT (port, device)
        free(notes_of(port)->qos_held);
    if (device_ports_end(device) > &node->ports[node->port_count]) {
        free(node->notes);
        topology_remove(view, node);
    }
    free(device);
}

void devices_reset(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++)
        destroy(sweep->all.items[i]);
    sweep->all.count = sweep->queue.count = sweep->queue_head = sweep->round.devices.count = 0;
    sweep->own = NULL;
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
        if (node->notes[i].device)
            node->notes[i].device->gone = true;
}

bool devices_drop_some_gone(struct sweep *sweep, struct slice *slice)
{
    struct device_list *all = &sweep->all;
    size_t kept = 0;
    bool stopped = false;

    unlist_gone(&sweep->queue, sweep->queue_head);
    unlist_gone(&sweep->round.devices, 0);
    sweep->queue_head = 0;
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

void devices_drop_gone(struct sweep *sweep)
{
    devices_drop_some_gone(sweep, NULL);
}

/* An adapter's port that is out of reach, while the adapter may still be in reach by another. */
static void blank(struct device *device)
{
    struct sweep *sweep = device->sweep;
    struct port *port = device->end;

    health_forget(&sweep->requests->health, id_of(device));
    topology_set_info(sweep->view, port, NULL);
    topology_set_guid(sweep->view, port, 0);
    port_forget_tables(port);
    port->in_service = port->owes_reregistration = false;
    port->hazards = port->refused = 0;
    free(notes_of(port)->qos_held);
    *notes_of(port) = (struct notes){.port = port, .device = device};
    *device = (struct device){.sweep = sweep,
                              .end = port,
                              .queued = device->queued,
                              .in_round = device->in_round,
                              .dirty = true};
    device_enrol(device);
}

static void retire(struct device *device)
{
    struct node *node = device->end->node;
    bool node_stays = false;

    clear_alarms(device);
    FOR_EACH_PORT (port, device)
        link_drop(port);
    for (unsigned i = 1; node->type != NODE_SWITCH && i <= node->port_count; i++)
        node_stays |= is_reachable(node->notes[i].device);
    if (node->type != NODE_SWITCH)
        blank(device);
    if (!node_stays)
        devices_condemn(node);
    device->sweep->departed = device->sweep->view_changed = device->sweep->lids_changed = true;
}

void devices_prune(struct sweep *sweep)
{
    if (!sweep->links_changed)
        return;
    for (size_t i = 0; i < sweep->all.count; i++) {
        struct device *device = sweep->all.items[i];

        if (device->end->guid && !is_reachable(device))
            retire(device);
    }
    devices_drop_gone(sweep);
    sweep->links_changed = false;
}

void device_mark(struct device *device, unsigned what)
{
    bool on_switch = is_switch(device->end);

    device->due = true;
    device->check_due |= on_switch && what & LOOK_CHECK;
    device->switch_stale |= on_switch && what & LOOK_PORTS;
    device->description_stale |= (what & LOOK_DESCRIPTION) != 0;
    device->vendor_due |= what & LOOK_TABLES && device->end->hazards;
    if (what <= LOOK_CHECK)
        return;
    FOR_EACH_PORT (port, device) {
        struct notes *notes = notes_of(port);
        bool is_exit = port->number > 0 && (on_switch || device == device->sweep->own);

        notes->stale |= (what & LOOK_PORTS) != 0;
        notes->unprobed |= is_exit && what & LOOK_LINKS;
        notes->pkeys_stale |= (what & LOOK_PKEYS) != 0;
        if (what & LOOK_TABLES) {
            notes->guids_stale = true;
            notes->fdr10_asked = false;
            free(port->qos);
            port->qos = NULL;
        }
    }
}

void device_enqueue(struct device *device)
{
    if (!device->queued)
        device_list_add(&device->sweep->queue, device);
    device->queued = true;
}

void device_want(struct device *device, unsigned what)
{
    device_mark(device, what);
    device_enqueue(device);
    device->sweep->round.routine = false;
}

void device_enrol(struct device *device)
{
    if (!device->in_round)
        device_list_add(&device->sweep->round.devices, device);
    device->in_round = true;
    device->only_checked = false;
}

void devices_enrol_all(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++)
        device_enrol(sweep->all.items[i]);
}

void devices_dismiss_unchanged(struct sweep *sweep)
{
    struct device_list *list = &sweep->round.devices;
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct device *device = list->items[i];

        if (device->only_checked && !device->due && !device->dirty && !device->unsettled &&
            !device->distrusted && !device->reported && !device->failures && !device->misses &&
            !device_needs_pointing(device))
            device_judge(device);
        else
            list->items[kept++] = device;
    }
    list->count = kept;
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

bool port_is_members(const struct port *port)
{
    const struct sweep *sweep = device_of(port)->sweep;

    return port == sweep->own->end || cluster_has_port(sweep->fabric, port->guid);
}

bool device_is_troubled(const struct device *device)
{
    return device_is_silent(device) || device->failures > FAILURES_MAX;
}

void device_fail(struct device *device, const char *what)
{
    device->failed = device->due = true;
    device->failed_at = what;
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
    struct fabric *fabric = device->sweep->fabric;
    struct place place = place_of(device->end);

    if (device_is_silent(device))
        alarm_raise(&fabric->alarms, &port_silent_alarm, port_subject(device->end),
                    "%s does not answer; %s", place.text,
                    device_is_known(device) ? "it keeps its LID and routes"
                                            : "it has no routes until it does");
    else
        alarm_raise(&fabric->alarms, &port_failing_alarm, port_subject(device->end),
                    "%s keeps losing or refusing %s", place.text, device->failed_at);
}

void device_judge(struct device *device)
{
    struct sweep *sweep = device->sweep;

    if (device->failed)
        device->failures = MIN(device->failures + 1, FAILURES_MAX + 1);
    else if (!device->due)
        device->failures = 0;

    refusals_judge(device);

    bool troubled = device_is_troubled(device);
    if (troubled && !device->reported) {
        report(device);
        patrol_retry_soon(sweep);
    } else if (!troubled && device->reported) {
        alarm_clear(&sweep->fabric->alarms, &port_silent_alarm, port_subject(device->end));
        alarm_clear(&sweep->fabric->alarms, &port_failing_alarm, port_subject(device->end));
    }
    /* Links that it left short of Active must leave the routes, or may return to them. */
    sweep->reroute |= troubled != device->reported && is_switch(device->end);
    device->reported = troubled;
    if (device->due && !troubled && device->end->guid)
        device_want(device, 0);
    device->in_round = device->failed = false;
    device->looks = device->misses = 0;
}
