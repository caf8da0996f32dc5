/* smctl's command line. Each command's usage text is its grammar. */
#pragma once

#include "cli/commands.h"

struct invocation {
    bool help;
    bool version;
    const char *group; /* the first word of several commands, when the second is missing */
};

/* The commands that an operator may type, in turn. NULL past the last. */
const struct command *command_offered(size_t index);

/* Sets the command, even if it then fails, and the arguments and the common options. */
bool arguments_parse(struct cli *cli, struct invocation *invocation, int argc, char **argv,
                     struct error *error);
