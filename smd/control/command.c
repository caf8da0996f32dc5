#include "smd/control/command.h"

const struct command *command_at(size_t index)
{
    FOR_EACH_FEATURE (feature, control)
        for (const struct command *const *each = feature->control->commands; each && *each; each++)
            if (index-- == 0)
                return *each;
    return NULL;
}

const struct command *command_find(const char *name)
{
    const struct command *command;

    for (size_t i = 0; (command = command_at(i)); i++)
        if ((command->run || command->list) && strcmp(command->name, name) == 0)
            break;
    return command;
}
