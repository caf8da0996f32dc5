/* Reads the files again, and takes up the node's own keys that may change while it runs. */
#pragma once

#include "smd/io/process.h"

/* As struct control_env's. The context is the daemon. */
void reload_read_files(void *context, uint64_t call, bool adopt);
void reload_take_up(void *context, struct config *config);
