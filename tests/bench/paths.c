/*
 * PathRecord Gets that one core answers, from the whole request to the whole reply, with the
 * manager's steps between. Each is IPoIB's, from a random host to a random host, and each reply is
 * checked. Only the system calls that carry MADs are left out.
 *
 *     bench_paths RADIX [SETTINGS]
 */
#include <stdio.h>

#include "base/compare.h"
#include "smd/ib/sa_wire.h"
#include "tests/bench/bench.h"

#define IPOIB_COMPONENTS 0x340c
#define REQUESTS_PER_STEP 64
#define REQUESTS_PER_HOST 100 /* in one round */
#define ROUNDS 5

/* Apart from the model, whose size would push the manager's data out of the caches. */
struct endpoint_facts {
    uint64_t guid;
    uint16_t lid;
};

static struct {
    struct mad_sender model;
    bool capturing;
    uint64_t right;
} replies;

/* The TID holds the two LIDs that the answer must name. */
static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    if (!replies.capturing || ib_get(mad, MAD_CLASS) != CLASS_SA) {
        replies.model.send(context, to, mad, size, timeout_ms);
        return;
    }

    const uint8_t *path = mad + SA_HEADER_SIZE;
    replies.right += ib_get(mad, MAD_STATUS) == SA_OK && ib_get(path, PR_SLID) == to->lid &&
                     ib_get(mad, MAD_TID_LOW) == (ib_get(path, PR_DLID) << 16 | to->lid);
}

static void capture_replies(struct machine *machine UNUSED, struct manager_io *io)
{
    replies.model = io->mads;
    io->mads.send = send_mad;
}

static void write_request(uint8_t *mad, uint64_t prefix)
{
    uint8_t *path = mad + SA_HEADER_SIZE;

    memcpy(mad, (uint8_t[]){1, CLASS_SA, SA_CLASS_VERSION, METHOD_GET}, 4);
    ib_set(mad, MAD_ATTRIBUTE, SA_PATH_RECORD);
    ib_set(mad, SA_COMPONENTS, IPOIB_COMPONENTS);
    ib_set(path + IB_FIELD_BYTE(PR_DGID), GID_PREFIX, prefix);
    ib_set(path + IB_FIELD_BYTE(PR_SGID), GID_PREFIX, prefix);
    ib_set(path, PR_PATH_COUNT, 1);
    ib_set(path, PR_PKEY, PKEY_FULL | PKEY_DEFAULT);
}

/* Returns answers for each second of this thread's time. */
static double run_round(struct machine *machine, const struct endpoint_facts *hosts, size_t count)
{
    _Alignas(8) uint8_t mad[MAD_SIZE] = {0};
    uint8_t *path = mad + SA_HEADER_SIZE;
    struct mad_in request = {.data = mad, .size = MAD_SIZE, .from.qpn = 1};
    struct manager *manager = machine_enter(machine);
    size_t total = count * REQUESTS_PER_HOST;
    usec_t now = machine_now(machine);

    write_request(mad, machine_fabric(machine)->policy->subnet_prefix);
    replies.right = 0;
    double started = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 1; i <= total; i++) {
        uint64_t lot = random_next(&machine->bed->model->random);
        const struct endpoint_facts *from = &hosts[(lot >> 32) * count >> 32];
        const struct endpoint_facts *to = &hosts[(lot & UINT32_MAX) * count >> 32];

        request.from.lid = from->lid;
        ib_set(mad, MAD_TID, i << 32 | (uint32_t)to->lid << 16 | from->lid);
        ib_set(path + IB_FIELD_BYTE(PR_SGID), GID_GUID, from->guid);
        ib_set(path + IB_FIELD_BYTE(PR_DGID), GID_GUID, to->guid);
        manager_on_mad(manager, now, &request);
        if (i % REQUESTS_PER_STEP == 0 || i == total)
            manager_step(manager, now);
    }

    double spent = seconds(CLOCK_THREAD_CPUTIME_ID) - started;
    require(replies.right == total, "a path was wrong or missing");
    return (double)total / spent;
}

static int compare_rates(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static void measure(struct machine *machine, const char *role)
{
    const struct testbed *bed = machine->bed;
    struct endpoint_facts *hosts = xcalloc(bed->host_count, sizeof(*hosts));
    double rates[ROUNDS];

    for (size_t i = 0; i < bed->host_count; i++)
        hosts[i] =
            (struct endpoint_facts){bed->hosts[i]->port->guid, model_lid(bed->hosts[i]->port)};
    for (size_t i = 0; i < ROUNDS; i++)
        rates[i] = run_round(machine, hosts, bed->host_count);

    double first = rates[0];
    qsort(rates, ROUNDS, sizeof(*rates), compare_rates);
    printf("%-24s %12.0f %12.0f\n", role, rates[ROUNDS / 2], first);
    free(hosts);
}

static struct model_port *fast_link_between_switches(struct model *model, size_t switches)
{
    for (;;) {
        struct model_node *node = model_switch(model, random_next(&model->random) % switches);
        struct model_port *port = &node->ports[1 + random_next(&model->random) % node->port_count];

        if (port->peer && port->peer->node->type == NODE_SWITCH &&
            model_link_mode(port).speed != SPEED_QDR)
            return port;
    }
}

static void degrade_links(struct bench *bench, unsigned count)
{
    struct model_port *port = NULL;

    while (count-- > 0) {
        port = fast_link_between_switches(bench->bed->model, bench->switches);
        model_cut(port);
        model_port_support(port, (struct link_mode){SPEED_QDR, 4});
        model_mend(port);
        bench_run_for(bench, 10 * MSEC);
    }
    bench_run_for(bench, SECOND);
    bench_run_until(bench, bench_is_calm);
    require(port && model_state(port) == PORT_ACTIVE && model_link_mode(port).speed == SPEED_QDR,
            "a slow link did not come up");
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, capture_replies);

    meter_pause(true);
    testbed_start_all(bench.bed);
    bench_run_until(&bench, bench_is_calm);
    printf("%zu hosts and %zu switches. PathRecords for each second of one core, in %d rounds.\n\n",
           bench.hosts, bench.switches, ROUNDS);
    printf("%-24s %12s %12s\n", "", "median", "first");
    replies.capturing = true;
    measure(bench.master, "master");
    measure(bench_standby(&bench), "standby");
    for (unsigned slow = 1; slow <= 1000 && slow < bench.switches; slow *= 10) {
        char role[32];

        degrade_links(&bench, slow - slow / 10);
        snprintf(role, sizeof(role), "master, %u slow", slow);
        measure(bench.master, role);
    }
    testbed_free(bench.bed);
    return 0;
}
