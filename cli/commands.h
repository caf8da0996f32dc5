/* The commands that an operator may type: the features', and those whose work is smctl's I/O. */
#pragma once

#include "smd/control/command.h"

extern const struct command backup_command, restore_command, keygen_command, dump_command,
    config_check_command, pull_files_command, import_file_command;

/* NULL past the last. */
const struct command *command_offered(size_t index);
