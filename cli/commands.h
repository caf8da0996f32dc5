/* The commands whose work is smctl's own I/O. */
#pragma once

#include "smd/control/command.h"

extern const struct command backup_command, restore_command, keygen_command, dump_command,
    config_check_command, pull_files_command, import_file_command, cabling_check_command;

/* For the caller to free: --state-dir, or the usual one. NULL if that may be another node's. */
char *cli_state_dir(const struct cli *cli, struct error *error);
