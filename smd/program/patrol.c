/* What the master does by the clock: it watches, sweeps lightly, audits, and tries again. */
#include "smd/core/policy.h"
#include "smd/program/internal.h"

#define WATCH_INTERVAL SECOND
#define WATCH_INTERVAL_ISOLATED (200 * MSEC)
#define RETRY_INTERVAL_FIRST SECOND
#define RETRY_INTERVAL_LAST (8 * SECOND)

/* An audit takes this many ports at a time: some hundreds of SMPs a second. */
#define AUDIT_PORTS 32
#define AUDIT_INTERVAL (200 * MSEC)
#define AUDIT_DELAY (10 * SECOND)
/* Each periodic sweep audits this many devices more. */
#define AUDIT_SHARE 8

static usec_t next_light_sweep(const struct sweep *sweep)
{
    usec_t interval = sweep->fabric->policy->sweep_interval * SECOND;

    if (sweep->patrol.stranger)
        interval = WATCH_INTERVAL;
    return interval ? sweep->patrol.swept_at + interval : NEVER;
}

void patrol_start(struct sweep *sweep, bool audit)
{
    sweep->patrol = (struct patrol){
        .watch_at = sweep->now + WATCH_INTERVAL,
        .swept_at = sweep->now,
        .retry_at = NEVER,
        .refusals_at = NEVER,
        .audit_at = audit ? sweep->now + AUDIT_DELAY : NEVER,
        .audit_left = audit ? SIZE_MAX : 0,
        .audit_tables = audit,
    };
}

void patrol_retry_soon(struct sweep *sweep)
{
    sweep->patrol.retry_interval = RETRY_INTERVAL_FIRST;
    sweep->patrol.retry_at = MIN(sweep->patrol.retry_at, sweep->now + RETRY_INTERVAL_FIRST);
}

static void inspect(struct device *device, unsigned what)
{
    if (device->end->guid && !device_is_troubled(device)) {
        device_mark(device, what);
        device_enqueue(device);
    }
}

/* No trap tells of our own link, nor of a first switch that has stopped answering. */
static void watch(struct sweep *sweep)
{
    struct device *own = sweep->own;

    if (!own) {
        sweep->full = true;
        return;
    }
    device_mark(own, sweep->isolated       ? LOOK_PORTS | LOOK_LINKS
                     : is_switch(own->end) ? LOOK_CHECK
                                           : LOOK_PORTS);
    device_enqueue(own);
    if (own->end->peer) {
        device_mark(device_of(own->end->peer), is_switch(own->end->peer) ? LOOK_CHECK : LOOK_PORTS);
        device_enqueue(device_of(own->end->peer));
    }
}

static void sweep_lightly(struct sweep *sweep)
{
    struct patrol *patrol = &sweep->patrol;

    patrol->swept_at = sweep->now;
    patrol->stranger = false;
    sweep->sweeps++;
    sweep->full |= sweep->fabric->policy->force_heavy_sweep;
    for (size_t i = 0; i < sweep->all.count; i++)
        if (is_switch(sweep->all.items[i]->end))
            inspect(sweep->all.items[i], LOOK_CHECK);
    if (patrol->audit_left == 0) {
        patrol->audit_left = AUDIT_SHARE;
        patrol->audit_at = sweep->now + AUDIT_INTERVAL;
    }
}

static void audit(struct sweep *sweep)
{
    struct patrol *patrol = &sweep->patrol;

    patrol->audit_left = MIN(patrol->audit_left, sweep->all.count);
    for (long ports = 0; ports < AUDIT_PORTS && patrol->audit_left > 0; patrol->audit_left--) {
        struct device *device = sweep->all.items[patrol->audit_cursor++ % sweep->all.count];

        inspect(device, LOOK_PORTS | LOOK_LINKS | LOOK_DESCRIPTION | LOOK_PKEYS);
        ports += 1 + device_ports_end(device) - device->end;
    }
    patrol->audit_at = patrol->audit_left > 0 ? sweep->now + AUDIT_INTERVAL : NEVER;
    if (patrol->audit_left == 0 && patrol->audit_tables) {
        patrol->audit_tables = false;
        forward_audit(sweep->forward);
    }
}

/* A node may leave the view while a ping is out, so the answer finds its port by GUID. */
static struct port *pinged_port(const struct sweep *sweep, uint64_t guid, unsigned number)
{
    struct port *end = topology_port(sweep->view, guid);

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
    struct sweep *sweep = context;
    const struct dr_path *path = &result->request->path;
    struct port *port = pinged_port(sweep, result->tag, path->port[path->hops]);

    if (!port || result->outcome != MAD_ANSWERED || !notes_of(port)->unresolved)
        return;

    /* A duplicate waits until the other node has gone. */
    uint64_t guid = ib_get(result->data, NI_GUID);
    if (guid != notes_of(port)->rejected_guid ||
        (!topology_node(sweep->view, guid) &&
         !topology_port(sweep->view, ib_get(result->data, NI_PORT_GUID)))) {
        notes_of(port)->stale = notes_of(port)->unprobed = true;
        device_want(device_of(port), 0);
    }
}

/*
 * Outside any round, which would have to wait for the timeouts. Each `turn` has one key, so that a
 * dead node costs the same however many there are.
 */
static void ping(struct device *device, const struct port *exit, unsigned turn)
{
    struct sweep *sweep = device->sweep;
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(sweep->fabric, keys), at = turn % (count + 1);
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_NODE_INFO},
        .owner = sweep,
        .callback = exit ? on_link_pinged : on_device_pinged,
        .context = sweep,
        .tag = device->end->guid,
    };

    request.smp.m_key = at < count && keys[at] ? keys[at] : ask_key(sweep, exit ? NULL : device);
    if (exit ? reach_beyond(exit, &request.smp.path) : reach_path(device, &request.smp.path))
        requests_submit(sweep->requests, &request);
}

/* Returns when the next is due. */
static usec_t ping_silent_devices(struct sweep *sweep)
{
    usec_t next = NEVER;

    for (struct device_health *each = sweep->requests->health.devices; each; each = each->hh.next) {
        if (each->state != HEALTH_SILENT)
            continue;
        if (sweep->now >= each->ask.at) {
            const struct node *node = topology_node(sweep->view, each->id.node_guid);

            ping(node->notes[each->id.port].device, NULL, each->asked - 1);
            health_ask_later(each, sweep->now);
        }
        next = MIN(next, each->ask.at);
    }
    return next;
}

/* Returns whether there was need. */
static bool ping_failures(struct sweep *sweep, struct device *device)
{
    bool needed = device_is_troubled(device);

    if (needed && !device_is_silent(device))
        ping(device, NULL, sweep->patrol.retries);
    FOR_EACH_PORT (port, device) {
        if (notes_of(port)->unresolved) {
            ping(device, port, sweep->patrol.retries);
            needed = true;
        }
    }
    return needed;
}

static void retry(struct sweep *sweep)
{
    struct patrol *patrol = &sweep->patrol;
    bool needed = false;

    for (size_t i = 0; i < sweep->all.count; i++)
        needed |= ping_failures(sweep, sweep->all.items[i]);
    patrol->retries++;
    patrol->retry_interval = MIN(patrol->retry_interval * 2, RETRY_INTERVAL_LAST);
    patrol->retry_at = needed ? sweep->now + patrol->retry_interval : NEVER;
}

usec_t patrol_step(struct sweep *sweep)
{
    struct patrol *patrol = &sweep->patrol;
    usec_t now = sweep->now;

    if (sweep->isolated)
        patrol->watch_at = MIN(patrol->watch_at, now + WATCH_INTERVAL_ISOLATED);
    if (now >= patrol->watch_at) {
        patrol->watch_at = now + (sweep->isolated ? WATCH_INTERVAL_ISOLATED : WATCH_INTERVAL);
        watch(sweep);
    }
    if (sweep->isolated || sweep->held)
        return patrol->watch_at;

    if (now >= next_light_sweep(sweep))
        sweep_lightly(sweep);
    if (now >= patrol->audit_at)
        audit(sweep);
    if (now >= patrol->silent_at)
        patrol->silent_at = ping_silent_devices(sweep);
    if (now >= patrol->retry_at)
        retry(sweep);
    if (now >= patrol->refusals_at)
        refusals_retry(sweep);
    if (now >= patrol->calm_at)
        patrol->calm_at = flaps_lift_calm(sweep);

    usec_t next = MIN(patrol->watch_at, next_light_sweep(sweep));
    next = MIN(next, MIN(patrol->calm_at, patrol->refusals_at));
    next = MIN(next, patrol->silent_at);
    return MIN(next, MIN(patrol->audit_at, patrol->retry_at));
}
