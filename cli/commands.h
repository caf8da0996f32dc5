/* The commands that an operator may type: the features', and those that read or write files here.
 */
#pragma once

#include "smd/control/command.h"

extern const struct command backup_command, restore_command, keygen_command, dump_command,
    config_check_command, pull_files_command, import_file_command;

/* In the order of the help, and then NULL. */
const struct command *const *commands_offered(void);

const char *topic_title(enum topic topic);
