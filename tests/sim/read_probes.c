#include "tests/sim/read_probes.h"

#include "smd/features/services/sa_records.h"
#include "smd/features/sharing/sharing.h"
#include "smd/ib/sa_wire.h"
#include "smd/mad/request.h"
#include "tests/support/ledger.h"

#define PROBE_TIMEOUT_MS 3000
#define HOSTS_MAX 64

struct probe {
    struct host_event promise;
    usec_t sent_at;
    const struct machine *asked;
};

static struct {
    struct testbed *bed;
    struct model_agent *agents[HOSTS_MAX];
    struct probe *sent; /* by TID */
    size_t count, capacity;
} probes;

static bool shares(const struct machine *machine)
{
    return machine->manager && sharing_is_on(machine_fabric(machine)->policy);
}

static void on_answer(void *context UNUSED, const struct mad_in *mad)
{
    if (mad->failed || ib_get(mad->data, MAD_STATUS) != SA_NO_RECORDS)
        return;

    const struct probe *probe = &probes.sent[ib_get(mad->data, MAD_TID_LOW)];
    const struct host_event *promise = &probe->promise;
    if (shares(probe->asked) && !ledger_is_forked(probes.bed) &&
        ledger_promised_at(probes.bed, promise) <= probe->sent_at)
        testbed_break(probes.bed, "promise hidden: %s denies %s %u of %s", probe->asked->name,
                      promise->operation == HOST_JOIN ? "the membership in group" : "service",
                      promise->index, promise->host->port->node->description);
}

static void write_request(uint8_t *mad, const struct host_event *promise)
{
    uint64_t prefix = probes.bed->machines->policy->subnet_prefix, guid = promise->host->port->guid;
    uint8_t *record = mad + SA_HEADER_SIZE;

    if (promise->operation == HOST_JOIN) {
        mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_MEMBER_RECORD);
        ib_set(mad, SA_COMPONENTS, SA_BIT(MC_HAS_MGID) | SA_BIT(MC_HAS_PORT_GID));
        host_group_mgid(promise->index, SA_AT(record, MC_MGID));
        gid_make(SA_AT(record, MC_PORT_GID), prefix, guid);
    } else {
        mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_SERVICE_RECORD);
        ib_set(mad, SA_COMPONENTS, SA_BIT(SR_HAS_ID) | SA_BIT(SR_HAS_GID));
        ib_set(record, SR_ID, host_service_id(promise->index));
        gid_make(SA_AT(record, SR_GID), prefix, guid);
    }
}

static struct mad_sender sender_at(const struct host *host)
{
    size_t i = 0;

    while (probes.bed->hosts[i] != host)
        i++;
    assert(i < HOSTS_MAX);
    if (!probes.agents[i])
        probes.agents[i] = model_attach_client(host->port, on_answer, NULL);
    return model_sender(probes.agents[i]);
}

static void ask(const struct machine *machine, const struct host_event *promise)
{
    const struct model_port *port = promise->host->port;
    struct mad_sender sender = sender_at(promise->host);
    struct mad_address to = {.lid = model_lid(machine->port), .qpn = 1, .has_grh = port->physical};
    _Alignas(8) uint8_t mad[MAD_SIZE];

    while (to.pkey_index + 1U < port->node->partition_cap &&
           (model_pkey(port, to.pkey_index) & PKEY_BASE) != PKEY_DEFAULT)
        to.pkey_index++;
    write_request(mad, promise);
    ib_set(mad, MAD_TID, probes.count);
    probes.sent = grow(probes.sent, &probes.capacity, probes.count + 1, sizeof(*probes.sent));
    probes.sent[probes.count++] = (struct probe){*promise, testbed_now(probes.bed), machine};
    sender.send(sender.context, &to, mad, MAD_SIZE, PROBE_TIMEOUT_MS);
}

static void after_host_event(struct testbed *bed, const struct host_event *event)
{
    if (!event->succeeded || (event->operation != HOST_JOIN && event->operation != HOST_REGISTER))
        return;
    for (size_t i = 0; i < bed->machine_count; i++)
        if (shares(&bed->machines[i]) && model_lid(bed->machines[i].port))
            ask(&bed->machines[i], event);
}

void read_probes_open(struct testbed *bed)
{
    probes.bed = bed;
    bed->after_host_event = after_host_event;
}

/* The agents have ended with the model. */
void read_probes_close(void)
{
    free(probes.sent);
    memset(&probes, 0, sizeof(probes));
}
