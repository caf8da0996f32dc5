/* The faults of a drill, which the process inflicts on itself and recovers from unaided. */
#pragma once

#include "base/base.h"

/* Stops every thread, as SIGSTOP does, and returns when the kernel has continued them. */
void fault_freeze(usec_t length);

/*
 * Loses all threads, memory and descriptors with no goodbye, as SIGKILL does, but starts the
 * program again under the same process id. It returns only if that cannot be done.
 */
void fault_crash(char **argv, usec_t length);

/* First thing at start-up: after fault_crash, stays dead for the time that it was given. */
void fault_stay_dead(void);
