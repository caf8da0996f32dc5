/* The layouts here are written out apart from the SA's, so that a mistake in those would show. */
#include "tests/model/host.h"

#include <stdio.h>

#define SA_MASK IB_FIELD(384, 64)
#define SA_DATA 56
#define AT(byte, bytes) IB_FIELD(8 * (byte), 8 * (bytes))
#define TRIES 11
#define REMOVAL_ATTEMPTS 4

enum {
    INFORM_INFO = 0x03,
    SERVICE_RECORD = 0x31,
    PATH_RECORD = 0x35,
    MEMBER_RECORD = 0x38
};

/* The life of one group, one service, the subscription, the path query or the child. */
struct task {
    enum host_operation operation; /* the open one, or the last */
    unsigned index;
    uint32_t tid; /* 0 unless a request is open */
    unsigned tries;
    uint16_t destination;
    unsigned removals; /* attempts left to leave or unregister */
    usec_t answered_at, backoff, not_before;
};

enum {
    SERVICE_TASKS = HOST_GROUPS_MAX,
    SUBSCRIBE_TASK = SERVICE_TASKS + HOST_SERVICES_MAX,
    PATH_TASK,
    CHILD_TASK,
    TASK_COUNT,
};

struct host_kernel {
    struct model_agent *agent;
    struct fake_timer work;
    uint32_t last_tid;
    struct task tasks[TASK_COUNT];
    int default_index, child_index; /* of the P_Keys, or -1 */
    bool wants_reports;
    bool flush; /* an event has voided the memberships */
    uint64_t path_to;
};

void host_group_mgid(unsigned group, uint8_t *mgid)
{
    ib_set(mgid, AT(0, 8), UINT64_C(0xff12401bffff0000));
    ib_set(mgid, AT(8, 8), group ? group : UINT32_MAX);
}

uint64_t host_service_id(unsigned service)
{
    return UINT64_C(0x1000000000000100) + service;
}

static struct fake_clock *clock_of(const struct host *host)
{
    return &host->port->node->model->clock;
}

static void wake(struct host *host)
{
    fake_timer_set(clock_of(host), &host->kernel->work, clock_of(host)->now);
}

static void put_gid(const struct host *host, uint8_t *gid, uint64_t guid)
{
    ib_set(gid, AT(0, 8), host->gid_prefix);
    ib_set(gid, AT(8, 8), guid);
}

static uint64_t fill_member(const struct host *host, const struct task *task, uint8_t *record)
{
    bool creates = task->operation == HOST_JOIN && task->index > 0;

    if (creates) {
        memcpy(record, host->groups[0].record, HOST_MEMBER_SIZE);
        ib_set(record, AT(36, 2), 0);
    }
    host_group_mgid(task->index, record);
    put_gid(host, record + 16, host->port->guid);
    ib_set(record, AT(40, 2), PKEY_FULL | PKEY_DEFAULT);
    record[48] = host->groups[task->index].send_only ? 8 : 1;
    return creates ? 0x173f7 : task->operation == HOST_JOIN ? 0x10083 : 0x10003;
}

static uint64_t fill_child(const struct host *host, const struct task *task UNUSED, uint8_t *record)
{
    host_group_mgid(0, record);
    ib_set(record, AT(4, 2), PKEY_FULL | host->child.pkey);
    put_gid(host, record + 16, host->port->guid);
    ib_set(record, AT(40, 2), PKEY_FULL | host->child.pkey);
    record[48] = 1;
    return 0x10083;
}

static uint64_t fill_service(const struct host *host, const struct task *task, uint8_t *record)
{
    ib_set(record, AT(0, 8), host_service_id(task->index));
    put_gid(host, record + 8, host->port->guid);
    ib_set(record, AT(24, 2), PKEY_FULL | PKEY_DEFAULT);
    ib_set(record, AT(28, 4), UINT32_MAX);
    snprintf((char *)record + 48, 64, "service %u", task->index);
    return task->operation == HOST_REGISTER ? 0x57 : 0x07;
}

static uint64_t fill_path(const struct host *host, const struct task *task UNUSED, uint8_t *record)
{
    put_gid(host, record + 8, host->kernel->path_to);
    put_gid(host, record + 24, host->port->guid);
    record[49] = 1;
    ib_set(record, AT(50, 2), PKEY_FULL | PKEY_DEFAULT);
    return 0x340c;
}

/* To every generic trap, from every source. */
static uint64_t fill_inform(const struct host *host UNUSED, const struct task *task UNUSED,
                            uint8_t *record)
{
    ib_set(record, AT(16, 2), 0xffff);
    record[22] = record[23] = 1;
    ib_set(record, AT(24, 4), UINT32_MAX);
    ib_set(record, AT(28, 4), 1 << 8 | 18);
    ib_set(record, AT(33, 3), 0xffffff);
    return 0;
}

/* -1 if the port lacks it. */
static int pkey_index(const struct model_port *port, uint16_t pkey)
{
    for (unsigned i = 0; pkey && i < port->node->partition_cap; i++)
        if ((model_pkey(port, i) & ~PKEY_FULL) == pkey)
            return (int)i;
    return -1;
}

static void transmit(struct host *host, struct task *task)
{
    static const struct {
        uint8_t method;
        uint16_t attribute;
        unsigned timeout_ms;
        uint64_t (*fill)(const struct host *host, const struct task *task, uint8_t *record);
    } kinds[] = {
        [HOST_JOIN] = {METHOD_SET, MEMBER_RECORD, 300, fill_member},
        [HOST_LEAVE] = {METHOD_DELETE, MEMBER_RECORD, 300, fill_member},
        [HOST_REGISTER] = {METHOD_SET, SERVICE_RECORD, 300, fill_service},
        [HOST_UNREGISTER] = {METHOD_DELETE, SERVICE_RECORD, 300, fill_service},
        [HOST_PATH] = {METHOD_GET, PATH_RECORD, 100, fill_path},
        [HOST_SUBSCRIBE] = {METHOD_SET, INFORM_INFO, 300, fill_inform},
        [HOST_JOIN_CHILD] = {METHOD_SET, MEMBER_RECORD, 300, fill_child},
    };
    uint8_t mad[MAD_SIZE] = {1, CLASS_SA, 2, kinds[task->operation].method};
    struct mad_sender sender = model_sender(host->kernel->agent);
    struct mad_address to = {
        .lid = task->destination,
        .qpn = 1,
        .has_grh = host->port->physical != NULL,
        .pkey_index = MAX(pkey_index(host->port, PKEY_DEFAULT), 0),
    };

    ib_set(mad, MAD_TID, task->tid);
    ib_set(mad, MAD_ATTRIBUTE, kinds[task->operation].attribute);
    ib_set(mad, SA_MASK, kinds[task->operation].fill(host, task, mad + SA_DATA));
    task->tries++;
    sender.send(sender.context, &to, mad, MAD_SIZE, kinds[task->operation].timeout_ms);
}

static void report(struct host *host, const struct task *task, struct host_event event)
{
    event.host = host;
    event.operation = task->operation;
    event.index = task->index;
    if (host->observe)
        host->observe(host->observer, &event);
}

static void start(struct host *host, struct task *task, enum host_operation operation)
{
    task->operation = operation;
    task->tid = ++host->kernel->last_tid;
    task->tries = 0;
    task->destination = host->sm_lid;
    report(host, task, (struct host_event){.ended = false});
    transmit(host, task);
}

/* What the task would send next, if anything. */
static bool next_operation(const struct host *host, size_t slot, enum host_operation *operation)
{
    const struct task *task = &host->kernel->tasks[slot];

    if (slot < SERVICE_TASKS) {
        const struct host_group *group = &host->groups[task->index];

        *operation = task->removals ? HOST_LEAVE : HOST_JOIN;
        return task->removals ||
               (group->wanted && !group->joined && (slot == 0 || host->groups[0].joined));
    }
    if (slot < SUBSCRIBE_TASK) {
        const struct host_service *service = &host->services[task->index];

        *operation = task->removals ? HOST_UNREGISTER : HOST_REGISTER;
        return task->removals || (service->wanted && !service->registered);
    }
    if (slot == CHILD_TASK) {
        *operation = HOST_JOIN_CHILD;
        return host->kernel->child_index >= 0 && !host->child.joined;
    }
    *operation = HOST_SUBSCRIBE;
    return slot == SUBSCRIBE_TASK && host->kernel->wants_reports && !host->subscribed;
}

/* IPoIB waits for the joins that are open, even at a dead master, before it starts afresh. */
static void flush_groups(struct host *host)
{
    for (size_t i = 0; i < HOST_GROUPS_MAX; i++)
        if (host->kernel->tasks[i].tid && host->kernel->tasks[i].operation == HOST_JOIN)
            return;
    host->kernel->flush = false;
    for (size_t i = 0; i < HOST_GROUPS_MAX; i++) {
        struct task *task = &host->kernel->tasks[i];

        if (task->tid)
            report(host, task, (struct host_event){.ended = true});
        *task = (struct task){.index = i};
    }
}

static void work(void *context)
{
    struct host *host = context;
    struct fake_clock *clock = clock_of(host);
    enum host_operation operation;
    usec_t next = NEVER;

    if (host->kernel->flush)
        flush_groups(host);
    for (size_t i = 0; i < TASK_COUNT && model_state(host->port) == PORT_ACTIVE; i++) {
        struct task *task = &host->kernel->tasks[i];

        if (task->tid || (host->kernel->flush && i < SERVICE_TASKS) ||
            !next_operation(host, i, &operation))
            continue;
        if (task->not_before <= clock->now)
            start(host, task, operation);
        else
            next = MIN(next, task->not_before);
    }
    if (!host->kernel->work.slot)
        fake_timer_set(clock, &host->kernel->work, next);
}

static void adopt(struct host *host, struct task *task, const uint8_t *record)
{
    switch (task->operation) {
    case HOST_JOIN:
        host->groups[task->index].joined = !task->removals && !host->kernel->flush;
        host->groups[task->index].mlid = ib_get(record, AT(36, 2));
        memcpy(host->groups[task->index].record, record, HOST_MEMBER_SIZE);
        break;
    case HOST_JOIN_CHILD:
        host->child.joined = true;
        break;
    case HOST_REGISTER:
        host->services[task->index].registered = !task->removals;
        break;
    case HOST_LEAVE:
    case HOST_UNREGISTER:
        task->removals = 0;
        break;
    case HOST_PATH:
        memcpy(host->path, record, sizeof(host->path));
        host->paths++;
        break;
    case HOST_SUBSCRIBE:
        host->subscribed = true;
        break;
    }
}

static void finish(struct host *host, struct task *task, const struct mad_in *mad)
{
    uint16_t status = ib_get(mad->data, MAD_STATUS);
    bool succeeded = !mad->failed && !status;

    task->tid = 0;
    host->successes += succeeded;
    host->timeouts += mad->failed;
    host->refusals += status != 0;
    host->child.refusals += status && task->operation == HOST_JOIN_CHILD;
    if (status)
        host->last_status = status;
    if (succeeded) {
        task->backoff = 0;
        task->answered_at = clock_of(host)->now;
        adopt(host, task, mad->data + SA_DATA);
    } else if (task->operation == HOST_LEAVE || task->operation == HOST_UNREGISTER) {
        task->removals--;
    } else {
        task->backoff = task->backoff ? MIN(2 * task->backoff, 16 * SECOND) : 2 * SECOND;
        task->not_before = clock_of(host)->now + task->backoff;
    }
    wake(host);
    report(host, task,
           (struct host_event){.ended = true,
                               .succeeded = succeeded,
                               .answered_by = model_last_sender(host->kernel->agent)});
}

static void acknowledge_report(struct host *host, const struct mad_in *mad)
{
    unsigned trap = ib_get(mad->data + SA_DATA, NOTICE_NUMBER) - TRAP_GID_IN_SERVICE;
    struct mad_sender sender = model_sender(host->kernel->agent);
    uint8_t answer[MAD_SIZE];

    if (trap < COUNT_OF(host->reports)) {
        host->reports[trap]++;
        memcpy(host->last_reported_gid, mad->data + SA_DATA + IB_FIELD_BYTE(NOTICE_GID), GID_SIZE);
    }
    memcpy(answer, mad->data, MAD_SIZE);
    ib_set(answer, MAD_METHOD, METHOD_REPORT | METHOD_RESPONSE);
    sender.send(sender.context, &mad->from, answer, MAD_SIZE, 0);
}

static void receive(void *context, const struct mad_in *mad)
{
    struct host *host = context;

    if (ib_get(mad->data, MAD_METHOD) == METHOD_REPORT) {
        acknowledge_report(host, mad);
        return;
    }
    if (host->kernel->flush)
        flush_groups(host);
    for (size_t i = 0; i < TASK_COUNT; i++) {
        struct task *task = &host->kernel->tasks[i];

        if (task->tid != ib_get(mad->data, MAD_TID_LOW))
            continue;
        if (mad->failed && task->tries < TRIES) {
            host->retransmissions++;
            transmit(host, task);
        } else {
            finish(host, task, mad);
        }
    }
}

static void restart_child(struct host *host)
{
    host->kernel->child_index = pkey_index(host->port, host->child.pkey);
    host->kernel->tasks[CHILD_TASK] = (struct task){0};
    host->child.joined = false;
    wake(host);
}

static void forget_group(struct host *host, size_t index, enum model_port_event event)
{
    struct host_group *group = &host->groups[index];
    const struct task *task = &host->kernel->tasks[index];
    /* To the master, a join that crossed ClientReregister looks like one that followed it. */
    bool crossed = event == MODEL_REREGISTER && task->answered_at >= host->port->node->smp_sent_at;

    /* A request that was sent twice may yet arrive. */
    if (group->send_only && group->joined && event != MODEL_PORT_DOWN)
        group->forgotten = task->tries == 1 && !crossed;
    group->wanted &= !group->send_only;
    group->joined = false;
}

static void port_event(void *context, enum model_port_event event)
{
    struct host *host = context;

    if (event == MODEL_GID_CHANGE)
        return;
    if (host->port->node->off)
        host->gid_prefix = GID_PREFIX_DEFAULT;
    else if (event == MODEL_REREGISTER)
        host->gid_prefix = ib_get(host->port->info, PI_GID_PREFIX);
    host->sm_lid = ib_get(host->port->info, PI_SM_LID);
    if (event != MODEL_PKEY_CHANGE ||
        host->kernel->child_index != pkey_index(host->port, host->child.pkey))
        restart_child(host);
    if (event == MODEL_PKEY_CHANGE &&
        host->kernel->default_index == pkey_index(host->port, PKEY_DEFAULT))
        return;
    host->kernel->default_index = pkey_index(host->port, PKEY_DEFAULT);
    for (size_t i = 0; i < HOST_GROUPS_MAX; i++)
        forget_group(host, i, event);
    host->kernel->flush = true;
    wake(host);
}

struct host *host_new(struct model_port *port)
{
    struct host *host = xcalloc(1, sizeof(*host));

    host->port = port;
    host->gid_prefix = ib_get(port->info, PI_GID_PREFIX);
    host->groups[0].wanted = true;
    host->kernel = xcalloc(1, sizeof(*host->kernel));
    host->kernel->work = (struct fake_timer){.fire = work, .context = host};
    host->kernel->agent = model_attach_client(port, receive, host);
    for (size_t i = 0; i < HOST_SERVICES_MAX; i++)
        host->kernel->tasks[SERVICE_TASKS + i].index = i;
    model_watch_port(host->kernel->agent, port_event);
    port_event(host, MODEL_PORT_ACTIVE);
    flush_groups(host);
    return host;
}

void host_free(struct host *host)
{
    if (!host)
        return;
    fake_timer_stop(clock_of(host), &host->kernel->work);
    model_detach(host->kernel->agent);
    free(host->kernel);
    free(host);
}

void host_join(struct host *host, unsigned group)
{
    assert(!host->groups[group].wanted || !host->groups[group].send_only);
    host->groups[group].wanted = true;
    host->groups[group].send_only = host->groups[group].forgotten = false;
    wake(host);
}

void host_send_to(struct host *host, unsigned group)
{
    assert(!host->groups[group].wanted);
    host_join(host, group);
    host->groups[group].send_only = true;
}

void host_set_child(struct host *host, uint16_t pkey)
{
    host->child.pkey = pkey;
    restart_child(host);
}

void host_leave(struct host *host, unsigned group)
{
    struct task *task = &host->kernel->tasks[group];

    if (host->groups[group].joined || task->tid)
        task->removals = REMOVAL_ATTEMPTS;
    host->groups[group].wanted = host->groups[group].joined = false;
    host->groups[group].left = true;
    wake(host);
}

void host_register(struct host *host, unsigned service)
{
    host->services[service].wanted = true;
    wake(host);
}

void host_unregister(struct host *host, unsigned service)
{
    struct task *task = &host->kernel->tasks[SERVICE_TASKS + service];

    if (host->services[service].registered || task->tid)
        task->removals = REMOVAL_ATTEMPTS;
    host->services[service] = (struct host_service){.left = true};
    wake(host);
}

void host_subscribe(struct host *host)
{
    host->kernel->wants_reports = true;
    wake(host);
}

bool host_query_path(struct host *host, const struct model_port *to)
{
    struct task *task = &host->kernel->tasks[PATH_TASK];

    if (task->tid || model_state(host->port) != PORT_ACTIVE)
        return false;
    host->kernel->path_to = to->guid;
    start(host, task, HOST_PATH);
    return true;
}

bool host_is_settled(const struct host *host)
{
    enum host_operation operation;

    for (size_t i = 0; i < TASK_COUNT; i++)
        if (host->kernel->tasks[i].tid || next_operation(host, i, &operation))
            return false;
    return true;
}
