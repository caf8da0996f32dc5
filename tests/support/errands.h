/*
 * Commands that run on the testbed's machines as they do in a daemon, while faults go on. From the
 * first of them, each running machine has a control, whose wall clock is the testbed's.
 */
#pragma once

#include <jansson.h>

#include "tests/support/testbed.h"

#define ERRAND_UID 1000

/* The caller's, and it must stay in place until the errand has ended. Starts as zeros. */
struct errand {
    enum {
        ERRAND_NONE,
        ERRAND_RUNS,
        ERRAND_DONE,
        ERRAND_FAILED, /* or its machine has died */
    } state;
    json_t *result; /* with its parts joined */
    struct error failure;
    void (*ended)(struct errand *errand); /* optional; it must not start another */

    struct machine *machine;
    struct errand *prev, *next;
};

/* `format` gives the arguments, as JSON in which ' stands for ". Frees any earlier result. */
PRINTF_LIKE(4, 5)
void errand_start(struct errand *errand, struct machine *machine, const char *command,
                  const char *format, ...);

/* Runs the testbed until the errand has ended. Returns whether it succeeded. */
bool errand_finish(struct errand *errand);

void errand_clear(struct errand *errand);

/* For machine.c. The first returns when it next needs a call. */
usec_t errands_step(struct machine *machine);
void errands_end(struct machine *machine);
