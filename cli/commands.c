#include "cli/commands.h"

static const struct command *const own[] = {
    &config_check_command, &pull_files_command, &import_file_command, &dump_command,
    &backup_command,       &restore_command,    &keygen_command,
};

static const struct command *any_command_at(size_t index)
{
    size_t others = 0;

    while (command_at(others))
        others++;
    if (index < others)
        return command_at(index);
    return index - others < COUNT_OF(own) ? own[index - others] : NULL;
}

const struct command *const *commands_offered(void)
{
    static const struct command **list;
    static size_t count, capacity;
    const struct command *command;

    if (list)
        return list;
    for (enum topic topic = TOPIC_NONE + 1; topic < TOPIC_COUNT; topic++) {
        for (size_t i = 0; (command = any_command_at(i)); i++) {
            list = grow(list, &capacity, count + 2, sizeof(struct command *));
            if (command->topic == topic)
                list[count++] = command;
            list[count] = NULL;
        }
    }
    return list;
}

const char *topic_title(enum topic topic)
{
    static const char *const titles[TOPIC_COUNT] = {
        [TOPIC_CLUSTER] = "The cluster",         [TOPIC_FAULTS] = "Finding faults",
        [TOPIC_LISTS] = "What the fabric holds", [TOPIC_CHANGES] = "Changing the fabric",
        [TOPIC_POLICY] = "The policy",           [TOPIC_NODE] = "This node",
    };

    return titles[topic];
}
