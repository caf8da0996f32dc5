#include "smd/elect/watch.h"

#include "replica/times.h"
#include "smd/core/policy.h"
#include "smd/mad/requests.h"

#define NOTICE_TYPE_INFORMATION 4
/* A switch that leaves more unanswered is asked no faster than any port. */
#define LINK_POLLS_OPEN_MAX 3

struct watched_sm *watch_next(const struct watch *watch, const struct watched_sm *after)
{
    for (size_t i = after ? (size_t)(after - watch->sms) + 1 : 0; i < watch->sm_end; i++)
        if (watch->sms[i].port_guid)
            return (struct watched_sm *)&watch->sms[i];
    return NULL;
}

struct watched_sm *watch_find(const struct watch *watch, uint64_t port_guid)
{
    FOR_EACH_SM (watch, sm)
        if (sm->port_guid == port_guid)
            return sm;
    return NULL;
}

static struct poll new_poll(usec_t now)
{
    return (struct poll){
        .path_count = 1,
        .next_at = now,
        .since = now,
        .answered_at = LONG_AGO,
        .asked_at = LONG_AGO,
    };
}

void watch_init(struct watch *watch, usec_t now, const struct sm *sm)
{
    *watch = (struct watch){
        .requests = sm->requests,
        .fabric = sm->fabric,
        .port = sm->port,
        .local = new_poll(now),
        .neighbour = new_poll(now),
    };
    /* An SM on a switch has no cable of its own, and asks that switch instead. */
    if (sm->port.number)
        dr_path_append(&watch->neighbour.paths[0], sm->port.number);
}

static void adopt_port(struct watch *watch, usec_t now, const struct topology *topology,
                       const struct port *port, bool new_routes)
{
    const struct port *own = topology_port(topology, watch->port.guid);
    struct watched_sm *sm = port ? watch_find(watch, port->guid) : NULL;
    struct dr_path path;

    if (sm && (sm->kept || !new_routes)) {
        sm->kept = true;
        return;
    }
    if (!own || !port || port == own || !topology_find_path(topology, own, port, NULL, &path))
        return;
    if (!sm) {
        size_t slot = 0;

        while (slot < watch->sm_end && watch->sms[slot].port_guid)
            slot++;
        if (slot == WATCHED_SMS_MAX)
            return;
        watch->sm_end = MAX(watch->sm_end, slot + 1);
        sm = &watch->sms[slot];
        requests_cancel(watch->requests, &sm->poll);
        *sm = (struct watched_sm){.port_guid = port->guid,
                                  .poll = new_poll(now),
                                  .found_at = now,
                                  .commanded_at = LONG_AGO};
    }
    sm->poll.paths[0] = path;
    sm->poll.path_count = 1 + topology_find_path(topology, own, port, &path, &sm->poll.paths[1]);
    sm->switch_port = port->peer && port->peer->node->type == NODE_SWITCH
                          ? (struct cable_end){port->peer->node->guid, port->peer->number}
                          : (struct cable_end){0};
    sm->kept = true;
}

void watch_adopt(struct watch *watch, usec_t now, const struct topology *topology,
                 const uint64_t *members, size_t member_count, bool new_routes)
{
    size_t node_count;
    struct node *const *nodes = topology_nodes(topology, &node_count);

    for (size_t i = 0; i < member_count; i++)
        adopt_port(watch, now, topology, topology_port(topology, members[i]), new_routes);
    for (size_t i = 0; i < node_count; i++) {
        unsigned last = nodes[i]->type == NODE_SWITCH ? 0 : nodes[i]->port_count;

        for (const struct port *port = nodes[i]->ports; port <= &nodes[i]->ports[last]; port++)
            if (port->known && port_capabilities(port) & CAP_IS_SM)
                adopt_port(watch, now, topology, port, new_routes);
    }
    FOR_EACH_SM (watch, sm) {
        if (!sm->kept)
            sm->port_guid = 0;
        sm->kept = false;
    }
}

void watch_link_of(struct watch *watch, usec_t now, const struct watched_sm *sm)
{
    struct watched_link *link = &watch->link;
    struct cable_end end = sm ? sm->switch_port : (struct cable_end){0};

    if (end.node_guid != link->end.node_guid || end.port != link->end.port) {
        requests_cancel(watch->requests, &link->poll);
        *link = (struct watched_link){
            .end = end, .poll = new_poll(now), .sent_at = now, .up_at = LONG_AGO};
    }
    if (!sm || !end.node_guid)
        return;
    if (sm->poll.asked_at >= link->poll.since && !sm->poll.refused)
        link->up_at = sm->poll.answered_at;
    if (sm->poll.asked_at > link->poll.asked_at)
        link->has_fallen = false;
    link->poll.path_count = sm->poll.path_count;
    for (unsigned i = 0; i < sm->poll.path_count; i++) {
        struct dr_path *path = &link->poll.paths[i];

        *path = sm->poll.paths[i];
        path->port[path->hops--] = 0;
    }
}

void watch_restart_sms(struct watch *watch, usec_t now)
{
    FOR_EACH_SM (watch, sm) {
        sm->poll.since = sm->poll.next_at = now;
        sm->poll.undeliverable = 0;
    }
}

/* Returns whether the result brings new data. Its tag is the index of its M_Key. */
static bool take(struct poll *poll, const struct mad_result *result)
{
    usec_t now = result->now;

    if (result->sent_at < poll->asked_at)
        return false;
    if (result->outcome == MAD_LOST) {
        /* The kernel reports silence only after the whole timeout. */
        poll->undeliverable +=
            now - result->sent_at < failover_time(poll->timeout, TIME_UNDELIVERABLE);
        return false;
    }
    poll->asked_at = result->sent_at;
    poll->key_index = (unsigned)result->tag;
    poll->unanswered = poll->undeliverable = 0;
    poll->refused = result->outcome == MAD_REFUSED;
    if (poll->refused)
        return false;
    poll->answered_at = now;
    poll->next_at = MIN(poll->next_at, next_multiple(now, failover_time(poll->timeout, TIME_POLL)));
    return true;
}

static void on_port_info(void *context, const struct mad_result *result)
{
    struct watch *watch = context;

    if (take(&watch->local, result))
        memcpy(watch->port_info, result->data, PORT_INFO_SIZE);
}

static void on_node_info(void *context, const struct mad_result *result)
{
    struct watch *watch = context;

    if (take(&watch->neighbour, result) && watch->port.number)
        watch->far_end = (struct cable_end){ib_get(result->data, NI_GUID),
                                            (uint8_t)ib_get(result->data, NI_LOCAL_PORT)};
}

static void on_switch_named(void *context, const struct mad_result *result)
{
    struct watched_link *link = context;

    if (result->outcome == MAD_ANSWERED)
        link->has_fallen = ib_get(result->data, NI_GUID) == link->end.node_guid;
}

/* After recabling, the route may end at another switch, and PortInfo does not say at which. */
static void on_link_state(void *context, const struct mad_result *result)
{
    struct watch *watch = context;
    struct watched_link *link = &watch->link;

    if (!take(&link->poll, result))
        return;
    if (ib_get(result->data, PI_STATE) != PORT_DOWN)
        link->has_fallen = false;
    else if (!link->has_fallen && link->up_at != LONG_AGO)
        requests_send(watch->requests, result->now,
                      &(struct mad_request){.smp = {.method = METHOD_GET,
                                                    .attribute = ATTR_NODE_INFO,
                                                    .path = result->request->path,
                                                    .m_key = result->request->m_key},
                                            .timeout = link->poll.timeout,
                                            .owner = &link->poll,
                                            .callback = on_switch_named,
                                            .context = link});
}

static void on_sm_info(void *context, const struct mad_result *result)
{
    struct watched_sm *sm = context;

    /* After recabling, the route may end at another SM. */
    if (result->outcome == MAD_ANSWERED && ib_get(result->data, SMI_GUID) != sm->port_guid)
        return;
    if (!take(&sm->poll, result))
        return;
    sm->info = sm_info_read(result->data);
    sm->was_silent = false;
    if (result->request->method == METHOD_SET)
        sm->commanded_at = result->now;
}

/*
 * Each poll is a single try, since the next follows long before its timeout. So the polls take
 * turns: routes alternate, and after every two without an answer another M_Key is tried.
 */
static void send_request(struct watch *watch, usec_t now, usec_t timeout, struct poll *poll,
                         struct mad_request *request)
{
    uint64_t keys[M_KEYS_MAX];
    size_t key_count = fabric_m_keys(watch->fabric, keys);

    request->tag = (poll->key_index + poll->unanswered / 2) % key_count;
    request->smp.m_key = keys[request->tag];
    request->smp.path = poll->paths[poll->sent_count++ % poll->path_count];
    request->timeout = poll->timeout = timeout;
    request->owner = poll;
    poll->unanswered++;
    requests_send(watch->requests, now, request);
}

static usec_t interval(const struct poll *poll, usec_t now, usec_t timeout)
{
    if (poll->hurry)
        return failover_time(timeout, TIME_POLL_HURRIED);
    if (poll->refused || now - poll_quiet_since(poll) > failover_time(timeout, TIME_LONG_SILENT))
        return failover_time(timeout, TIME_POLL_SLOW);
    if (poll->unanswered > 1 && poll->undeliverable < 2 && now - poll_quiet_since(poll) < timeout)
        return failover_time(timeout, TIME_POLL_RETRY);
    return failover_time(timeout, TIME_POLL);
}

/* Every standby asks the same switch, which has room for few SMPs. So each has its own moments. */
static usec_t next_own_moment(usec_t now, usec_t interval, uint64_t shift)
{
    usec_t period = MAX(interval, MSEC), phase = (usec_t)(shift % (uint64_t)period);

    return next_multiple(now + phase, period) - phase;
}

static usec_t poll_if_due(struct watch *watch, usec_t now, usec_t timeout, struct poll *poll,
                          struct mad_request *request)
{
    if (now >= poll->next_at) {
        request->smp.method = METHOD_GET;
        send_request(watch, now, timeout, poll, request);

        /* A poll that keeps its moment could find the switch full of the others' every time. */
        usec_t pause = interval(poll, now, timeout);
        unsigned misses = poll == &watch->neighbour && poll->unanswered > 2 ? poll->unanswered : 0;
        poll->next_at = next_own_moment(now, pause, misses * (uint64_t)pause / 5);
    }
    return poll->next_at;
}

static usec_t link_poll_due(const struct watched_link *link, usec_t timeout, uint64_t name_hash)
{
    if (link->poll.unanswered > LINK_POLLS_OPEN_MAX)
        return next_own_moment(link->sent_at, failover_time(timeout, TIME_POLL), name_hash);
    if (link->poll.hurry)
        return next_own_moment(link->sent_at, failover_time(timeout, TIME_POLL_HURRIED), name_hash);
    return MAX(link->sent_at, link->up_at) + link->interval;
}

static usec_t poll_link(struct watch *watch, usec_t now, usec_t timeout, uint64_t name_hash)
{
    struct watched_link *link = &watch->link;

    if (!link->end.node_guid)
        return NEVER;
    if (now >= link_poll_due(link, timeout, name_hash)) {
        link->sent_at = now;
        send_request(watch, now, timeout, &link->poll,
                     &(struct mad_request){.smp = {.method = METHOD_GET,
                                                   .attribute = ATTR_PORT_INFO,
                                                   .modifier = link->end.port},
                                           .callback = on_link_state,
                                           .context = watch});
    }
    return link_poll_due(link, timeout, name_hash);
}

usec_t watch_step(struct watch *watch, usec_t now, usec_t timeout, uint64_t name_hash)
{
    struct mad_request port_info = {
        .smp = {.attribute = ATTR_PORT_INFO, .modifier = watch->port.number},
        .callback = on_port_info,
        .context = watch};
    struct mad_request node_info = {
        .smp.attribute = ATTR_NODE_INFO, .callback = on_node_info, .context = watch};
    struct mad_request sm_info = {.smp.attribute = ATTR_SM_INFO, .callback = on_sm_info};
    usec_t local = poll_if_due(watch, now, timeout, &watch->local, &port_info);
    usec_t neighbour = poll_if_due(watch, now, timeout, &watch->neighbour, &node_info);
    usec_t link = poll_link(watch, now, timeout, name_hash);
    usec_t deadline = MIN(MIN(local, neighbour), link);

    sm_info_write(sm_info.smp.data, &(struct sm_info){.name_hash = name_hash});
    FOR_EACH_SM (watch, sm) {
        sm_info.context = sm;

        usec_t next = poll_if_due(watch, now, timeout, &sm->poll, &sm_info);
        deadline = MIN(deadline, next);
    }
    return deadline;
}

void watch_command(struct watch *watch, usec_t now, usec_t timeout, struct watched_sm *sm,
                   enum sm_command command, const struct sm_info *self)
{
    struct mad_request request = {
        .smp = {.method = METHOD_SET, .attribute = ATTR_SM_INFO, .modifier = command},
        .callback = on_sm_info,
        .context = sm,
    };

    sm_info_write(request.smp.data, self);
    send_request(watch, now, timeout, &sm->poll, &request);
}

void watch_send_priority_trap(struct watch *watch)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];
    uint8_t *notice = mad + SMP_DATA_OFFSET;
    uint64_t lid = ib_get(watch->port_info, PI_LID);
    struct mad_address to = {
        .lid = (uint16_t)ib_get(watch->port_info, PI_SM_LID),
        .sl = (uint8_t)ib_get(watch->port_info, PI_SM_SL),
    };

    if (!lid || !to.lid || to.lid == lid || to.lid > LID_UNICAST_MAX)
        return;
    mad_begin(mad, CLASS_SMP_LID, 1, METHOD_TRAP, ATTR_NOTICE);
    ib_set(notice, NOTICE_IS_GENERIC, 1);
    ib_set(notice, NOTICE_TYPE, NOTICE_TYPE_INFORMATION);
    ib_set(notice, NOTICE_PRODUCER, watch->port.number ? NODE_ADAPTER : NODE_SWITCH);
    ib_set(notice, NOTICE_NUMBER, TRAP_LOCAL_CHANGE);
    ib_set(notice, NOTICE_ISSUER_LID, lid);
    ib_set(notice, NOTICE_LID, lid);
    ib_set(notice, NOTICE_144_OTHER, 1);
    ib_set(notice, NOTICE_144_CAPABILITIES, ib_get(watch->port_info, PI_CAPABILITIES));
    ib_set(notice, NOTICE_144_FLAGS, CHANGED_SM_PRIORITY);
    requests_send(watch->requests, 0, &(struct mad_request){.mad = mad, .to = to});
}
