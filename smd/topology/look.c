#include "smd/topology/look.h"

#include <xxhash.h>

#include "smd/topology/ask.h"
#include "smd/topology/links.h"
#include "smd/topology/observe.h"
#include "smd/topology/probe.h"
#include "smd/topology/reach.h"

/* In one pass, so that neither a storm nor a lossy device keeps it from ending. */
#define LOOKS_MAX 6

static void read_marked(struct device *device);

static bool answered(struct port *port, const struct mad_result *result, const char *what)
{
    if (result->outcome != MAD_ANSWERED)
        device_fail(device_of(port), what);
    return result->outcome == MAD_ANSWERED;
}

static void on_description(struct port *port, const struct mad_result *result)
{
    struct node *node = port->node;
    uint8_t text[NODE_DESCRIPTION_SIZE] = {0};

    /* A node may go without one. */
    if (result->outcome == MAD_REFUSED)
        return;
    if (!answered(port, result, "NodeDescription")) {
        device_of(port)->marks |= MARK_DESCRIPTION;
        return;
    }
    memcpy(text, result->data, strnlen((const char *)result->data, sizeof(text)));
    device_of(port)->dirty |= memcmp(node->description, text, sizeof(text)) != 0;
    memcpy(node->description, text, sizeof(text));
}

static void follow_up(struct port *port)
{
    FOR_EACH_DISCOVERY_HOOK (hooks, view_of(port), port_read)
        hooks->port_read(port);
    if (is_marked(port, MARK_PEER))
        probe(port);
}

static void on_external_port(struct port *port, const struct mad_result *result)
{
    if (answered(port, result, "PortInfo")) {
        observe_port(port, result);
        follow_up(port);
    }
}

static void read_external_ports(struct device *device)
{
    for (struct port *port = device->end + 1; port < device_ports_end(device); port++)
        if (is_marked(port, MARK_PORT_INFO))
            ask_get(port, ATTR_PORT_INFO, port_info_modifier(port), on_external_port);
        else if (is_marked(port, MARK_PEER))
            probe(port);
}

static void on_end_port(struct port *port, const struct mad_result *result)
{
    bool asked_extended = result->request->modifier & PORT_INFO_EXTENDED;

    if (result->outcome == MAD_REFUSED && asked_extended) {
        /* The firmware may have been replaced by one that does not know the bit. */
        ask_get(port, ATTR_PORT_INFO, port->number, on_external_port);
        device_want(device_of(port), 0);
    } else if (!answered(port, result, "PortInfo")) {
        return;
    } else if (!asked_extended && ib_get(result->data, PI_CAPABILITIES) & CAP_EXTENDED_SPEEDS) {
        ask_get(port, ATTR_PORT_INFO, port->number | PORT_INFO_EXTENDED, on_end_port);
    } else {
        observe_port(port, result);
        follow_up(port);
        read_external_ports(device_of(port));
    }
}

static void on_switch_info(struct port *port, const struct mad_result *result)
{
    struct device *device = device_of(port);

    if (!answered(port, result, "SwitchInfo"))
        return;
    device->has_change = ib_get(result->data, SI_PORT_STATE_CHANGE);
    observe_switch(device, result);
    device->marks &= ~MARK_SWITCH_INFO;
    read_marked(device);
}

/* Port 0 comes before the others, because its capabilities say how to ask for them. */
static void read_marked(struct device *device)
{
    struct port *port = device->end;

    if (device->marks & MARK_DESCRIPTION) {
        device->marks &= ~MARK_DESCRIPTION;
        ask_get(port, ATTR_NODE_DESCRIPTION, 0, on_description);
    }
    if (device->marks & MARK_SWITCH_INFO) {
        ask_get(port, ATTR_SWITCH_INFO, 0, on_switch_info);
    } else if (is_marked(port, MARK_PORT_INFO)) {
        ask_get(port, ATTR_PORT_INFO, port_info_modifier(device->end), on_end_port);
    } else {
        follow_up(port);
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

static void on_identity(struct port *port, const struct mad_result *result)
{
    struct device *device = device_of(port);
    struct node *node = port->node;

    if (!answered(port, result, "NodeInfo"))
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
    device->confirmed_in = device->view->pass;
    read_marked(device);
}

static void on_check(struct port *port, const struct mad_result *result)
{
    if (!answered(port, result, "SwitchInfo"))
        device_of(port)->marks |= MARK_STATE_CHANGE;
    else if (memcmp(result->data, port->node->switch_info, SWITCH_INFO_SIZE) != 0 ||
             ib_get(result->data, SI_PORT_STATE_CHANGE))
        device_want(device_of(port), LOOK_PORTS);
}

static bool has_marks(const struct device *device)
{
    const struct seen_port *each = seen(device->end);

    /* Not by way of the ports, which a light sweep would otherwise fetch from memory one by one. */
    for (const struct seen_port *end = each + (device_ports_end(device) - device->end); each < end;
         each++)
        if (each->marks & (MARK_PORT_INFO | MARK_PEER))
            return true;
    return device->marks & (MARK_SWITCH_INFO | MARK_DESCRIPTION);
}

/* 0 if it is out of reach. */
static uint32_t route_hash(struct device *device)
{
    struct dr_path path;

    return reach_path(device, &path) ? XXH32(&path, sizeof(path), 0) | 1 : 0;
}

static bool may_look_at(const struct device *device, uint16_t moving_lid)
{
    const struct device *own = device->view->own;
    const struct port *end = device->end;

    if (moving_lid && own && device != own && !is_switch(end) &&
        (port_lid(end) == moving_lid || port_is_cluster_members(end)))
        return false;
    return device->looks < LOOKS_MAX;
}

static void look_at(struct device *device, uint16_t moving_lid)
{
    uint32_t route = route_hash(device);
    bool is_new = device->enrolment == NOT_ENROLLED;

    device_enrol(device);
    if (!device->due || !route || device->asking > 0 || !may_look_at(device, moving_lid))
        return;
    if (device->looks++ > 0 && route != device->looked_by)
        device->confirmed_in = 0;
    device->looked_by = route;
    device->look = LOOK_UNANSWERED;
    device->due = false;
    device->failure = NULL;

    bool marked = has_marks(device);
    if (is_new && !marked && is_switch(device->end))
        device->enrolment = ENROLLED_TO_CHECK;
    if ((device->marks & MARK_STATE_CHANGE || (is_switch(device->end) && !marked)) &&
        !(device->marks & MARK_SWITCH_INFO))
        ask_get(device->end, ATTR_SWITCH_INFO, 0, on_check);
    device->marks &= ~MARK_STATE_CHANGE;
    if (marked && device->confirmed_in == device->view->pass)
        read_marked(device);
    else if (marked || !is_switch(device->end))
        ask_get(device->end, ATTR_NODE_INFO, 0, on_identity);
}

/* Nothing came back from the device. Its neighbours can tell whether its links are still up. */
static void count_miss(struct device *device)
{
    struct view *view = device->view;

    if (device->misses++ == 0 && !device_is_silent(device)) {
        look_at_ancestors(device, LOOK_CHECK, LOOK_PORTS);
        FOR_EACH_PORT (port, device)
            if (port->peer && is_switch(port->peer))
                device_want(device_of(port->peer), LOOK_CHECK);
        if (device->uplink)
            link_suspect(device->uplink);
    }
    /* A switch gets a second chance, by another link if it has one. */
    if (device->misses > 1 || !is_switch(device->end)) {
        health_worsen(&view->requests->health, id_of(device), HEALTH_SILENT, view->now);
        view->silent_at = view->now;
    }
    device->confirmed_in = 0;
    if (is_switch(device->end))
        view_age_uplinks(view);
}

static void judge_look(struct device *device)
{
    struct view *view = device->view;

    if (device->look == LOOK_ANSWERED) {
        if (health_recover(&view->requests->health, id_of(device), HEALTH_SILENT, view->now) &&
            is_switch(device->end))
            view_age_uplinks(view);
    } else if (device->look == LOOK_UNANSWERED && device->failure &&
               route_hash(device) == device->looked_by) {
        count_miss(device);
    }
    device->look = LOOK_JUDGED;
}

/* Once nothing is outstanding. Returns whether more was queued. */
static bool queue_leftovers(struct view *view, uint16_t moving_lid)
{
    FOR_EACH_LISTED (device, &view->enrolled)
        judge_look(device);
    if (view->uplinks != UPLINKS_BEST)
        reach_recompute(view);

    bool isolated = reach_is_isolated(view);
    FOR_EACH_LISTED (device, &view->enrolled) {
        bool is_near = device == view->own || reach_parent(device) == view->own;

        if (!device->due || (isolated && !is_near) || !may_look_at(device, moving_lid) ||
            !is_reachable(device))
            continue;
        if (!device_is_silent(device) || device->looks == 0 ||
            route_hash(device) != device->looked_by)
            device_enqueue(device);
    }
    return view->queue.count > 0;
}

void look_begin(struct view *view, bool full)
{
    view->looking = true;
    if (full) {
        reach_forget(view);
        view->uplinks = UPLINKS_AGED;
        view->news |= NEWS_LINKS | NEWS_MANAGERS;
    }
    if (!view->own)
        ask_local_node(view, probe_take_local_node);
    else if (full)
        device_enqueue(view->own);
}

bool look_step(struct view *view, uint16_t moving_lid)
{
    struct device_list *queue = &view->queue;
    struct slice slice = {0};

    while (view->queue_head < queue->count) {
        if (!slice_has_time(&slice) || window_is_full(view->requests->window))
            return false;

        struct device *device = queue->items[view->queue_head++];
        device->queued = false;
        look_at(device, moving_lid);
    }
    queue->count = view->queue_head = 0;
    view->looking = view->queries || queue_leftovers(view, moving_lid);
    return !view->looking;
}

static void retire(struct device *device)
{
    struct node *node = device->end->node;
    bool node_stays = false;

    FOR_EACH_PORT (port, device) {
        link_forget_trouble(port);
        alarms_end_port(&device->view->fabric->alarms, port_subject(port));
        link_drop(port);
    }
    for (unsigned i = 1; node->type != NODE_SWITCH && i <= node->port_count; i++)
        node_stays |= is_reachable(node->seen[i].device);
    if (node->type != NODE_SWITCH)
        device_blank(device);
    if (!node_stays)
        devices_condemn(node);
    device->view->news |= NEWS_DEPARTURE | NEWS_MANAGERS;
}

void look_prune(struct view *view)
{
    if (!(view->news & NEWS_LINKS))
        return;
    FOR_EACH_LISTED (device, &view->all)
        if (device->end->guid && !is_reachable(device))
            retire(device);
    devices_drop_gone(view, NULL);
    view->news &= ~NEWS_LINKS;
}
