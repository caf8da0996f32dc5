/* Takes each PortInfo into the view, and draws from it what happened to the link. */
#include "smd/program/internal.h"

uint32_t port_info_modifier(const struct port *port)
{
    return port->number | (port_capabilities(port) & CAP_EXTENDED_SPEEDS ? PORT_INFO_EXTENDED : 0);
}

static void touch_link(struct port *port)
{
    struct device *device = device_of(port);
    struct sweep *sweep = device->sweep;

    device->dirty = true;
    device_enrol(device);
    sweep->links_changed = sweep->view_changed = true;
    if (is_switch(port) && is_switch(port->peer))
        sweep->routes_aged = sweep->routes_changed = true;
    if (device->uplink == port->peer) {
        device->uplink = NULL;
        sweep->routes_broken = true;
    }
    notes_of(port)->suspect = false;
}

void link_drop(struct port *port)
{
    if (!port->peer)
        return;
    touch_link(port);
    touch_link(port->peer);
    topology_unlink(device_of(port)->sweep->view, port);
}

/* The port's peer was found elsewhere, so what it is cabled to now is an open question. */
static void displace_peer(struct port *port)
{
    struct port *peer = port->peer;

    link_drop(port);
    if (peer && (is_switch(peer) || device_of(peer) == device_of(peer)->sweep->own)) {
        notes_of(peer)->stale = notes_of(peer)->unprobed = true;
        device_want(device_of(peer), 0);
    }
}

void link_make(struct port *exit, struct port *entry)
{
    displace_peer(exit);
    displace_peer(entry);
    topology_link(device_of(exit)->sweep->view, exit, entry);
    touch_link(exit);
    touch_link(entry);
}

/* It holds something that we did not write: it was reset, or another SM has been at it. */
void observe_restart(struct device *device)
{
    if (!device_is_known(device) || device->distrusted)
        return;
    device->distrusted = is_switch(device->end);
    device->sweep->routes_changed |= device->distrusted;
    device_want(device, LOOK_PORTS | LOOK_PKEYS | LOOK_TABLES);
}

static void leave_service(struct port *port)
{
    struct notes *notes = notes_of(port);

    notes->pkeys_stale = notes->guids_stale = true;
    notes->fdr10_asked = false;
    free(port->qos);
    port->qos = NULL;
    port->in_service = port->owes_reregistration = false;
    hazards_forget(port);
    refusal_note(port, REFUSED_SL_TO_VL | REFUSED_VL_ARBITRATION | REFUSED_PORT_INFO, 0);
    notes->device->dirty = true;
    device_enrol(notes->device);
}

static void on_fall(struct port *port)
{
    struct sweep *sweep = device_of(port)->sweep;
    struct port *peer = port->peer;
    bool is_down = port_state(port) == PORT_DOWN;

    leave_service(port);
    /* A Set that was repeated across a reboot can hide its other signs. */
    if (is_switch(port) && !device_carries_traffic(device_of(port)))
        observe_restart(device_of(port));
    if (!peer)
        return;
    /* Only the end that sees it first tells of it. */
    if (!notes_of(peer)->fell) {
        /* Hosts reboot too often for the history. */
        enum log_level level = is_switch(port) && is_switch(peer) ? LEVEL_NOTICE : LEVEL_INFO;

        notes_of(port)->fell = !is_down;
        if (sweep->mode == MODE_LEAD && sweep->subnet_up)
            log_limited(&sweep->link_log, sweep->now, level, "link %s: %s",
                        is_down ? "down" : "reset", link_name(sweep->fabric->policy, port).text);
        flaps_count_fall(port);
    }
    notes_of(peer)->fell = false;
    if (is_down || port_state(peer) > PORT_INIT) {
        leave_service(peer);
        notes_of(peer)->stale = true;
        device_want(device_of(peer), is_switch(peer) ? LOOK_CHECK : 0);
    }
    if (is_down)
        link_drop(port);
}

static void on_new_state(struct notes *notes, enum port_state before)
{
    struct port *port = notes->port;
    struct device *device = notes->device;
    enum port_state state = port_state(port);
    bool is_exit = port->number > 0 && (is_switch(port) || device == device->sweep->own);

    if (state < before || (state == PORT_DOWN && port->peer))
        on_fall(port);
    if (state == PORT_DOWN) {
        notes->unprobed = false;
        probe_forget_trouble(notes);
    } else if (is_exit && (state < before || before <= PORT_DOWN)) {
        notes->unprobed = true;
    }
    if (state == PORT_ACTIVE)
        notes->fell = false;
    if (!round_is_looking(device->sweep) && (state < before || notes->unprobed))
        device_want(device, 0);
}

/* At protection level 1 even the answer to a Set may hide the key. */
static uint64_t m_key_shown(const struct mad_result *result)
{
    bool hidden = ib_get(result->data, PI_M_KEY) == 0 && ib_get(result->data, PI_M_KEY_PROTECTION);

    if (hidden && result->request->method == METHOD_SET)
        return ib_get(result->request->data, PI_M_KEY);
    return ib_get(result->data, PI_M_KEY);
}

static void compare_end_port(struct device *device, const uint8_t *info)
{
    const uint8_t *before = device->end->info;
    struct sweep *sweep = device->sweep;

    if (ib_get(info, PI_LID) != ib_get(before, PI_LID))
        observe_restart(device);
    if ((ib_get(info, PI_CAPABILITIES) ^ ib_get(before, PI_CAPABILITIES)) & CAP_IS_SM ||
        (ib_get(info, PI_SM_LID) != ib_get(before, PI_SM_LID) && !sweep->taking_over))
        sweep->view_changed = true;
}

void observe_port(struct notes *notes, const struct mad_result *result)
{
    struct port *port = notes->port;
    struct device *device = notes->device;
    enum port_state before = port->known ? port_state(port) : PORT_NO_CHANGE;
    uint8_t info[PORT_INFO_SIZE];

    /* Two fields tell of the request, not of the port. */
    memcpy(info, result->data, sizeof(info));
    ib_set(info, PI_CLIENT_REREGISTER, 0);
    if (port->known)
        ib_set(info, PI_LOCAL_PORT, ib_get(port->info, PI_LOCAL_PORT));
    if (port_is_end(port)) {
        device->m_key = m_key_shown(result);
        ib_set(info, PI_M_KEY, device->m_key);
        if (result->request->method == METHOD_GET)
            compare_end_port(device, info);
    }

    device->dirty |= !port->known || memcmp(info, port->info, sizeof(info)) != 0;
    topology_set_info(device->sweep->view, port, info);
    notes->read_in = device->sweep->round.number;
    notes->stale = notes->recheck = false;
    on_new_state(notes, before);
}
