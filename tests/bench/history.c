/*
 * What the history costs when most changes, and `smctl events` when it is full.
 *
 *     bench_history RADIX      radix 20 has 2,000 hosts, and 36 has 11,664
 */
#include <stdio.h>

#include "smd/control/json.h"
#include "smd/features/history/archive.h"
#include "smd/features/history/recorder.h"
#include "tests/bench/bench.h"
#include "tests/support/errands.h"

#define TOLD (4 * SECOND)

static void report(struct bench *bench, const char *work)
{
    struct reading master = meter_read(bench->master), standby = meter_read(bench_standby(bench));

    printf("%-24s %9.3f %9.1f %9.3f %9.1f\n", work, master.owner, master.stall * 1000,
           standby.owner, standby.stall * 1000);
    fflush(stdout);
    bench_begin(bench);
}

static size_t count_events(struct bench *bench, const char *arguments)
{
    struct errand errand = {0};

    errand_start(&errand, bench->master, "events", "%s", arguments);
    require(errand_finish(&errand), errand.failure.text);

    size_t count = json_array_size(json_object_get(errand.result, "events"));
    errand_clear(&errand);
    return count;
}

/* The sweep's work is left out, as the history waits for its end. */
static void power_hosts(struct bench *bench, bool on)
{
    uint64_t before = events_last(machine_fabric(bench->master));

    for (size_t i = 0; i < bench->bed->host_count; i++)
        model_power(bench->bed->hosts[i]->port->node, on);
    bench_run_for(bench, SECOND);
    while (bench->master->status.busy)
        bench_run_for(bench, 10 * MSEC);
    bench_begin(bench);
    bench_run_for(bench, TOLD);
    require(events_last(machine_fabric(bench->master)) > before, "nothing was told");
    report(bench, on ? "all hosts are back" : "all hosts are gone");
}

static void fill(struct bench *bench)
{
    struct fabric *fabric = machine_fabric(bench->master);

    for (size_t i = 0; !events_kept_since(fabric); i++) {
        State__Event event =
            event_new(bench->master->control, testbed_now(bench->bed) / MSEC, LEVEL_NOTICE,
                      "adapter gone: \"gpu0001 mlx5_0\" port 1 (to \"leaf001\" port 17)");

        event.kind = "host.gone";
        event.guids = &bench->bed->hosts[i % bench->bed->host_count]->port->node->guid;
        event.n_guids = 1;
        machine_enter(bench->master);
        events_add(fabric, SHELF_HOSTS, event);
        if (i % 256 == 0)
            bench_run_for(bench, MSEC);
    }
    bench_run_for(bench, SECOND);
    bench_begin(bench);
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, NULL);

    printf("%zu hosts and %zu switches. Processor time, and the longest turn.\n\n", bench.hosts,
           bench.switches);
    printf("%-24s %9s %9s %9s %9s\n", "", "master s", "stall ms", "standby s", "stall ms");
    testbed_start_all(bench.bed);
    bench_run_until(&bench, bench_is_calm);
    bench_run_for(&bench, TOLD);
    bench_begin(&bench);
    bench_run_for(&bench, TOLD);
    report(&bench, "idle 4 s, no history");
    count_events(&bench, "{}"); /* The first command gives each node a history. */
    bench_run_for(&bench, TOLD);
    report(&bench, "the fabric is noted");
    bench_run_for(&bench, TOLD);
    report(&bench, "idle 4 s");
    power_hosts(&bench, false);
    power_hosts(&bench, true);
    fill(&bench);
    count_events(&bench, "{}");
    report(&bench, "events");
    count_events(&bench, "{'filter': 'nobody'}");
    report(&bench, "events FILTER");

    size_t count = count_events(&bench, "{'since': '30d'}");
    report(&bench, "events --since 30d");
    printf("\nThe full history has %zu events.\n", count);
    testbed_free(bench.bed);
    return 0;
}
