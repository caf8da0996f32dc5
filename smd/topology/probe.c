#include "smd/topology/probe.h"

#include "smd/topology/ask.h"
#include "smd/topology/links.h"
#include "smd/topology/reach.h"

static bool is_sound(const uint8_t *info)
{
    uint64_t type = ib_get(info, NI_TYPE), entry = ib_get(info, NI_LOCAL_PORT);

    return type >= NODE_ADAPTER && type <= NODE_ROUTER && ib_get(info, NI_GUID) != 0 &&
           ib_get(info, NI_PORT_GUID) != 0 && entry <= ib_get(info, NI_PORT_COUNT) &&
           ib_get(info, NI_PORT_COUNT) < LFT_NO_PORT && (entry > 0 || type == NODE_SWITCH);
}

/* Returns the port that the request came in by, adding the node if it is new. */
static struct port *admit(struct view *view, const struct mad_result *result)
{
    const uint8_t *info = result->data;
    struct node *node = topology_node(view->topology, ib_get(info, NI_GUID));

    if (!node) {
        node = topology_add(view->topology, ib_get(info, NI_GUID), ib_get(info, NI_TYPE),
                            (uint8_t)ib_get(info, NI_PORT_COUNT));
        memcpy(node->info, info, NODE_INFO_SIZE);
        devices_attach(view, node);
    }

    struct port *entry = &node->ports[ib_get(info, NI_LOCAL_PORT)];
    struct device *device = device_of(entry);
    if (device->end->guid != ib_get(info, NI_PORT_GUID)) {
        topology_set_guid(view->topology, device->end, ib_get(info, NI_PORT_GUID));
        device->m_key = result->request->m_key;
        device->distrusted = is_switch(entry);
        device->dirty = true;
        device_want(device, LOOK_EVERYTHING);
    }
    return entry;
}

/* The link is as the probe found it. What lies behind it is read next, if it has to be. */
static void arrive(struct port *exit, struct port *entry)
{
    struct device *from = device_of(exit), *to = device_of(entry);
    struct view *view = from->view;

    if (exit->peer != entry) {
        link_make(exit, entry);
        /* What we hold of the port may predate its link, unless a first reading is on its way. */
        if ((entry->known || !is_marked(entry, MARK_PORT_INFO)) &&
            (seen(entry)->read_in != view->pass || port_state(entry) == PORT_DOWN)) {
            seen(entry)->marks |= MARK_PORT_INFO;
            device_want(to, is_switch(entry) ? LOOK_CHECK : 0);
        }
    }
    link_forget_trouble(exit);
    if (is_switch(entry) && !to->uplink && to != view->own && view->uplinks != UPLINKS_BROKEN)
        to->uplink = exit;
    if (!is_switch(entry) || to->uplink == exit)
        to->confirmed_in = view->pass;
    if (to->due && !to->failure)
        device_enqueue(to);
}

static void on_incumbent(struct port *exit, const struct mad_result *result)
{
    struct port *entry = seen(exit)->claimed;
    struct device *device = device_of(entry);

    /* The cable may have been found from its other end meanwhile. */
    if (exit->peer == entry) {
        arrive(exit, entry);
        return;
    }
    if (result->outcome == MAD_ANSWERED && ib_get(result->data, NI_GUID) == entry->node->guid) {
        link_hold_out(exit, entry->node->guid, entry);
        return;
    }
    /* The node is no longer where it was. */
    if (device->uplink) {
        link_suspect(device->uplink);
        device_want(device_of(device->uplink), LOOK_CHECK);
        view_age_uplinks(device->view);
    }
    arrive(exit, entry);
}

static void ask_incumbent(struct port *exit)
{
    struct port *entry = seen(exit)->claimed;
    struct dr_path path;

    if (reach_path(device_of(entry), &path))
        ask_who(exit, &path, device_of(entry), on_incumbent);
    else
        arrive(exit, entry);
}

static void on_reverse_probe(struct port *exit, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED && ib_get(result->data, NI_GUID) == exit->node->guid &&
        ib_get(result->data, NI_LOCAL_PORT) == exit->number)
        arrive(exit, seen(exit)->claimed);
    else
        ask_incumbent(exit);
}

/*
 * The answer names a port that the view has elsewhere. If the known switch leads back here by that
 * port, the cable is new. If not, and the known node still answers where it was, there are two.
 */
static void arbitrate(struct port *exit, struct port *entry)
{
    struct view *view = device_of(exit)->view;
    struct dr_path path;

    seen(exit)->claimed = entry;
    if (view->uplinks != UPLINKS_BEST && !is_reachable(device_of(entry)))
        reach_recompute(view);
    if (is_switch(entry) && reach_beyond(entry, &path))
        ask_who(exit, &path, device_of(exit), on_reverse_probe);
    else
        ask_incumbent(exit);
}

/* The port of the view that rules the answer out, or NULL. */
static const struct port *rival_of(const struct view *view, const uint8_t *info)
{
    const struct node *node = topology_node(view->topology, ib_get(info, NI_GUID));
    const struct port *holder = topology_port(view->topology, ib_get(info, NI_PORT_GUID));

    if (node &&
        (node->type != ib_get(info, NI_TYPE) || node->port_count != ib_get(info, NI_PORT_COUNT)))
        return &node->ports[node->type != NODE_SWITCH];

    const struct port *end = node ? port_end(&node->ports[ib_get(info, NI_LOCAL_PORT)]) : NULL;
    if (holder)
        return holder != end ? holder : NULL;
    return end && end->guid ? end : NULL;
}

/* Once there is a route again. */
static void probe_later(struct port *exit)
{
    seen(exit)->marks |= MARK_PEER;
    device_of(exit)->due = true;
}

static void on_silence(struct port *exit, const struct mad_result *result)
{
    struct dr_path path;

    if (!reach_beyond(exit, &path) || memcmp(&path, &result->request->path, sizeof(path)) != 0) {
        probe_later(exit);
    } else if (exit->peer && port_state(exit) == PORT_ACTIVE) {
        /* The link never went down, so the peer is still the same. */
        device_want(device_of(exit->peer), LOOK_CHECK);
    } else if (port_state(exit) != PORT_DOWN) {
        link_leave_unanswered(exit, "does not answer");
    }
}

static void on_probe(struct port *exit, const struct mad_result *result)
{
    struct view *view = device_of(exit)->view;

    if (result->outcome != MAD_ANSWERED) {
        on_silence(exit, result);
        return;
    }
    if (port_state(exit) == PORT_DOWN)
        return;
    if (!is_sound(result->data) || ib_get(result->data, NI_LOCAL_PORT) == 0) {
        link_leave_unanswered(exit, "gives an impossible NodeInfo");
        return;
    }

    const struct port *rival = rival_of(view, result->data);
    if (rival) {
        link_hold_out(exit, ib_get(result->data, NI_GUID), rival);
        return;
    }

    struct port *entry = admit(view, result);
    if (entry == exit || link_is_cut_off(entry)) {
        link_drop(exit);
        view->news |= NEWS_LINKS;
    } else if (entry != exit->peer &&
               (entry->peer || (is_switch(entry) && port_state(entry) == PORT_DOWN))) {
        arbitrate(exit, entry);
    } else {
        arrive(exit, entry);
    }
}

void probe(struct port *exit)
{
    struct dr_path path;

    seen(exit)->marks &= ~MARK_PEER;
    if (port_state(exit) <= PORT_DOWN || link_is_cut_off(exit))
        return;
    if (reach_beyond(exit, &path))
        ask_who(exit, &path, exit->peer ? device_of(exit->peer) : NULL, on_probe);
    else if (is_reachable(device_of(exit)))
        link_leave_unanswered(exit, "is more than 63 hops away");
    else
        probe_later(exit);
}

void probe_take_local_node(struct view *view, const struct mad_result *result)
{
    if (result->outcome != MAD_ANSWERED || !is_sound(result->data))
        return;
    /* What was stored contradicts our own port, so none of it can be relied on. */
    if (rival_of(view, result->data))
        devices_reset(view);
    view->own = device_of(admit(view, result));
    view->own->confirmed_in = view->pass;
    device_want(view->own, LOOK_EVERYTHING);
}
