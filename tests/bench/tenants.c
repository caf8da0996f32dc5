/*
 * Changes of tenants' members, in wall time, from the command to its answer. The managers, their
 * stores and syncs, and the encrypted connections are real. The fabric is the model, and shares one
 * thread with all three managers. The commands are given to a standby.
 *
 *     bench_tenants RADIX [SETTINGS]      the stores are made in the working directory
 */
#include <stdio.h>

#include "base/compare.h"
#include "smd/config/reader.h"
#include "smd/features/tenants/change.h"
#include "tests/bench/real_io.h"
#include "tests/support/errands.h"
#include "tests/support/policies.h"

#define TENANTS_PER_11664_HOSTS 4000
#define MLIDS 16383 /* as many as a current switch holds; the model's default is 1,024 */
#define CLIENTS_MAX 32

static struct {
    struct bench *bench;
    size_t tenants, hosts;
    struct client {
        struct errand errand;
        usec_t asked_at;
    } clients[CLIENTS_MAX];
    size_t client_count;

    void (*ask)(struct errand *errand, size_t number);
    size_t total, started, ended;
    usec_t *waits;
} run;

static uint64_t guid_of(size_t host)
{
    return run.bench->bed->hosts[host]->port->guid;
}

/* Tenant n has the hosts n, n + tenants and so on. */
static void create_tenant(struct errand *errand, size_t n)
{
    char guids[256] = "";

    for (size_t host = n; host < run.hosts; host += run.tenants)
        snprintf(guids + strlen(guids), sizeof(guids) - strlen(guids), "%s'" GUID_FORMAT "'",
                 host == n ? "" : ",", guid_of(host));
    errand_start(errand, bench_standby(run.bench), "partition change",
                 "{'pkey': %zu, 'create': true, 'add': [%s]}", n + 1, guids);
}

/* Hosts from all over the fabric join the next tenant, and then leave it again. */
static void change_member(struct errand *errand, size_t number)
{
    size_t half = run.total / 2, host = number % half * run.hosts / half;

    errand_start(errand, bench_standby(run.bench), "partition change",
                 "{'pkey': %zu, '%s': ['" GUID_FORMAT "']}", (host + 1) % run.tenants + 1,
                 number < half ? "add" : "remove", guid_of(host));
}

static void on_end(struct errand *errand)
{
    require(errand->state == ERRAND_DONE, errand->failure.text);
    require(json_is_true(json_object_get(errand->result, "changed")) &&
                !json_array_size(json_object_get(errand->result, "unreachable")) &&
                !json_array_size(json_object_get(errand->result, "warnings")),
            "a change was not put in force");
    run.waits[run.ended++] = clock_now() - ((struct client *)errand)->asked_at;
}

static bool keep_asking(struct bench *bench UNUSED)
{
    for (struct client *client = run.clients; client < run.clients + run.client_count; client++) {
        if (client->errand.state != ERRAND_RUNS && run.started < run.total) {
            client->asked_at = clock_now();
            client->errand.ended = on_end;
            run.ask(&client->errand, run.started++);
        }
    }
    return run.ended == run.total;
}

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(*(const usec_t *)a, *(const usec_t *)b);
}

static double wait_ms(unsigned percentile)
{
    size_t index = (run.total - 1) * percentile / 100;

    return (double)run.waits[index] / MSEC;
}

static void measure(const char *what, void (*ask)(struct errand *, size_t), size_t total,
                    size_t clients)
{
    struct bench *bench = run.bench;
    const struct model_counters *counters = &bench->bed->model->counters;

    run.ask = ask;
    run.total = total;
    run.client_count = clients;
    run.started = run.ended = 0;
    run.waits = xcalloc(total, sizeof(*run.waits));
    bench_begin(bench);

    double began = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_THREAD_CPUTIME_ID);
    double changes = (double)total;
    bench_run_until(bench, keep_asking);

    double took = seconds(CLOCK_MONOTONIC) - began;
    used = seconds(CLOCK_THREAD_CPUTIME_ID) - used;
    qsort(run.waits, total, sizeof(*run.waits), compare_waits);
    printf("%-20s %7zu %7zu %8.0f %7.1f %7.1f %7.1f %9.0f %7.0f %6.2f\n", what, clients, total,
           changes / took, wait_ms(50), wait_ms(99), wait_ms(100),
           meter_read(bench->master).owner * 1e6 / changes, used * 1e6 / changes,
           (double)counters->all_sets / changes);
    require(ask != change_member || (counters->all_sets == 2 * total &&
                                     counters->sets[MODEL_SLOT(ATTR_PKEY_TABLE)] == 2 * total),
            "more was written than the tables of a port and its switch port");
    free(run.waits);
    bench_run_until(bench, bench_is_calm);
}

/* For a command that is too large to repeat. */
static void measure_one(const char *what, const char *command, const char *arguments)
{
    struct errand errand = {0};
    usec_t began = clock_now();

    bench_begin(run.bench);
    errand_start(&errand, run.bench->master, command, "%s", arguments);
    while (errand.state == ERRAND_RUNS)
        run.bench->advance(run.bench);
    require(errand.state == ERRAND_DONE && !json_object_get(errand.result, "error"), what);
    printf("%s: %.0f ms, and the master's longest turn %.0f ms\n", what,
           (double)(clock_now() - began) / MSEC, meter_read(run.bench->master).stall * 1e3);
    errand_clear(&errand);
    bench_run_until(run.bench, bench_is_calm);
}

static void measure_large_commands(void)
{
    struct reader writer = {0};

    reader_emit(&writer, "{'pkey': %d, 'create': true, 'add': [", PKEY_DEFAULT - 1);
    for (size_t host = 0; host < MIN(run.hosts, CHANGE_MEMBERS_MAX); host++)
        reader_emit(&writer, "%s'" GUID_FORMAT "'", host ? "," : "", guid_of(host));
    reader_emit(&writer, "]}");

    char *largest = reader_finish(&writer);
    printf("\n");
    measure_one("Read every tenant with its members", "partition read", "{'members': true}");
    measure_one("Add as many hosts as one change may", "partition change", largest);
    measure_one("Read all P_Keys back", "verify pkeys", "{}");
    free(largest);
}

static void close_the_default_partition(struct testbed *bed, const char *settings)
{
    for (size_t i = 0; i < NODES; i++) {
        policy_free(bed->machines[i].policy);
        bed->machines[i].policy =
            policy_from_text(settings, "Default=0x7fff, ipoib: ALL=limited;", NULL);
    }
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, real_io_adapt);
    struct testbed *bed = bench.bed;

    run.bench = &bench;
    run.hosts = bed->host_count;
    run.tenants = MIN(bench.hosts * TENANTS_PER_11664_HOSTS / 11664, TENANTS_MAX);
    for (size_t i = 0; i < bed->model->node_count; i++)
        if (bed->model->nodes[i]->type == NODE_SWITCH)
            ib_set(bed->model->nodes[i]->switch_info, SI_MULTICAST_CAP, MLIDS);
    close_the_default_partition(bed, argv[2]);
    real_io_open(&bench);
    testbed_start_all(bed);
    bench_run_until(&bench, bench_is_calm);

    printf("%zu hosts and %zu tenants. Waits are in ms, and processor time is in us a change.\n\n"
           "%-20s %7s %7s %8s %7s %7s %7s %9s %7s %6s\n",
           bench.hosts, run.tenants, "", "clients", "changes", "a second", "median", "99%",
           "longest", "at master", "in all", "Sets");
    measure("Create a tenant", create_tenant, run.tenants, CLIENTS_MAX);
    measure("Change one member", change_member, 2 * MIN(run.hosts, 500), 1);
    measure("Change one member", change_member, 2 * run.hosts, CLIENTS_MAX);
    measure_large_commands();
    for (size_t i = 0; i < NODES; i++)
        require(real_io_stored(&bed->machines[i], TABLE_TENANT_MEMBERS) >= run.hosts,
                "a store lacks a member that was acknowledged");
    real_io_close();
    testbed_free(bed);
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        errand_clear(&run.clients[i].errand);
    return 0;
}
