/* The part of `smctl config check` that only a running daemon can answer. */
#pragma once

#include "cli/cli.h"
#include "smd/config/config.h"

/* Adds a warning if partitions list ports that the cluster has never seen. Quiet with no daemon. */
void config_members_check(const struct cli *cli, struct config *config);
