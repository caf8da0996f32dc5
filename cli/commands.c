#include "cli/commands.h"

static const struct command *const own[] = {
    &config_check_command, &pull_files_command, &import_file_command, &dump_command,
    &backup_command,       &restore_command,    &keygen_command,
};

const struct command *command_offered(size_t index)
{
    const struct command *command;

    for (size_t i = 0; (command = command_at(i)); i++)
        if (command->topic != TOPIC_NONE && index-- == 0)
            return command;
    return index < COUNT_OF(own) ? own[index] : NULL;
}
