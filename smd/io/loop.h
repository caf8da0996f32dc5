/* The owner's thread: waits, hands events to the logic, and lets it act. */
#pragma once

#include "smd/io/process.h"

/* Returns when the manager has stopped. */
void loop_run(struct daemon *daemon);
