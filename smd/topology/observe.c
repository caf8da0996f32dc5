#include "smd/topology/observe.h"

#include "smd/topology/links.h"

uint32_t port_info_modifier(const struct port *port)
{
    return port->number | (port_capabilities(port) & CAP_EXTENDED_SPEEDS ? PORT_INFO_EXTENDED : 0);
}

/* The device holds what we did not write: it was reset, or another SM has been at it. */
static void observe_restart(struct device *device)
{
    if (!device_is_known(device) || device->distrusted)
        return;
    device->distrusted = is_switch(device->end);
    if (device->distrusted)
        device->view->news |= NEWS_SWITCHES;
    device_want(device, LOOK_PORTS | LOOK_TABLES);
}

static void tell_of_fall(struct port *port)
{
    FOR_EACH_DISCOVERY_HOOK (hooks, view_of(port), port_fell)
        hooks->port_fell(port);
    port_doubt(port);
    device_of(port)->dirty = true;
    device_enrol(device_of(port));
}

static void on_fall(struct port *port)
{
    struct view *view = device_of(port)->view;
    struct port *peer = port->peer;
    bool is_down = port_state(port) == PORT_DOWN;

    tell_of_fall(port);
    /* A Set that was repeated across a reboot can hide its other signs. */
    if (is_switch(port) && !device_carries_traffic(device_of(port)))
        observe_restart(device_of(port));
    if (!peer)
        return;
    /* Only the end that sees it first tells of it. */
    if (!seen(peer)->fall_told) {
        seen(port)->fall_told = !is_down;
        if (view->duty > DUTY_BRING_UP)
            log_limited(&view->link_log, view->now, LEVEL_INFO, "link %s: %s",
                        is_down ? "down" : "reset", link_name(view->fabric->policy, port).text);
        FOR_EACH_DISCOVERY_HOOK (hooks, view, link_fell)
            hooks->link_fell(port);
    }
    seen(peer)->fall_told = false;
    if (is_down || port_state(peer) > PORT_INIT) {
        tell_of_fall(peer);
        seen(peer)->marks |= MARK_PORT_INFO;
        device_want(device_of(peer), is_switch(peer) ? LOOK_CHECK : 0);
    }
    if (is_down)
        link_drop(port);
}

static void on_new_state(struct port *port, enum port_state before)
{
    struct device *device = device_of(port);
    enum port_state state = port_state(port);

    if (state < before || (state == PORT_DOWN && port->peer))
        on_fall(port);
    if (state == PORT_DOWN) {
        seen(port)->marks &= ~MARK_PEER;
        link_forget_trouble(port);
    } else if (port_is_exit(port) && (state < before || before <= PORT_DOWN)) {
        seen(port)->marks |= MARK_PEER;
    }
    if (state == PORT_ACTIVE)
        seen(port)->fall_told = false;
    if (!device->view->looking && (state < before || is_marked(port, MARK_PEER)))
        device_want(device, 0);
}

/* A Set's answer shows the LIDs that we wrote, but it may be the first word of a new manager. */
static void compare_end_port(struct device *device, const uint8_t *info, bool was_set)
{
    const uint8_t *before = device->end->info;
    struct view *view = device->view;

    if ((ib_get(info, PI_CAPABILITIES) ^ ib_get(before, PI_CAPABILITIES)) & CAP_IS_SM)
        view->news |= NEWS_MANAGERS;
    if (was_set)
        return;
    if (ib_get(info, PI_LID) != ib_get(before, PI_LID))
        observe_restart(device);
    if (ib_get(info, PI_SM_LID) != ib_get(before, PI_SM_LID) && view->duty != DUTY_TAKEOVER)
        view->news |= NEWS_MANAGERS;
}

void observe_port(struct port *port, const struct mad_result *result)
{
    struct device *device = device_of(port);
    enum port_state before = port->known ? port_state(port) : PORT_NO_CHANGE;
    uint8_t info[PORT_INFO_SIZE];

    /* Two fields tell of the request, not of the port. */
    memcpy(info, result->data, sizeof(info));
    ib_set(info, PI_CLIENT_REREGISTER, 0);
    if (port->known)
        ib_set(info, PI_LOCAL_PORT, ib_get(port->info, PI_LOCAL_PORT));
    if (port_is_end(port)) {
        /* At protection level 1 even the answer to a Set may hide the key. */
        bool hidden = result->request->method == METHOD_SET && ib_get(info, PI_M_KEY) == 0 &&
                      ib_get(info, PI_M_KEY_PROTECTION);

        device->m_key = ib_get(hidden ? result->request->data : info, PI_M_KEY);
        ib_set(info, PI_M_KEY, device->m_key);
        compare_end_port(device, info, result->request->method == METHOD_SET);
    }

    device->dirty |= !port->known || memcmp(info, port->info, sizeof(info)) != 0;
    topology_set_info(device->view->topology, port, info);
    seen(port)->read_in = device->view->pass;
    seen(port)->marks &= ~(MARK_PORT_INFO | MARK_CONFIRM);
    on_new_state(port, before);
}

void observe_switch(struct device *device, const struct mad_result *result)
{
    const uint8_t *data = result->data;
    uint8_t *info = device->end->node->switch_info;

    if (result->request->method == METHOD_GET &&
        ib_get(info, SI_LINEAR_TOP) != ib_get(data, SI_LINEAR_TOP))
        observe_restart(device);
    device->dirty |= memcmp(info, data, SWITCH_INFO_SIZE) != 0;
    memcpy(info, data, SWITCH_INFO_SIZE);
}
