/*
 * What a pass over every port's counters costs the standby that makes it, and the master.
 *
 *     bench_counters RADIX [SETTINGS]
 */
#include <malloc.h>

#include "smd/features/counters/metrics.h"
#include "smd/features/counters/state.h"
#include "tests/bench/bench.h"
#include "tests/model/pma.h"
#include "tests/support/errands.h"

#define AGENT_DELAY 100 /* microseconds */

static struct machine *reader;

static const struct counters *state_of(const struct machine *machine)
{
    return counters_of(manager_sm(machine->manager));
}

static bool is_passing(struct bench *bench UNUSED)
{
    return state_of(reader)->passes.running;
}

static bool has_passed(struct bench *bench)
{
    return !is_passing(bench);
}

static double heap_mib(void)
{
    return (double)(mallinfo2().uordblks + mallinfo2().hblkhd) / MIB;
}

static void count_everywhere(const struct model *model, enum model_count count, uint64_t more)
{
    for (size_t i = 0; i < model->node_count; i++)
        for (unsigned number = 1; number <= model->nodes[i]->port_count; number++)
            model_count(&model->nodes[i]->ports[number], count, more);
}

static void measure_pass(struct bench *bench, const char *what, double heap_before)
{
    bench_begin(bench);
    while (!is_passing(bench)) {
        meter_reset();
        bench->advance(bench);
    }

    usec_t began = testbed_now(bench->bed);
    bench_run_until(bench, has_passed);
    bench_run_for(bench, 10 * MSEC);
    require(state_of(bench->master)->has_report && state_of(bench->master)->tally.unread == 0,
            "a port was not read");
    printf("%-28s %7u %8.0f %8.0f %8.1f %8.1f %8.1f\n", what, state_of(bench->master)->tally.ports,
           (double)(testbed_now(bench->bed) - began) / MSEC, meter_read(reader).owner * 1e3,
           meter_read(reader).stall * 1e3, meter_read(bench->master).owner * 1e3,
           heap_mib() - heap_before);
}

/* `write` returns whether the page is complete. Each turn has its own stream, as in the daemon. */
static void measure_page(const char *name, bool (*write)(FILE *out))
{
    double longest = 0, total = 0, mib = 0;

    for (bool complete = false; !complete;) {
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        double began = seconds(CLOCK_THREAD_CPUTIME_ID);

        complete = write(out);
        fclose(out);

        double took = seconds(CLOCK_THREAD_CPUTIME_ID) - began;
        longest = MAX(longest, took);
        total += took;
        mib += (double)size / MIB;
        free(text);
    }
    printf("%s: %.1f MiB in %.0f ms, and the longest turn %.0f ms\n", name, mib, total * 1e3,
           longest * 1e3);
}

static bool write_metrics(FILE *out)
{
    metrics_write(out, reader->manager, machine_now(reader));
    return true;
}

static bool write_ports(FILE *out)
{
    static struct ports_page progress;

    return counters_write_ports(out, reader->manager, &progress);
}

static bool write_metrics_of_standby(FILE *out)
{
    metrics_write(out, reader[-1].manager, machine_now(reader - 1));
    return true;
}

static void measure_answers(struct bench *bench, struct errand *errand)
{
    putchar('\n');
    measure_page("/metrics of the other standby", write_metrics_of_standby);
    measure_page("/metrics", write_metrics);
    measure_page("/metrics/ports", write_ports);
    bench_begin(bench);
    errand_start(errand, reader, "counters", "{'filter': 'state=erring'}");
    require(errand_finish(errand), errand->failure.text);
    printf("smctl counters: %.0f ms, and the longest turn %.0f ms\n",
           meter_read(reader).owner * 1e3, meter_read(reader).stall * 1e3);
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, NULL);
    struct model *model = bench.bed->model;
    struct errand errand = {0};

    for (size_t i = 0; i < model->node_count; i++)
        model_pma(model->nodes[i])->delay = AGENT_DELAY;
    count_everywhere(model, MODEL_TRANSMIT_WORDS, 1);
    testbed_start_all(bench.bed);
    bench_run_until(&bench, bench_is_calm);
    reader = &bench.bed->machines[NODES - 1];
    errand_start(&errand, reader, "counters", "{}"); /* which gives each machine its control */
    require(errand_finish(&errand), errand.failure.text);
    bench_run_for(&bench, 1900 * MSEC); /* other features fill their controls' state first */

    double heap = heap_mib();
    printf("%zu hosts. Times are in ms, and memory is the cluster's growth in MiB.\n\n"
           "%-28s %7s %8s %8s %8s %8s %8s\n",
           bench.hosts, "", "ports", "lasts", "reader", "its turn", "master", "memory");
    measure_pass(&bench, "The first pass", heap);
    measure_pass(&bench, "A sound fabric", heap);
    count_everywhere(model, MODEL_TRANSMIT_WAITS, 100000000000);
    measure_pass(&bench, "Every port is congested", heap);
    require(state_of(bench.master)->tally.congested == state_of(bench.master)->tally.ports,
            "congestion went unseen");
    measure_answers(&bench, &errand);
    testbed_free(bench.bed);
    errand_clear(&errand);
    return 0;
}
