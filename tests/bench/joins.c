/*
 * New multicast joins that three nodes commit in a second of wall time. The managers, their stores
 * and syncs, and the encrypted connections are real. The fabric and its hosts are the model, and
 * share one thread with all three managers. Trees are rewritten all the while.
 *
 *     bench_joins RADIX [SETTINGS]      the stores are made in the working directory
 */
#include <stdio.h>

#include "base/compare.h"
#include "smd/features/multicast/groups.h"
#include "tests/bench/real_io.h"

#define OUTSTANDING 2048
#define NEW_GROUPS (HOST_GROUPS_MAX - 1)

static struct {
    struct testbed *bed;
    size_t total, started, ended;
    usec_t *asked_at; /* [node][group] */
    usec_t *waits;
} storm;

/* Every host joins one group, then every host the next. */
static void start_join(void)
{
    struct host *host = storm.bed->hosts[storm.started % storm.bed->host_count];
    unsigned group = 1 + storm.started++ / storm.bed->host_count;

    storm.asked_at[host->port->node->index * HOST_GROUPS_MAX + group] = clock_now();
    host_join(host, group);
}

static void on_host_event(void *context UNUSED, const struct host_event *event)
{
    if (!event->ended)
        return;
    require(event->succeeded && storm.ended < storm.total, "a join failed, or was repeated");
    storm.waits[storm.ended++] =
        clock_now() -
        storm.asked_at[event->host->port->node->index * HOST_GROUPS_MAX + event->index];
    if (storm.started < storm.total)
        start_join();
}

static bool storm_is_over(struct bench *bench UNUSED)
{
    return storm.ended == storm.total;
}

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(*(const usec_t *)a, *(const usec_t *)b);
}

static double wait_ms(unsigned percentile)
{
    size_t index = storm.total * percentile / 100;

    return (double)storm.waits[index] / MSEC;
}

static void run_storm(struct bench *bench)
{
    struct testbed *bed = storm.bed = bench->bed;
    uint64_t syncs = real_io_syncs(bench->master);

    storm.total = bed->host_count * NEW_GROUPS;
    storm.asked_at = xcalloc(bed->model->node_count * HOST_GROUPS_MAX, sizeof(usec_t));
    storm.waits = xcalloc(storm.total, sizeof(usec_t));
    for (size_t i = 0; i < bed->host_count; i++)
        bed->hosts[i]->observe = on_host_event;

    bench_begin(bench);
    double began = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_PROCESS_CPUTIME_ID);
    while (storm.started < MIN(OUTSTANDING, storm.total))
        start_join();
    bench_run_until(bench, storm_is_over);

    double joins = (double)storm.total, took = seconds(CLOCK_MONOTONIC) - began;
    used = seconds(CLOCK_PROCESS_CPUTIME_ID) - used;
    qsort(storm.waits, storm.total, sizeof(usec_t), compare_waits);
    printf("%zu hosts and %zu switches. %zu new joins, %d at a time.\n\n", bench->hosts,
           bench->switches, storm.total, OUTSTANDING);
    printf("Joins a second:        %.0f\n", joins / took);
    printf("Wait for the answer:   %.1f ms median, %.1f ms at the 99th percentile\n", wait_ms(50),
           wait_ms(99));
    printf("Commits at the master: %" PRIu64 "\n", real_io_syncs(bench->master) - syncs);
    printf("Processor time a join: %.1f us at the master, %.1f us at a standby, %.1f us in all\n",
           meter_read(bench->master).owner * 1e6 / joins,
           meter_read(bench_standby(bench)).owner * 1e6 / joins, used * 1e6 / joins);
    free(storm.asked_at);
    free(storm.waits);
}

static bool trees_have_followed(struct bench *bench)
{
    return testbed_now(bench->bed) > bench->began + SECOND / 2;
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, real_io_adapt);

    real_io_open(&bench);
    testbed_start_all(bench.bed);
    bench_run_until(&bench, bench_is_calm);
    run_storm(&bench);
    for (size_t i = 0; i < NODES; i++)
        require(real_io_stored(&bench.bed->machines[i], members_table.id) ==
                    bench.bed->host_count * HOST_GROUPS_MAX,
                "a store lacks a join that was answered");
    bench_begin(&bench);
    bench_run_until(&bench, trees_have_followed);
    bench_judge_hosts(&bench);
    real_io_close();
    testbed_free(bench.bed);
    return 0;
}
