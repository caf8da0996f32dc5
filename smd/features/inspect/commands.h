/* The commands of this folder. */
#pragma once

#include "smd/control/command.h"

extern const struct command explain_command, links_command, verify_command, verify_replica_command,
    verify_switches_command, nodes_command, ports_command, topology_command, sweep_command,
    reroute_command;
