/* The commands of this folder. */
#pragma once

#include "smd/control/command.h"

extern const struct command config_diff_command, config_apply_command, config_history_command,
    config_rollback_command, config_show_command, config_pull_command, config_reread_command;
