/* Finds the state of a node whose daemon cannot be asked. */
#pragma once

#include "smd/control/cli.h"

/*
 * For the caller to free: --state-dir, or else the usual configuration's. NULL, with a reason, if
 * that may be another node's.
 */
char *cli_state_dir(const struct cli *cli, struct error *error);
