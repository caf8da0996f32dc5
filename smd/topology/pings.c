#include "smd/topology/pings.h"

#include "smd/core/policy.h"
#include "smd/topology/ask.h"
#include "smd/topology/links.h"
#include "smd/topology/reach.h"

#define RETRY_INTERVAL_LAST (8 * SECOND)

/* A node may leave the view while a ping is out, so the answer finds its port by GUID. */
static struct port *pinged_port(const struct view *view, uint64_t guid, unsigned number)
{
    struct port *end = topology_port(view->topology, guid);

    if (!end || !is_switch(end))
        return end;
    return number <= end->node->port_count ? end + number : NULL;
}

static void on_device_pinged(void *context, const struct mad_result *result)
{
    struct port *port = pinged_port(context, result->tag, 0);

    if (port && result->outcome != MAD_LOST)
        device_want(device_of(port), LOOK_CHECK);
}

static void on_link_pinged(void *context, const struct mad_result *result)
{
    struct view *view = context;
    const struct dr_path *path = &result->request->path;
    struct port *port = pinged_port(view, result->tag, path->port[path->hops]);

    if (!port || result->outcome != MAD_ANSWERED || !link_is_unresolved(port))
        return;

    /* A duplicate waits until the other node has gone. */
    uint64_t guid = ib_get(result->data, NI_GUID);
    if (seen(port)->link != LINK_HELD_OUT || guid != seen(port)->held_out_guid ||
        (!topology_node(view->topology, guid) &&
         !topology_port(view->topology, ib_get(result->data, NI_PORT_GUID))))
        port_want(port, MARK_PORT_INFO | MARK_PEER);
}

/*
 * A look would have to wait for the timeouts. Each `turn` has one key, so that a
 * dead node costs the same however many there are.
 */
static void ping(struct device *device, const struct port *exit, unsigned turn)
{
    struct view *view = device->view;
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(view->fabric, keys), at = turn % (count + 1);
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_NODE_INFO},
        .owner = view,
        .callback = exit ? on_link_pinged : on_device_pinged,
        .context = view,
        .tag = device->end->guid,
    };

    request.smp.m_key = at < count && keys[at] ? keys[at] : ask_key(view, exit ? NULL : device);
    if (exit ? reach_beyond(exit, &request.smp.path) : reach_path(device, &request.smp.path))
        requests_submit(view->requests, &request);
}

/* Returns when the next is due. */
static usec_t ping_silent_devices(struct view *view)
{
    usec_t next = NEVER;

    for (struct device_health *each = view->requests->health.devices; each; each = each->hh.next) {
        if (each->state != HEALTH_SILENT)
            continue;
        if (view->now >= each->ask.at) {
            const struct node *node = topology_node(view->topology, each->id.node_guid);

            ping(node->seen[each->id.port].device, NULL, each->asked - 1);
            health_ask_later(each, view->now);
        }
        next = MIN(next, each->ask.at);
    }
    return next;
}

static void retry(struct view *view)
{
    bool needed = false;

    FOR_EACH_LISTED (device, &view->all) {
        needed |= device_is_troubled(device);
        if (device_is_troubled(device) && !device_is_silent(device))
            ping(device, NULL, view->retries);
        FOR_EACH_PORT (port, device)
            if (link_is_unresolved(port)) {
                ping(device, port, view->retries);
                needed = true;
            }
    }
    view->retries++;
    view->retry.at = NEVER;
    if (needed)
        backoff_plan(&view->retry, view->now, SECOND, RETRY_INTERVAL_LAST);
}

usec_t pings_step(struct view *view)
{
    if (view->now >= view->silent_at)
        view->silent_at = ping_silent_devices(view);
    if (view->now >= view->retry.at)
        retry(view);
    return MIN(view->silent_at, view->retry.at);
}
