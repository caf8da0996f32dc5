#include "smd/elect/watch.h"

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

static struct probe new_probe(usec_t now)
{
    return (struct probe){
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
        .local = new_probe(now),
        .neighbour = new_probe(now),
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
                                  .probe = new_probe(now),
                                  .found_at = now,
                                  .commanded_at = LONG_AGO};
    }
    sm->probe.paths[0] = path;
    sm->probe.path_count = 1 + topology_find_path(topology, own, port, &path, &sm->probe.paths[1]);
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
        sm->probe.since = sm->probe.next_at = now;
        sm->probe.undeliverable = 0;
    }
}

/* Routes alternate. After every two polls without an answer, it tries another M_Key. */
static void send_request(struct watch *watch, usec_t now, usec_t timeout, struct probe *probe,
                         struct smp_request *request)
{
    uint64_t keys[M_KEYS_MAX];
    size_t key_count = fabric_m_keys(watch->fabric, keys);
    unsigned key_index = (probe->key_index + probe->unanswered / 2) % key_count;
    uint32_t tid = tid_in(TIDS_ELECTION, watch->next_tid++);

    request->path = probe->paths[probe->sent_count % probe->path_count];
    request->m_key = keys[key_index];
    probe->sent[probe->sent_count % POLLS_REMEMBERED].tid = tid;
    probe->sent[probe->sent_count % POLLS_REMEMBERED].at = now;
    probe->sent[probe->sent_count % POLLS_REMEMBERED].key_index = key_index;
    probe->sent_count++;
    probe->unanswered++;
    smp_send(&watch->sender, request, tid, (unsigned)(timeout / MSEC));
}

static usec_t interval(const struct probe *probe, usec_t now, usec_t timeout)
{
    if (probe->hurry)
        return timeout / 100;
    if (probe->refused || now - probe_quiet_since(probe) > 4 * timeout)
        return timeout;
    /* Lost polls are repeated sooner, so that a lossy link does not pass for a dead one. */
    return probe->unanswered > 1 && probe->undeliverable < 2 &&
                   now - probe_quiet_since(probe) < timeout
               ? timeout / 20
               : timeout / 5;
}

static usec_t poll(struct watch *watch, usec_t now, usec_t timeout, struct probe *probe,
                   uint16_t attribute, uint64_t name_hash)
{
    if (now >= probe->next_at) {
        struct smp_request request = {.method = METHOD_GET, .attribute = attribute};

        if (attribute == ATTR_PORT_INFO)
            request.modifier = watch->port.number;
        if (attribute == ATTR_SM_INFO)
            sm_info_write(request.data, &(struct sm_info){.name_hash = name_hash});
        send_request(watch, now, timeout, probe, &request);
        probe->next_at = next_multiple(now, MAX(interval(probe, now, timeout), MSEC));
    }
    return probe->next_at;
}

usec_t watch_step(struct watch *watch, usec_t now, usec_t timeout, uint64_t name_hash)
{
    usec_t local = poll(watch, now, timeout, &watch->local, ATTR_PORT_INFO, name_hash);
    usec_t neighbour = poll(watch, now, timeout, &watch->neighbour, ATTR_NODE_INFO, name_hash);
    usec_t deadline = MIN(local, neighbour);

    FOR_EACH_SM (watch, sm) {
        usec_t next = poll(watch, now, timeout, &sm->probe, ATTR_SM_INFO, name_hash);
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
    send_request(watch, now, timeout, &sm->probe, &request);
}

/* Returns whether the MAD is this probe's. `*answered` says whether it brings new data. */
static bool take(struct probe *probe, usec_t now, usec_t timeout, const struct mad_in *mad,
                 bool acceptable, bool *answered)
{
    uint32_t tid = (uint32_t)ib_get(mad->data, MAD_TID_LOW);
    size_t i = 0;

    while (i < POLLS_REMEMBERED && probe->sent[i].tid != tid)
        i++;
    if (i == POLLS_REMEMBERED)
        return false;
    probe->sent[i].tid = 0;
    if (probe->sent[i].at < probe->asked_at)
        return true;
    if (mad->failed) {
        /* The kernel reports silence only after the whole timeout. */
        probe->undeliverable += now - probe->sent[i].at < timeout / 2;
        return true;
    }

    uint64_t status = ib_get(mad->data, SMP_STATUS);
    if (status == STATUS_BUSY || (status == 0 && !acceptable))
        return true;
    probe->asked_at = probe->sent[i].at;
    probe->key_index = probe->sent[i].key_index;
    probe->unanswered = probe->undeliverable = 0;
    probe->refused = status != 0;
    if (status == 0) {
        probe->answered_at = now;
        probe->next_at = MIN(probe->next_at, next_multiple(now, timeout / 5));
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
        if (!take(&sm->probe, now, timeout, mad, ib_get(data, SMI_GUID) == sm->port_guid,
                  &answered))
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
