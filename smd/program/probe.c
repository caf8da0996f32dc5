/* Finds out who is at the far end of a link, and tells a moved cable from a duplicate GUID. */
#include "smd/program/internal.h"

static const struct alarm_kind peer_silent_alarm = {.name = "peer-silent", .of_tenure = true};
static const struct alarm_kind duplicate_guid_alarm = {.name = "duplicate-guid", .of_tenure = true};

void probe_forget_trouble(struct notes *exit)
{
    struct alarms *alarms = &exit->device->sweep->fabric->alarms;

    if (exit->unresolved) {
        alarm_clear(alarms, &peer_silent_alarm, port_subject(exit->port));
        alarm_clear(alarms, &duplicate_guid_alarm, port_subject(exit->port));
    }
    exit->unresolved = false;
    exit->rejected_guid = 0;
}

static void leave_unresolved(struct notes *exit, uint64_t rejected_guid)
{
    link_drop(exit->port);
    if (!exit->unresolved)
        patrol_retry_soon(exit->device->sweep);
    exit->unresolved = true;
    exit->rejected_guid = rejected_guid;
}

static void report_nobody(struct notes *exit, const char *why)
{
    struct fabric *fabric = exit->device->sweep->fabric;

    leave_unresolved(exit, 0);
    if (exit->device->sweep->mode == MODE_LEAD)
        alarm_raise(&fabric->alarms, &peer_silent_alarm, port_subject(exit->port),
                    "%s is up, but the node behind it %s",
                    port_name(fabric->policy, exit->port).text, why);
}

static void report_duplicate(struct notes *exit, uint64_t guid, const struct port *incumbent)
{
    struct fabric *fabric = exit->device->sweep->fabric;

    leave_unresolved(exit, guid);
    if (exit->device->sweep->mode == MODE_LEAD)
        alarm_raise(&fabric->alarms, &duplicate_guid_alarm, port_subject(exit->port),
                    "the node behind %s is held out: its GUID " GUID_FORMAT " is that of %s",
                    port_name(fabric->policy, exit->port).text, guid, place_of(incumbent).text);
}

static bool is_sound(const uint8_t *info)
{
    uint64_t type = ib_get(info, NI_TYPE), entry = ib_get(info, NI_LOCAL_PORT);

    return type >= NODE_ADAPTER && type <= NODE_ROUTER && ib_get(info, NI_GUID) != 0 &&
           ib_get(info, NI_PORT_GUID) != 0 && entry <= ib_get(info, NI_PORT_COUNT) &&
           ib_get(info, NI_PORT_COUNT) < LFT_NO_PORT && (entry > 0 || type == NODE_SWITCH);
}

static bool has_shape(const struct node *node, const uint8_t *info)
{
    return node->type == ib_get(info, NI_TYPE) && node->port_count == ib_get(info, NI_PORT_COUNT);
}

/* Returns the port that the request came in by, adding the node if it is new. */
static struct port *admit(struct sweep *sweep, const struct mad_result *result)
{
    const uint8_t *info = result->data;
    struct node *node = topology_node(sweep->view, ib_get(info, NI_GUID));

    if (!node) {
        node = topology_add(sweep->view, ib_get(info, NI_GUID), ib_get(info, NI_TYPE),
                            (uint8_t)ib_get(info, NI_PORT_COUNT));
        memcpy(node->info, info, NODE_INFO_SIZE);
        devices_attach(sweep, node);
    }

    struct port *entry = &node->ports[ib_get(info, NI_LOCAL_PORT)];
    struct device *device = device_of(entry);
    if (device->end->guid != ib_get(info, NI_PORT_GUID)) {
        topology_set_guid(sweep->view, device->end, ib_get(info, NI_PORT_GUID));
        device->m_key = result->request->m_key;
        device->distrusted = is_switch(entry);
        device->dirty = true;
        device_want(device, LOOK_EVERYTHING);
    }
    return entry;
}

/* Whether what we hold of a port is from before its new link. A first reading is on its way. */
static bool predates_link(const struct port *port)
{
    const struct notes *notes = notes_of(port);

    if (!port->known && notes->stale)
        return false;
    return notes->read_in != notes->device->sweep->round.number || port_state(port) == PORT_DOWN;
}

/* The link is as the probe found it. What lies behind it is read next, if it has to be. */
static void arrive(struct notes *exit, struct port *entry)
{
    struct device *from = exit->device, *to = device_of(entry);
    struct sweep *sweep = from->sweep;

    if (exit->port->peer != entry) {
        link_make(exit->port, entry);
        if (predates_link(entry)) {
            notes_of(entry)->stale = true;
            device_want(to, is_switch(entry) ? LOOK_CHECK : 0);
        }
    }
    probe_forget_trouble(exit);
    exit->suspect = false;
    if (is_switch(entry) && !to->uplink && to != sweep->own && !sweep->routes_broken)
        to->uplink = exit->port;
    if (!is_switch(entry) || to->uplink == exit->port)
        to->confirmed_in = sweep->round.number;
    if (to->due && !to->failed)
        device_enqueue(to);
}

static struct port *claimed_entry(const struct notes *exit)
{
    return &topology_node(exit->device->sweep->view, exit->claim_guid)->ports[exit->claim_port];
}

static void on_incumbent(struct notes *exit, const struct mad_result *result)
{
    struct port *entry = claimed_entry(exit);
    struct device *device = device_of(entry);

    /* The cable may have been found from its other end meanwhile. */
    if (exit->port->peer == entry) {
        arrive(exit, entry);
        return;
    }
    if (result->outcome == MAD_ANSWERED && ib_get(result->data, NI_GUID) == exit->claim_guid) {
        report_duplicate(exit, exit->claim_guid, entry);
        return;
    }
    /* It is no longer where it was. */
    if (device->uplink) {
        notes_of(device->uplink)->suspect = true;
        device_want(device_of(device->uplink), LOOK_CHECK);
        device->sweep->routes_aged = true;
    }
    arrive(exit, entry);
}

static void ask_incumbent(struct notes *exit)
{
    struct port *entry = claimed_entry(exit);
    struct dr_path path;

    if (reach_path(device_of(entry), &path))
        ask_who(exit, &path, device_of(entry), on_incumbent);
    else
        arrive(exit, entry);
}

static void on_reverse_probe(struct notes *exit, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED &&
        ib_get(result->data, NI_GUID) == exit->port->node->guid &&
        ib_get(result->data, NI_LOCAL_PORT) == exit->port->number)
        arrive(exit, claimed_entry(exit));
    else
        ask_incumbent(exit);
}

/*
 * The answer names a port that the view has elsewhere. If the known switch leads back here by that
 * port, the cable is new. If not, and the known node still answers where it was, there are two.
 */
static void arbitrate(struct notes *exit, const struct port *entry)
{
    struct sweep *sweep = exit->device->sweep;
    struct dr_path path;

    exit->claim_guid = entry->node->guid;
    exit->claim_port = entry->number;
    if (sweep->routes_aged && !is_reachable(device_of(entry)))
        reach_recompute(sweep);
    if (is_switch(entry) && reach_beyond(entry, &path))
        ask_who(exit, &path, exit->device, on_reverse_probe);
    else
        ask_incumbent(exit);
}

/* The port of the view that rules the answer out, or NULL. */
static const struct port *rival_of(const struct sweep *sweep, const uint8_t *info)
{
    const struct node *node = topology_node(sweep->view, ib_get(info, NI_GUID));
    const struct port *holder = topology_port(sweep->view, ib_get(info, NI_PORT_GUID));

    if (node && !has_shape(node, info))
        return &node->ports[node->type != NODE_SWITCH];
    if (holder && (!node || holder != port_end(&node->ports[ib_get(info, NI_LOCAL_PORT)])))
        return holder;
    if (node && !holder) {
        const struct port *end = port_end(&node->ports[ib_get(info, NI_LOCAL_PORT)]);

        return end->guid ? end : NULL;
    }
    return NULL;
}

static void on_silence(struct notes *exit, const struct mad_result *result)
{
    struct port *port = exit->port;
    struct dr_path path;

    if (!reach_beyond(port, &path) || memcmp(&path, &result->request->path, sizeof(path)) != 0) {
        exit->unprobed = exit->device->due = true;
    } else if (port->peer && port_state(port) == PORT_ACTIVE) {
        /* The link never went down, so the peer is still the same. */
        device_want(device_of(port->peer), LOOK_CHECK);
    } else if (port_state(port) != PORT_DOWN) {
        report_nobody(exit, "does not answer");
    }
}

static void on_probe(struct notes *exit, const struct mad_result *result)
{
    struct sweep *sweep = exit->device->sweep;

    if (result->outcome != MAD_ANSWERED) {
        on_silence(exit, result);
        return;
    }
    if (port_state(exit->port) == PORT_DOWN)
        return;
    if (!is_sound(result->data) || ib_get(result->data, NI_LOCAL_PORT) == 0) {
        report_nobody(exit, "gives an impossible NodeInfo");
        return;
    }

    const struct port *rival = rival_of(sweep, result->data);
    if (rival) {
        report_duplicate(exit, ib_get(result->data, NI_GUID), rival);
        return;
    }

    struct port *entry = admit(sweep, result);
    if (entry == exit->port || link_is_cut_off(entry)) {
        link_drop(exit->port);
        sweep->links_changed = true;
    } else if (entry != exit->port->peer &&
               (entry->peer || (is_switch(entry) && port_state(entry) == PORT_DOWN))) {
        arbitrate(exit, entry);
    } else {
        arrive(exit, entry);
    }
}

void probe(struct notes *exit)
{
    const struct port *port = exit->port;
    struct dr_path path;

    exit->unprobed = false;
    if (port_state(port) <= PORT_DOWN || link_is_cut_off(port))
        return;
    if (reach_beyond(port, &path))
        ask_who(exit, &path, port->peer ? device_of(port->peer) : NULL, on_probe);
    else if (is_reachable(exit->device))
        report_nobody(exit, "is more than 63 hops away");
    else
        exit->unprobed = exit->device->due = true;
}

static void on_local_node(struct sweep *sweep, const struct mad_result *result)
{
    if (result->outcome != MAD_ANSWERED || !is_sound(result->data))
        return;
    /* What was stored contradicts our own port, so none of it can be relied on. */
    if (rival_of(sweep, result->data))
        devices_reset(sweep);
    sweep->own = device_of(admit(sweep, result));
    sweep->own->confirmed_in = sweep->round.number;
    device_want(sweep->own, LOOK_EVERYTHING);
}

void probe_local_node(struct sweep *sweep)
{
    ask_local_node(sweep, on_local_node);
}
