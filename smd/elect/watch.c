#include "smd/elect/watch.h"

#include "replica/times.h"
#include "smd/core/policy.h"
#include "smd/mad/tids.h"

#define NOTICE_TYPE_INFORMATION 4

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

void watch_init(struct watch *watch, usec_t now, struct mad_sender sender,
                const struct fabric *fabric, struct local_port port)
{
    *watch = (struct watch){
        .sender = sender,
        .fabric = fabric,
        .port = port,
        .next_tid = watch->next_tid,
        .local = new_poll(now),
        .neighbour = new_poll(now),
    };
    /* An SM on a switch has no cable of its own, and asks that switch instead. */
    if (port.number)
        dr_path_append(&watch->neighbour.paths[0], port.number);
}

static struct watched_sm *free_slot(struct watch *watch)
{
    for (size_t i = 0; i < watch->sm_end; i++)
        if (!watch->sms[i].port_guid)
            return &watch->sms[i];
    return watch->sm_end < WATCHED_SMS_MAX ? &watch->sms[watch->sm_end++] : NULL;
}

/* Returns the port's entry, or NULL if it cannot be watched. */
static struct watched_sm *adopt_port(struct watch *watch, usec_t now,
                                     const struct topology *topology, const struct port *port,
                                     bool new_routes)
{
    const struct port *own = topology_port(topology, watch->port.guid);
    struct watched_sm *sm = port ? watch_find(watch, port->guid) : NULL;
    struct dr_path path;

    if (sm && !new_routes)
        return sm;
    if (!own || !port || port == own || !topology_find_path(topology, own, port, NULL, &path))
        return NULL;
    if (!sm) {
        sm = free_slot(watch);
        if (!sm)
            return NULL;
        *sm = (struct watched_sm){.port_guid = port->guid,
                                  .poll = new_poll(now),
                                  .found_at = now,
                                  .commanded_at = LONG_AGO};
    }
    sm->poll.paths[0] = path;
    sm->poll.path_count = 1 + topology_find_path(topology, own, port, &path, &sm->poll.paths[1]);
    return sm;
}

void watch_adopt(struct watch *watch, usec_t now, const struct topology *topology,
                 const uint64_t *members, size_t member_count, bool new_routes)
{
    bool kept[WATCHED_SMS_MAX] = {0};
    size_t node_count;
    struct node *const *nodes = topology_nodes(topology, &node_count);

    for (size_t i = 0; i < member_count; i++) {
        const struct watched_sm *sm =
            adopt_port(watch, now, topology, topology_port(topology, members[i]), new_routes);
        if (sm)
            kept[sm - watch->sms] = true;
    }
    for (size_t i = 0; i < node_count; i++) {
        unsigned last = nodes[i]->type == NODE_SWITCH ? 0 : nodes[i]->port_count;
        for (unsigned number = 0; number <= last; number++) {
            const struct port *port = &nodes[i]->ports[number];
            if (!port->known || !(port_capabilities(port) & CAP_IS_SM))
                continue;

            const struct watched_sm *sm = watch_find(watch, port->guid);
            if (!sm || !kept[sm - watch->sms])
                sm = adopt_port(watch, now, topology, port, new_routes);
            if (sm)
                kept[sm - watch->sms] = true;
        }
    }
    FOR_EACH_SM (watch, sm)
        if (!kept[sm - watch->sms])
            sm->port_guid = 0;
}

void watch_restart(struct watch *watch, usec_t now)
{
    watch->local.since = watch->local.next_at = now;
    watch->neighbour.since = watch->neighbour.next_at = now;
    FOR_EACH_SM (watch, sm) {
        sm->poll.since = sm->poll.next_at = now;
        sm->poll.undeliverable = 0;
    }
}

/* Routes alternate. After every two polls without an answer, another M_Key is tried. */
static void send_request(struct watch *watch, usec_t now, usec_t timeout, struct poll *poll,
                         struct smp_request *request)
{
    uint64_t keys[M_KEYS_MAX];
    size_t key_count = fabric_m_keys(watch->fabric, keys);
    unsigned key_index = (poll->key_index + poll->unanswered / 2) % key_count;
    uint32_t tid = tid_in(TIDS_ELECTION, watch->next_tid++);

    request->path = poll->paths[poll->sent_count % poll->path_count];
    request->m_key = keys[key_index];
    poll->sent[poll->sent_count % POLLS_REMEMBERED].tid = tid;
    poll->sent[poll->sent_count % POLLS_REMEMBERED].at = now;
    poll->sent[poll->sent_count % POLLS_REMEMBERED].key_index = key_index;
    poll->sent_count++;
    poll->unanswered++;
    smp_send(&watch->sender, request, tid, (unsigned)(timeout / MSEC));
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

static usec_t poll_if_due(struct watch *watch, usec_t now, usec_t timeout, struct poll *poll,
                          uint16_t attribute, uint64_t name_hash)
{
    if (now >= poll->next_at) {
        struct smp_request request = {.method = METHOD_GET, .attribute = attribute};

        if (attribute == ATTR_PORT_INFO)
            request.modifier = watch->port.number;
        if (attribute == ATTR_SM_INFO)
            sm_info_write(request.data, &(struct sm_info){.name_hash = name_hash});
        send_request(watch, now, timeout, poll, &request);
        poll->next_at = next_multiple(now, MAX(interval(poll, now, timeout), MSEC));
    }
    return poll->next_at;
}

usec_t watch_step(struct watch *watch, usec_t now, usec_t timeout, uint64_t name_hash)
{
    usec_t local = poll_if_due(watch, now, timeout, &watch->local, ATTR_PORT_INFO, name_hash);
    usec_t neighbour =
        poll_if_due(watch, now, timeout, &watch->neighbour, ATTR_NODE_INFO, name_hash);
    usec_t deadline = MIN(local, neighbour);

    FOR_EACH_SM (watch, sm) {
        usec_t next = poll_if_due(watch, now, timeout, &sm->poll, ATTR_SM_INFO, name_hash);
        deadline = MIN(deadline, next);
    }
    return deadline;
}

void watch_command(struct watch *watch, usec_t now, usec_t timeout, struct watched_sm *sm,
                   enum sm_command command, const struct sm_info *self)
{
    struct smp_request request = {
        .method = METHOD_SET,
        .attribute = ATTR_SM_INFO,
        .modifier = command,
    };

    sm_info_write(request.data, self);
    send_request(watch, now, timeout, &sm->poll, &request);
}

/* Returns whether the MAD is this poll's. `*answered` says whether it brings new data. */
static bool take(struct poll *poll, usec_t now, usec_t timeout, const struct mad_in *mad,
                 bool acceptable, bool *answered)
{
    uint32_t tid = (uint32_t)ib_get(mad->data, MAD_TID_LOW);
    size_t i = 0;

    while (i < POLLS_REMEMBERED && poll->sent[i].tid != tid)
        i++;
    if (i == POLLS_REMEMBERED)
        return false;
    poll->sent[i].tid = 0;
    if (poll->sent[i].at < poll->asked_at)
        return true;
    if (mad->failed) {
        /* The kernel reports silence only after the whole timeout. */
        poll->undeliverable += now - poll->sent[i].at < failover_time(timeout, TIME_UNDELIVERABLE);
        return true;
    }

    uint64_t status = ib_get(mad->data, SMP_STATUS);
    if (status == STATUS_BUSY || (status == 0 && !acceptable))
        return true;
    poll->asked_at = poll->sent[i].at;
    poll->key_index = poll->sent[i].key_index;
    poll->unanswered = poll->undeliverable = 0;
    poll->refused = status != 0;
    if (status == 0) {
        poll->answered_at = now;
        poll->next_at = MIN(poll->next_at, next_multiple(now, failover_time(timeout, TIME_POLL)));
        *answered = true;
    }
    return true;
}

void watch_receive(struct watch *watch, usec_t now, usec_t timeout, const struct mad_in *mad)
{
    const uint8_t *data = mad->data + SMP_DATA_OFFSET;
    bool answered = false;

    if (take(&watch->local, now, timeout, mad, true, &answered)) {
        if (answered)
            memcpy(watch->port_info, data, PORT_INFO_SIZE);
        return;
    }
    if (take(&watch->neighbour, now, timeout, mad, true, &answered)) {
        if (answered && watch->port.number)
            watch->far_end =
                (struct cable_end){ib_get(data, NI_GUID), (uint8_t)ib_get(data, NI_LOCAL_PORT)};
        return;
    }
    FOR_EACH_SM (watch, sm) {
        /* After recabling, the route may end at another SM. */
        if (!take(&sm->poll, now, timeout, mad, ib_get(data, SMI_GUID) == sm->port_guid, &answered))
            continue;
        if (answered) {
            sm->info = sm_info_read(data);
            sm->was_silent = false;
            if (ib_get(mad->data, MAD_MODIFIER))
                sm->commanded_at = now;
        }
        return;
    }
}

void watch_send_priority_trap(struct watch *watch)
{
    _Alignas(8) uint8_t mad[MAD_SIZE] = {0};
    uint8_t *notice = mad + SMP_DATA_OFFSET;
    uint64_t lid = ib_get(watch->port_info, PI_LID);
    struct mad_address to = {
        .lid = (uint16_t)ib_get(watch->port_info, PI_SM_LID),
        .sl = (uint8_t)ib_get(watch->port_info, PI_SM_SL),
    };

    if (!lid || !to.lid || to.lid == lid || to.lid > LID_UNICAST_MAX)
        return;
    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, CLASS_SMP_LID);
    ib_set(mad, MAD_CLASS_VERSION, 1);
    ib_set(mad, MAD_METHOD, METHOD_TRAP);
    ib_set(mad, MAD_TID, tid_in(TIDS_ELECTION, watch->next_tid++));
    ib_set(mad, MAD_ATTRIBUTE, ATTR_NOTICE);
    ib_set(notice, NOTICE_IS_GENERIC, 1);
    ib_set(notice, NOTICE_TYPE, NOTICE_TYPE_INFORMATION);
    ib_set(notice, NOTICE_PRODUCER, watch->port.number ? NODE_ADAPTER : NODE_SWITCH);
    ib_set(notice, NOTICE_NUMBER, TRAP_LOCAL_CHANGE);
    ib_set(notice, NOTICE_ISSUER_LID, lid);
    ib_set(notice, NOTICE_LID, lid);
    ib_set(notice, NOTICE_144_OTHER, 1);
    ib_set(notice, NOTICE_144_CAPABILITIES, ib_get(watch->port_info, PI_CAPABILITIES));
    ib_set(notice, NOTICE_144_FLAGS, CHANGED_SM_PRIORITY);
    watch->sender.send(watch->sender.context, &to, mad, MAD_SIZE, 0);
}
