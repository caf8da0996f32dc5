/* Shows an operator the fabric as this node's replica has it, explains it, and checks it. */
#include "smd/features/feature.h"
#include "smd/features/inspect/commands.h"
#include "smd/features/inspect/metrics.h"

static const struct control_feature control = {
    .commands = LIST_OF(command, &explain_command, &links_command, &verify_command,
                        &verify_replica_command, &verify_switches_command, &nodes_command,
                        &ports_command, &topology_command, &sweep_command, &reroute_command),
    .metrics = inspect_metrics,
};

const struct feature inspect_feature = {
    .control = &control,
};
