/*
 * Processor time that each machine's manager uses. It includes handing packets and messages to the
 * model, where a daemon would make system calls, and nothing else of the model's.
 */
#pragma once

#include <time.h>

#include "tests/support/testbed.h"

/* In seconds. */
struct reading {
    double owner; /* on the thread that owns the state */
    double stall; /* the most of that between the ends of two steps, when no heartbeat can leave */
    double jobs;  /* beside it, in all threads */
};

/* May replace any of a starting manager's connections to the world. */
typedef void io_adapter(struct machine *machine, struct manager_io *io);

/* Call it before any machine starts. */
void meter_attach(struct testbed *bed, io_adapter *adapt);

/* Since the last meter_reset. */
struct reading meter_read(const struct machine *machine);
void meter_reset(void);

/* For a benchmark that times a run of calls itself. */
void meter_pause(bool paused);

double seconds(clockid_t clock);

/* All share one heap. From now on each turn pays for what it freed, and not for what others did. */
void meter_settle_heap(void);
