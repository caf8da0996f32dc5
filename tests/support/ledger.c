#include "tests/support/ledger.h"

#include "smd/features/lids/lids.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/services/services.h"
#include "tests/model/judge.h"
#include "tests/support/table_ledger.h"

#define POSITIONS 1024

struct promise {
    enum promise_kind {
        MEMBERSHIP,
        SERVICE,
        LID
    } kind;
    const struct host *host;
    uint64_t guid;
    unsigned index;
    uint16_t value; /* the MLID or LID */
    usec_t made_at;
    unsigned held_by; /* a bit for each master that was seen to hold it in its present tenure */
};

struct position_seen {
    uint64_t epoch, sequence, digest;
};

struct ledger {
    struct promise *promises;
    size_t count, capacity;
    struct position_seen positions[POSITIONS];
    struct position_seen last[MACHINES_MAX];
    uint64_t tenure[MACHINES_MAX]; /* its epoch while it is master */
    bool had_master;
    usec_t forked_until;
    bool muddled;   /* there were two masters, or one that took over in doubt */
    uint16_t *lids; /* the first that each node of the model was given */
    size_t lid_count;
    struct table_ledger tables;
    struct ledger_totals totals;
};

uint16_t fabric_mlid_of(const struct fabric *fabric, const struct host *host, unsigned group)
{
    uint8_t mgid[GID_SIZE], guid[8] = {0};

    host_group_mgid(group, mgid);
    ib_set(guid, IB_FIELD(0, 64), host->port->guid);
    const struct group *found = groups_find(fabric, mgid);
    return found && group_member(found, guid) ? found->settings.mlid : 0;
}

bool fabric_has_service(const struct fabric *fabric, const struct host *host, unsigned service)
{
    uint8_t key[SERVICE_KEY_SIZE] = {0};

    ib_set(key, IB_FIELD(0, 64), host_service_id(service));
    ib_set(key, IB_FIELD(64, 64), fabric->policy->subnet_prefix);
    ib_set(key, IB_FIELD(128, 64), host->port->guid);
    ib_set(key, SR_PKEY, PKEY_FULL | PKEY_DEFAULT);
    return services_find(fabric, key);
}

static bool holds(const struct machine *machine, const struct promise *promise)
{
    const struct fabric *fabric = machine_fabric(machine);

    if (promise->kind == LID)
        return lids_of(fabric, promise->guid).lid == promise->value;
    if (promise->kind == SERVICE)
        return fabric_has_service(fabric, promise->host, promise->index);
    return fabric_mlid_of(fabric, promise->host, promise->index) == promise->value;
}

static void release(struct ledger *ledger, enum promise_kind kind, uint64_t guid, unsigned index)
{
    for (size_t i = ledger->count; i-- > 0;) {
        const struct promise *promise = &ledger->promises[i];

        if (promise->kind == kind && promise->guid == guid && promise->index == index)
            ledger->promises[i] = ledger->promises[--ledger->count];
    }
}

bool ledger_is_forked(const struct testbed *bed)
{
    return testbed_now(bed) < bed->ledger->forked_until;
}

usec_t ledger_promised_at(const struct testbed *bed, const struct host_event *event)
{
    enum promise_kind kind = event->operation == HOST_JOIN ? MEMBERSHIP : SERVICE;

    for (size_t i = 0; i < bed->ledger->count; i++) {
        const struct promise *promise = &bed->ledger->promises[i];

        if (promise->kind == kind && promise->host == event->host && promise->index == event->index)
            return promise->made_at;
    }
    return NEVER;
}

/*
 * While two masters run, as the halves of a split fabric need, neither precedes the other. What
 * they promise binds no successor, until every lease that either gave has run out.
 */
static void record(struct testbed *bed, struct promise promise)
{
    struct ledger *ledger = bed->ledger;

    release(ledger, promise.kind, promise.guid, promise.index);
    for (size_t i = 0; i < bed->machine_count; i++)
        if (ledger->tenure[i] && holds(&bed->machines[i], &promise))
            promise.held_by |= 1U << i;
    if (!promise.held_by || ledger_is_forked(bed))
        return;
    promise.made_at = testbed_now(bed);
    ledger->promises =
        grow(ledger->promises, &ledger->capacity, ledger->count + 1, sizeof(promise));
    ledger->promises[ledger->count++] = promise;
    ledger->totals.promises++;
}

static void on_host_event(void *context, const struct host_event *event)
{
    struct testbed *bed = context;
    const struct host *host = event->host;
    bool is_group = event->operation == HOST_JOIN || event->operation == HOST_LEAVE;
    struct promise promise = {
        .kind = is_group ? MEMBERSHIP : SERVICE,
        .host = host,
        .guid = host->port->guid,
        .index = event->index,
        .value = is_group ? host->groups[event->index].mlid : 0,
    };

    if (event->operation == HOST_LEAVE || event->operation == HOST_UNREGISTER)
        release(bed->ledger, promise.kind, promise.guid, promise.index);
    else if (event->succeeded && (is_group || event->operation == HOST_REGISTER))
        record(bed, promise);
    if (bed->after_host_event)
        bed->after_host_event(bed, event);
}

/* A LID is promised by the Set that gives it. The LID that moves with the role is nobody's. */
static void note_lid(struct testbed *bed, const struct model_port *port)
{
    struct ledger *ledger = bed->ledger;
    uint16_t lid = model_lid(port);

    if (lid == bed->machines[0].policy->master_sm_lid || lid == TESTBED_MOVING_LID)
        return;
    record(bed, (struct promise){.kind = LID, .guid = port->guid, .value = lid});
    ledger->lids = xreallocarray(ledger->lids, bed->model->node_count, sizeof(*ledger->lids));
    while (ledger->lid_count < bed->model->node_count)
        ledger->lids[ledger->lid_count++] = 0;

    uint16_t *first = &ledger->lids[port->node->index];
    if (*first && *first != lid && !ledger->muddled)
        testbed_break(bed, "LID changed: %s had %u, and is given %u", port->node->description,
                      *first, lid);
    *first = lid;
}

static void look_for_multicast_loops(struct testbed *bed)
{
    struct error error;

    for (unsigned i = 0; i < HOST_GROUPS_MAX && !bed->ledger->muddled; i++)
        if (!model_judge_multicast_loops(bed->model, LID_MULTICAST_MIN + i, &error))
            testbed_break(bed, "loop: %s", error.text);
}

static void after_set(void *context, const struct model_smp *smp)
{
    struct testbed *bed = context;
    bool is_port_info = smp->attribute == ATTR_PORT_INFO;

    if (is_port_info && ib_get(smp->data, PI_LID))
        note_lid(bed, model_end_port(&smp->node->ports[1]));
    if (bed->watches_tables && smp->attribute == ATTR_LFT)
        table_ledger_note(&bed->ledger->tables, smp);
    if (bed->watches_multicast && (is_port_info || smp->attribute == ATTR_MFT) &&
        smp->node->type == NODE_SWITCH)
        look_for_multicast_loops(bed);
    if (bed->after_set)
        bed->after_set(bed, smp);
}

static void judge_takeover(struct machine *machine)
{
    static const char *const kinds[] = {"the membership in group", "service", "LID"};
    struct ledger *ledger = machine->bed->ledger;
    bool sure = !machine->status.in_doubt;

    ledger->totals.takeovers += ledger->had_master;
    ledger->totals.sure_takeovers += ledger->had_master && sure;
    ledger->muddled |= ledger->had_master && !sure;
    ledger->had_master = true;
    if (sure && !ledger->forked_until)
        table_ledger_judge(&ledger->tables, machine);
    for (size_t i = ledger->count; i-- > 0;) {
        struct promise *promise = &ledger->promises[i];

        ledger->totals.promises_judged += sure;
        if (holds(machine, promise)) {
            promise->held_by |= 1U << machine->index;
            continue;
        }
        if (sure)
            testbed_break(machine->bed,
                          "promise lost: %s leads, not in doubt, without %s %u of " GUID_FORMAT
                          ", acknowledged at %" PRId64 " us",
                          machine->name, kinds[promise->kind],
                          promise->kind == LID ? promise->value : promise->index, promise->guid,
                          promise->made_at);
        *promise = ledger->promises[--ledger->count];
    }
}

/* A master may end a promise, as when a port leaves. The final verdict judges whether it should. */
static void follow_master(const struct machine *machine)
{
    struct ledger *ledger = machine->bed->ledger;

    for (size_t i = ledger->count; i-- > 0;) {
        struct promise *promise = &ledger->promises[i];

        if (promise->held_by >> machine->index & 1 && !holds(machine, promise))
            *promise = ledger->promises[--ledger->count];
    }
}

static void compare_digests(struct machine *machine, struct position_seen own)
{
    struct position_seen *seen =
        &machine->bed->ledger->positions[(own.epoch + own.sequence) % POSITIONS];

    if (seen->epoch == own.epoch && seen->sequence == own.sequence && seen->digest != own.digest &&
        own.epoch)
        testbed_break(machine->bed, "digests differ: %s at %" PRIx64 "/%" PRIu64, machine->name,
                      own.epoch, own.sequence);
    *seen = own;
}

void ledger_observe(struct machine *machine)
{
    struct testbed *bed = machine->bed;
    struct ledger *ledger = bed->ledger;
    uint64_t tenure = machine_is_master(machine) ? machine->status.epoch : 0;

    if (tenure != ledger->tenure[machine->index]) {
        ledger->tenure[machine->index] = tenure;
        for (size_t i = 0; i < ledger->count; i++)
            ledger->promises[i].held_by &= ~(1U << machine->index);
        if (tenure)
            judge_takeover(machine);
    }
    if (!machine->manager)
        return;
    if (tenure && testbed_master_count(bed) > 1) {
        ledger->muddled = true;
        ledger->forked_until =
            testbed_now(bed) + 3 * MSEC * machine_fabric(machine)->policy->failover_timeout_ms;
    }

    const struct node_status *self = machine->status.self;
    struct position_seen own = {self->epoch, self->sequence, self->digest};
    if (memcmp(&own, &ledger->last[machine->index], sizeof(own)) == 0)
        return;
    ledger->last[machine->index] = own;
    compare_digests(machine, own);
    if (tenure)
        follow_master(machine);
}

void ledger_open(struct testbed *bed)
{
    bed->ledger = xcalloc(1, sizeof(*bed->ledger));
    bed->model->after_set = after_set;
    bed->model->hook_context = bed;
}

void ledger_close(struct testbed *bed)
{
    free(bed->ledger->promises);
    free(bed->ledger->lids);
    free(bed->ledger->tables.blocks);
    free(bed->ledger);
}

void ledger_add_host(struct testbed *bed, struct host *host)
{
    host->observe = on_host_event;
    host->observer = bed;
}

struct ledger_totals ledger_totals(const struct testbed *bed)
{
    return bed->ledger->totals;
}
