/* `smctl drain`, `undrain` and `safe-to-stop`: taking a node out of service. */
#pragma once

#include "smd/control/command.h"

extern const struct command drain_command, undrain_command, safe_to_stop_command;
extern const struct table operations_table;

/* The control's step: tells the manager whether this node is drained. */
usec_t drain_step(struct control *control, usec_t now);
