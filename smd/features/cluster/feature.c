/* Lets an operator see who leads, move the master's role, and take a node out of service. */
#include "smd/features/feature.h"
#include "smd/features/cluster/commands.h"
#include "smd/features/cluster/metrics.h"
#include "smd/features/cluster/operations.h"

static usec_t obey_orders(struct control *control, usec_t now UNUSED)
{
    manager_set_drained(control->env.manager,
                        operations_is_drained(control->fabric, control->name));
    return NEVER;
}

static const struct control_feature control = {
    .commands =
        LIST_OF(command, &status_command, &handover_command, &hand_out_command, &drain_command,
                &undrain_command, &safe_to_stop_command, &log_level_command),
    .metrics = cluster_metrics,
    .step = obey_orders,
};

const struct feature cluster_feature = {
    .tables = LIST_OF(table, &operations_table),
    .control = &control,
};
