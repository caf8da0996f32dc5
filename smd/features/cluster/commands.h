/* The commands of this folder. */
#pragma once

#include "smd/control/command.h"

extern const struct command status_command, handover_command, hand_out_command, drain_command,
    undrain_command, safe_to_stop_command, log_level_command;
