#include "smd/io/turn_meter.h"

#include <stdio.h>
#include <time.h>

static usec_t processor_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

/* Activities are timed by the ordinary clock, which needs no system call. */
static void on_activity(void *context, struct activity activity)
{
    struct turn_meter *meter = context;
    usec_t now = clock_now();

    if (meter->current.stage && now - meter->current_since >= meter->slowest_length) {
        meter->slowest = meter->current;
        meter->slowest_length = now - meter->current_since;
    }
    meter->current = activity;
    meter->current_since = now;
}

void turn_meter_start(struct turn_meter *meter)
{
    meter->processor_time = processor_time();
    activity_observe(on_activity, meter);
}

static void log_cause(struct turn_meter *meter, usec_t length)
{
    const struct activity *cause = &meter->slowest;
    char detail[64] = "";

    if (cause->command)
        snprintf(detail, sizeof(detail), " \"%s\"", cause->command);
    else if (cause->attribute)
        snprintf(detail, sizeof(detail), " (attribute 0x%x, from LID %u)", cause->attribute,
                 cause->lid);
    log_limited(&meter->limit, meter->current_since, LEVEL_INFO,
                "a turn took %" PRId64 " ms of processor time; its longest part was %s%s",
                length / MSEC, cause->stage, detail);
}

void turn_meter_end_turn(struct turn_meter *meter)
{
    usec_t length = processor_time() - meter->processor_time;

    on_activity(meter, (struct activity){0});
    meter->processor_time += length;
    meter->longest = MAX(meter->longest, length);
    if (length > TURN_MAX) {
        meter->long_turns++;
        log_cause(meter, length);
    }
    meter->slowest_length = 0;
}
