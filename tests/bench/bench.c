#include "tests/bench/bench.h"

#include <err.h>
#include <errno.h>

#include "tests/model/build.h"
#include "tests/model/judge.h"
#include "tests/support/pace.h"

#define RADIX_MIN 6
#define RADIX_MAX 56
#define PATIENCE (600 * SECOND)

void require(bool condition, const char *what)
{
    if (!condition)
        errx(1, "%s", what);
}

void bench_begin(struct bench *bench)
{
    bench->began = testbed_now(bench->bed);
    bench->bed->model->counters = (struct model_counters){0};
    meter_reset();
}

void bench_run_for(struct bench *bench, usec_t duration)
{
    testbed_run(bench->bed, duration);
    require(!bench->bed->broken, bench->bed->breach.text);
}

static void advance(struct bench *bench)
{
    bench_run_for(bench, MSEC);
}

void bench_run_until(struct bench *bench, bool (*done)(struct bench *bench))
{
    do {
        bench->advance(bench);
        require(testbed_now(bench->bed) < bench->began + PATIENCE, "the cluster did not settle");
    } while (!done(bench));
}

bool bench_is_calm(struct bench *bench)
{
    bench->master = testbed_master(bench->bed);
    if (!bench->master)
        return false;

    const struct manager_status *status = &bench->master->status;
    if (!status->subnet_up || !status->hosts_moved || status->busy || status->in_doubt)
        return false;
    for (size_t i = 0; i < NODES; i++) {
        const struct machine *machine = &bench->bed->machines[i];

        if (machine->manager && (!machine->status.self->in_sync ||
                                 machine->status.self->digest != status->self->digest))
            return false;
    }
    for (size_t i = bench->bed->host_count; i-- > 0;)
        if (!host_is_settled(bench->bed->hosts[i]))
            return false;
    return true;
}

struct machine *bench_standby(const struct bench *bench)
{
    struct machine *standby = bench->bed->machines;

    while (!standby->manager || standby == bench->master)
        standby++;
    return standby;
}

static void judge_group(const struct testbed *bed, unsigned group)
{
    struct model_port **members = xcalloc(bed->host_count, sizeof(*members));
    struct error error;
    size_t count = 0;
    uint16_t mlid = 0;

    /* The judge floods from every member, so it is given a sample from all over the fabric. */
    for (size_t i = 0; i < bed->host_count; i += 1 + bed->host_count / 97) {
        if (bed->hosts[i]->groups[group].joined) {
            members[count++] = bed->hosts[i]->port;
            mlid = bed->hosts[i]->groups[group].mlid;
        }
    }
    require(model_judge_multicast(mlid, members, count, &error), error.text);
    free(members);
}

void bench_judge_hosts(const struct bench *bench)
{
    const struct testbed *bed = bench->bed;

    for (size_t i = 0; i < bed->host_count; i++)
        require(bed->hosts[i]->refusals + bed->hosts[i]->timeouts == 0,
                "a request of a host failed");
    for (unsigned group = 0; group < HOST_GROUPS_MAX; group++)
        judge_group(bed, group);
}

/* The testbed checks every promise after every commit, which at these sizes would take hours. */
static void stop_recording_promises(struct testbed *bed)
{
    bed->model->after_set = NULL;
    for (size_t i = 0; i < bed->host_count; i++)
        bed->hosts[i]->observe = NULL;
}

struct bench bench_new(int argc, char **argv, io_adapter *adapt)
{
    char *end = NULL;
    unsigned long radix = argc == 2 || argc == 3 ? strtoul(argv[1], &end, 10) : 0;

    if (radix < RADIX_MIN || radix > RADIX_MAX || radix % 2 || *end)
        errx(2, "usage: %s RADIX [SETTINGS], with an even radix from %d to %d",
             program_invocation_short_name, RADIX_MIN, RADIX_MAX);

    slice_tune_heap();

    struct model *model = model_new(1);
    model_build_fat_tree3(model, radix, radix / 2, radix / 2);

    struct bench bench = {
        .bed = testbed_new(model, NODES, argv[2]),
        .hosts = radix * radix * radix / 4,
        .switches = 5 * radix * radix / 4,
        .advance = advance,
    };
    pace_set(PACE_REAL);
    meter_attach(bench.bed, adapt);
    stop_recording_promises(bench.bed);
    return bench;
}
