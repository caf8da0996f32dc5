/* smctl's end of the control socket. */
#pragma once

#include "smd/control/cli.h"

/* The `ask` of struct cli: one request, on a connection of its own. */
json_t *client_ask(struct cli *cli, const char *command, const json_t *arguments);

/* Whether a daemon is there, even one that may not be asked. */
bool client_finds_daemon(const struct cli *cli);
