/*
 * Reads what is marked on each queued device. A device that fails is tried again once all else is
 * read, by another route if there is one.
 */
#include <xxhash.h>

#include "base/slice.h"
#include "smd/program/internal.h"

/* In one round, so that neither a storm nor a lossy device keeps it from ending. */
#define LOOKS_MAX 6

static void read_marked(struct device *device);

static bool answered(struct notes *notes, const struct mad_result *result, const char *what)
{
    if (result->outcome != MAD_ANSWERED)
        device_fail(notes->device, what);
    return result->outcome == MAD_ANSWERED;
}

static void on_description(struct notes *notes, const struct mad_result *result)
{
    struct node *node = notes->port->node;
    uint8_t text[NODE_DESCRIPTION_SIZE] = {0};

    /* A node may go without one. */
    if (result->outcome == MAD_REFUSED || !answered(notes, result, "NodeDescription")) {
        notes->device->description_stale = result->outcome == MAD_LOST;
        return;
    }
    memcpy(text, result->data, strnlen((const char *)result->data, sizeof(text)));
    notes->device->dirty |= memcmp(node->description, text, sizeof(text)) != 0;
    memcpy(node->description, text, sizeof(text));
}

static void follow_up(struct notes *notes)
{
    fdr10_read(notes);
    if (notes->unprobed)
        probe(notes);
}

static void on_external_port(struct notes *notes, const struct mad_result *result)
{
    if (answered(notes, result, "PortInfo")) {
        observe_port(notes, result);
        follow_up(notes);
    }
}

static void read_external_ports(struct device *device)
{
    for (struct port *port = device->end + 1; port < device_ports_end(device); port++)
        if (notes_of(port)->stale)
            ask_get(notes_of(port), ATTR_PORT_INFO, port_info_modifier(port), on_external_port);
        else if (notes_of(port)->unprobed)
            probe(notes_of(port));
}

static void on_end_port(struct notes *notes, const struct mad_result *result)
{
    bool asked_extended = result->request->modifier & PORT_INFO_EXTENDED;

    if (result->outcome == MAD_REFUSED && asked_extended) {
        /* Its firmware may have been replaced by one that does not know the bit. */
        ask_get(notes, ATTR_PORT_INFO, notes->port->number, on_external_port);
        device_want(notes->device, 0);
    } else if (!answered(notes, result, "PortInfo")) {
        return;
    } else if (!asked_extended && ib_get(result->data, PI_CAPABILITIES) & CAP_EXTENDED_SPEEDS) {
        ask_get(notes, ATTR_PORT_INFO, notes->port->number | PORT_INFO_EXTENDED, on_end_port);
    } else {
        observe_port(notes, result);
        follow_up(notes);
        read_external_ports(notes->device);
    }
}

void look_take_switch_info(struct device *device, const uint8_t *data, bool after_set)
{
    uint8_t *info = device->end->node->switch_info;

    if (!after_set && ib_get(info, SI_LINEAR_TOP) != ib_get(data, SI_LINEAR_TOP))
        observe_restart(device);
    device->dirty |= memcmp(info, data, SWITCH_INFO_SIZE) != 0;
    memcpy(info, data, SWITCH_INFO_SIZE);
}

static void on_switch_info(struct notes *notes, const struct mad_result *result)
{
    struct device *device = notes->device;

    if (!answered(notes, result, "SwitchInfo"))
        return;
    device->has_change = ib_get(result->data, SI_PORT_STATE_CHANGE);
    look_take_switch_info(device, result->data, false);
    device->switch_stale = false;
    read_marked(device);
}

/* Port 0 comes before the others, because its capabilities say how to ask for them. */
static void read_marked(struct device *device)
{
    struct notes *notes = notes_of(device->end);

    if (device->description_stale) {
        device->description_stale = false;
        ask_get(notes, ATTR_NODE_DESCRIPTION, 0, on_description);
    }
    if (device->switch_stale) {
        ask_get(notes, ATTR_SWITCH_INFO, 0, on_switch_info);
    } else if (notes->stale) {
        ask_get(notes, ATTR_PORT_INFO, port_info_modifier(device->end), on_end_port);
    } else {
        follow_up(notes);
        read_external_ports(device);
    }
}

/* Uplinks are set one by one as cables are found, so they may run in a circle for a moment. */
void look_at_ancestors(const struct device *device, unsigned of_switches, unsigned of_adapter)
{
    struct device *each = reach_parent(device);

    for (unsigned hops = 0; each && hops < SMP_HOPS_MAX; hops++, each = reach_parent(each))
        device_want(each, is_switch(each->end) ? of_switches : of_adapter);
}

static void on_identity(struct notes *notes, const struct mad_result *result)
{
    struct device *device = notes->device;
    struct node *node = notes->port->node;

    if (!answered(notes, result, "NodeInfo"))
        return;
    if (ib_get(result->data, NI_GUID) != node->guid ||
        ib_get(result->data, NI_PORT_GUID) != device->end->guid) {
        /* A cable on the way was moved. */
        device_fail(device, "NodeInfo");
        look_at_ancestors(device, LOOK_PORTS | LOOK_LINKS, LOOK_PORTS | LOOK_LINKS);
        return;
    }
    device->dirty |= ib_get(node->info, NI_SYSTEM_GUID) != ib_get(result->data, NI_SYSTEM_GUID);
    ib_set(node->info, NI_SYSTEM_GUID, ib_get(result->data, NI_SYSTEM_GUID));
    device->confirmed_in = device->sweep->round.number;
    read_marked(device);
}

static void on_check(struct notes *notes, const struct mad_result *result)
{
    if (!answered(notes, result, "SwitchInfo"))
        notes->device->check_due = true;
    else if (memcmp(result->data, notes->port->node->switch_info, SWITCH_INFO_SIZE) != 0 ||
             ib_get(result->data, SI_PORT_STATE_CHANGE))
        device_want(notes->device, LOOK_PORTS);
}

static bool has_marks(const struct device *device)
{
    const struct notes *notes = notes_of(device->end);

    /* Not by way of the ports, which a light sweep would otherwise fetch from memory one by one. */
    for (const struct notes *end = notes + (device_ports_end(device) - device->end); notes < end;
         notes++)
        if (notes->stale || notes->unprobed)
            return true;
    return device->switch_stale || device->description_stale;
}

/* 0 if it is out of reach. */
static uint32_t route_hash(struct device *device)
{
    struct dr_path path;

    return reach_path(device, &path) ? XXH32(&path, sizeof(path), 0) | 1 : 0;
}

static bool may_look_at(const struct device *device)
{
    return device->looks < LOOKS_MAX && !addresses_put_off(device);
}

static void look_at(struct device *device)
{
    uint32_t route = route_hash(device);
    bool is_new = !device->in_round;

    device_enrol(device);
    if (!device->due || !route || device->asking > 0 || !may_look_at(device))
        return;
    if (device->looks++ > 0 && route != device->looked_by)
        device->confirmed_in = 0;
    device->looked_by = route;
    device->unjudged = true;
    device->due = device->failed = device->heard = false;

    bool marked = has_marks(device);
    device->only_checked = is_new && !marked && is_switch(device->end);
    if ((device->check_due || (is_switch(device->end) && !marked)) && !device->switch_stale)
        ask_get(notes_of(device->end), ATTR_SWITCH_INFO, 0, on_check);
    device->check_due = false;
    if (marked && device->confirmed_in == device->sweep->round.number)
        read_marked(device);
    else if (marked || !is_switch(device->end))
        ask_get(notes_of(device->end), ATTR_NODE_INFO, 0, on_identity);
}

/* Nothing came back from it. Its neighbours can tell whether its links are still up. */
static void count_miss(struct device *device)
{
    struct sweep *sweep = device->sweep;

    if (device->misses++ == 0 && !device_is_silent(device)) {
        look_at_ancestors(device, LOOK_CHECK, LOOK_PORTS);
        FOR_EACH_PORT (port, device)
            if (port->peer && is_switch(port->peer))
                device_want(device_of(port->peer), LOOK_CHECK);
        if (device->uplink)
            notes_of(device->uplink)->suspect = true;
    }
    /* A switch gets a second chance, by another link if it has one. */
    if (device->misses > 1 || !is_switch(device->end)) {
        health_worsen(&sweep->requests->health, id_of(device), HEALTH_SILENT, sweep->now);
        sweep->patrol.silent_at = sweep->now;
    }
    device->confirmed_in = 0;
    sweep->routes_aged |= is_switch(device->end);
}

static void judge_look(struct device *device)
{
    struct sweep *sweep = device->sweep;

    if (!device->unjudged)
        return;
    device->unjudged = false;
    if (device->heard &&
        health_recover(&sweep->requests->health, id_of(device), HEALTH_SILENT, sweep->now))
        sweep->routes_aged |= is_switch(device->end);
    else if (!device->heard && device->failed && route_hash(device) == device->looked_by)
        count_miss(device);
}

static bool deserves_another_look(struct device *device)
{
    if (!device->due || !may_look_at(device) || !is_reachable(device))
        return false;
    return !device_is_silent(device) || device->looks == 0 ||
           route_hash(device) != device->looked_by;
}

/* Once nothing is outstanding. Returns whether more was queued. */
static bool queue_leftovers(struct sweep *sweep)
{
    const struct device_list *list = &sweep->round.devices;

    for (size_t i = 0; i < list->count; i++)
        judge_look(list->items[i]);
    if (sweep->routes_aged || sweep->routes_broken)
        reach_recompute(sweep);

    bool isolated = reach_is_isolated(sweep);
    for (size_t i = 0; i < list->count; i++) {
        struct device *device = list->items[i];
        bool is_near = device == sweep->own || reach_parent(device) == sweep->own;

        if ((is_near || !isolated) && deserves_another_look(device))
            device_enqueue(device);
    }
    return sweep->queue.count > 0;
}

/* A full sweep trusts no route: a device is read once a probe has led to it. */
void look_begin(struct sweep *sweep)
{
    if (sweep->full) {
        reach_forget(sweep);
        for (size_t i = 0; i < sweep->all.count; i++) {
            struct device *device = sweep->all.items[i];

            device_enrol(device);
            if (device->end->guid)
                device_mark(device, LOOK_EVERYTHING);
        }
        sweep->routes_broken = false;
        sweep->routes_aged = sweep->links_changed = sweep->view_changed = true;
    }
    if (!sweep->own)
        probe_local_node(sweep);
    else if (sweep->full)
        device_enqueue(sweep->own);
    sweep->full = false;
}

bool look_step(struct sweep *sweep)
{
    struct device_list *queue = &sweep->queue;
    struct slice slice = {0};

    while (sweep->queue_head < queue->count) {
        if (!slice_has_time(&slice) || window_is_full(sweep->requests->window))
            return false;

        struct device *device = queue->items[sweep->queue_head++];
        device->queued = false;
        look_at(device);
    }
    queue->count = sweep->queue_head = 0;
    return !sweep->queries && !queue_leftovers(sweep);
}
