#include "tests/bench/meter.h"

#include "smd/control/control.h"

/*
 * The thread's processor clock costs a system call, which is more than most calls take. So calls
 * are timed by the wall clock, and only from a long one is the time taken off that it did not run.
 */
#define LONG_CALL 200e-6
#define RARE_SIZE 61111 /* malloc stops sorting at a block that fits exactly */

static struct {
    struct testbed *bed;
    io_adapter *adapt;
    struct job_runner jobs;
    bool paused, settles_heap;
    double marked_at, marked_use; /* both clocks, at one recent moment */
    struct reading readings[MACHINES_MAX];
    double turns[MACHINES_MAX];
} meter;

double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* glibc sorts freed blocks in later calls of malloc, 10,000 in each. A quick call found none. */
static void settle_heap(void)
{
    for (int calls = 0; meter.settles_heap && calls < 1000; calls++) {
        double started = seconds(CLOCK_MONOTONIC);

        free(xreallocarray(NULL, RARE_SIZE, 1));
        if (seconds(CLOCK_MONOTONIC) - started < LONG_CALL / 4)
            return;
    }
}

static double start(void)
{
    if (meter.paused)
        return 0;
    if (meter.turns[meter.bed->running->index] == 0)
        settle_heap(); /* of what the model freed */

    double now = seconds(CLOCK_MONOTONIC);
    if (now - meter.marked_at < LONG_CALL)
        return now;
    meter.marked_use = seconds(CLOCK_THREAD_CPUTIME_ID);
    return meter.marked_at = seconds(CLOCK_MONOTONIC);
}

static void charge(double started)
{
    if (meter.paused)
        return;

    unsigned index = meter.bed->running->index;
    double spent = seconds(CLOCK_MONOTONIC) - started;
    if (spent > LONG_CALL) {
        double used = seconds(CLOCK_THREAD_CPUTIME_ID) - meter.marked_use;

        spent = MAX(used - (started - meter.marked_at), 0);
    }
    meter.readings[index].owner += spent;
    meter.turns[index] += spent;
}

static void end_turn(void)
{
    unsigned index = meter.bed->running->index;

    meter.readings[index].stall = MAX(meter.readings[index].stall, meter.turns[index]);
    meter.turns[index] = 0;
}

struct metered_job {
    struct job job;
    struct job *inner;
};

static void run_job(struct job *job)
{
    struct job *inner = ((struct metered_job *)job)->inner;
    double started = seconds(CLOCK_PROCESS_CPUTIME_ID);

    inner->run(inner);
    meter.readings[meter.bed->running->index].jobs += seconds(CLOCK_PROCESS_CPUTIME_ID) - started;
    settle_heap();
}

static void end_job(struct job *job)
{
    struct job *inner = ((struct metered_job *)job)->inner;
    double started = start();

    inner->done(inner);
    charge(started);
    free(job);
}

static void start_job(void *machine, struct job *job)
{
    struct metered_job metered = {{run_job, end_job}, job};

    meter.jobs.start(machine, xmemdup(&metered, sizeof(metered)));
}

/* The linker sends the testbed's calls of `name` to metered_name. */
#define METERED(name)                                                                              \
    __typeof__(name) real_##name __asm__("__real_" #name);                                         \
    __typeof__(name) metered_##name __asm__("__wrap_" #name)

METERED(manager_new);
METERED(manager_load);
METERED(manager_step);
METERED(manager_on_mad);
METERED(manager_on_peer_message);
METERED(manager_on_written);
METERED(control_step);

struct manager *metered_manager_new(const struct manager_settings *settings,
                                    const struct manager_io *io)
{
    struct manager_io metered = *io;

    meter.jobs = io->jobs;
    metered.jobs.start = start_job;
    if (meter.adapt)
        meter.adapt(meter.bed->running, &metered);
    return real_manager_new(settings, &metered);
}

/* A node that is loading has not shown itself yet, so that is no stall. */
bool metered_manager_load(struct manager *manager, struct bytes key, struct bytes value)
{
    double started = start();
    bool loaded = real_manager_load(manager, key, value);

    charge(started);
    meter.turns[meter.bed->running->index] = 0;
    return loaded;
}

usec_t metered_manager_step(struct manager *manager, usec_t now)
{
    double started = start();
    usec_t next = real_manager_step(manager, now);

    settle_heap();
    charge(started);
    end_turn();
    return next;
}

void metered_manager_on_mad(struct manager *manager, usec_t now, const struct mad_in *mad)
{
    double started = start();

    real_manager_on_mad(manager, now, mad);
    charge(started);
}

void metered_manager_on_peer_message(struct manager *manager, usec_t now, unsigned path,
                                     struct bytes message)
{
    double started = start();

    real_manager_on_peer_message(manager, now, path, message);
    charge(started);
}

void metered_manager_on_written(struct manager *manager, usec_t now, const char *failure)
{
    double started = start();

    real_manager_on_written(manager, now, failure);
    charge(started);
}

usec_t metered_control_step(struct control *control, usec_t now)
{
    double started = start();
    usec_t next = real_control_step(control, now);

    charge(started);
    return next;
}

void meter_attach(struct testbed *bed, io_adapter *adapt)
{
    meter.bed = bed;
    meter.adapt = adapt;
}

struct reading meter_read(const struct machine *machine)
{
    return meter.readings[machine->index];
}

void meter_reset(void)
{
    memset(meter.readings, 0, sizeof(meter.readings));
}

void meter_settle_heap(void)
{
    meter.settles_heap = true;
}

void meter_pause(bool paused)
{
    meter.paused = paused;
}
