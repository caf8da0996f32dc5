/* The owner's thread: waits, hands events to the logic, and lets it act. */
#pragma once

#include "smd/io/process.h"

/* First thing at start-up: after a drill's crash, stays dead for the time that it was given. */
void fault_stay_dead(void);

/* Returns when the manager has stopped. */
void loop_run(struct daemon *daemon);
