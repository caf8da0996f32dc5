#include "smd/topology/links.h"

static const struct alarm_kind peer_silent_alarm = {.name = "peer-silent", .of_tenure = true};
static const struct alarm_kind duplicate_guid_alarm = {.name = "duplicate-guid", .of_tenure = true};

/* `matters_to_reach` is false if every directed route stays as good as it was. */
static void touch_link(struct port *port, bool matters_to_reach)
{
    struct device *device = device_of(port);
    struct view *view = device->view;

    device->dirty = true;
    device_enrol(device);
    view->news |= NEWS_MANAGERS | (matters_to_reach ? NEWS_LINKS : 0);
    if (is_switch(port) && is_switch(port->peer)) {
        if (matters_to_reach)
            view_age_uplinks(view);
        view->news |= NEWS_SWITCHES;
    }
    if (device->uplink == port->peer) {
        device->uplink = NULL;
        view->uplinks = UPLINKS_BROKEN;
    }
    if (seen(port)->link == LINK_SUSPECT)
        seen(port)->link = LINK_PLAIN;
}

/* Whether a directed route ends with the link. */
static bool is_last_hop(const struct port *port)
{
    return !is_switch(port) || !is_switch(port->peer) || device_of(port)->uplink == port->peer ||
           device_of(port->peer)->uplink == port;
}

void link_drop(struct port *port)
{
    if (!port->peer)
        return;

    bool matters = is_last_hop(port) || view_of(port)->uplinks != UPLINKS_BEST;
    touch_link(port, matters);
    touch_link(port->peer, matters);
    topology_unlink(device_of(port)->view->topology, port);
}

/* The port's peer was found elsewhere, so what it is cabled to now is an open question. */
static void displace_peer(struct port *port)
{
    struct port *peer = port->peer;

    link_drop(port);
    if (peer && port_is_exit(peer))
        port_want(peer, MARK_PORT_INFO | MARK_PEER);
}

void link_make(struct port *exit, struct port *entry)
{
    displace_peer(exit);
    displace_peer(entry);
    topology_link(device_of(exit)->view->topology, exit, entry);
    touch_link(exit, true);
    touch_link(entry, true);
}

void link_suspect(struct port *exit)
{
    seen(exit)->link = MAX(seen(exit)->link, LINK_SUSPECT);
}

void link_forget_trouble(struct port *exit)
{
    struct alarms *alarms = &view_of(exit)->fabric->alarms;

    if (link_is_unresolved(exit)) {
        alarm_clear(alarms, &peer_silent_alarm, port_subject(exit));
        alarm_clear(alarms, &duplicate_guid_alarm, port_subject(exit));
    }
    seen(exit)->link = LINK_PLAIN;
}

static void leave_unresolved(struct port *exit, enum link_state state)
{
    link_drop(exit);
    if (!link_is_unresolved(exit))
        view_retry_soon(view_of(exit));
    seen(exit)->link = state;
}

void link_leave_unanswered(struct port *exit, const char *why)
{
    struct fabric *fabric = device_of(exit)->view->fabric;

    leave_unresolved(exit, LINK_UNANSWERED);
    if (view_of(exit)->duty > DUTY_SURVEY)
        alarm_raise(&fabric->alarms, &peer_silent_alarm, port_subject(exit),
                    "%s is up, but the node behind it %s", port_name(fabric->policy, exit).text,
                    why);
}

void link_hold_out(struct port *exit, uint64_t guid, const struct port *incumbent)
{
    struct fabric *fabric = device_of(exit)->view->fabric;

    leave_unresolved(exit, LINK_HELD_OUT);
    seen(exit)->held_out_guid = guid;
    if (view_of(exit)->duty > DUTY_SURVEY)
        alarm_raise(&fabric->alarms, &duplicate_guid_alarm, port_subject(exit),
                    "the node behind %s is held out: its GUID " GUID_FORMAT " is that of %s",
                    port_name(fabric->policy, exit).text, guid, place_of(incumbent).text);
}

enum link_use link_use(const struct port *port)
{
    enum link_use use = LINK_USE_FREELY;

    FOR_EACH_DISCOVERY_HOOK (hooks, view_of(port), link_use) {
        enum link_use said = hooks->link_use(port);

        use = MAX(use, said);
    }
    return use;
}

bool link_is_cut_off(const struct port *port)
{
    return link_use(port) == LINK_USE_NEVER;
}

bool link_is_held(const struct port *port)
{
    if (link_use(port) == LINK_USE_FREELY)
        return false;
    if (!port->peer || link_is_cut_off(port))
        return true;
    return !is_last_hop(port);
}

/* Routes are laid before links are Active, so it counts on those that can be expected to be. */
bool link_is_sound(const struct port *port)
{
    const struct port *peer = port->peer;

    if (!peer || link_is_held(port))
        return false;
    if (!is_switch(port) || !is_switch(peer) ||
        (port_state(port) == PORT_ACTIVE && port_state(peer) == PORT_ACTIVE))
        return true;
    return !device_is_troubled(device_of(port)) && !device_is_troubled(device_of(peer));
}
