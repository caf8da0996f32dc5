/* Asks the operator before something that disturbs the fabric. */
#pragma once

#include "cli/cli.h"

/* Prints the warning, and asks whether to go on. If not, the command has failed. */
PRINTF_LIKE(2, 3) bool cli_confirm(struct cli *cli, const char *format, ...);
