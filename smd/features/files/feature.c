/* Keeps each node's files and the cluster's policy in step: only an edit is applied. */
#include "smd/control/metrics.h"
#include "smd/features/files/apply.h"
#include "smd/features/files/own_files.h"

extern const struct command config_diff_command, config_apply_command, config_history_command,
    config_rollback_command, config_show_command, config_pull_command, config_reread_command;

static void write_metrics(struct metrics *page)
{
    metric_gauge(page, "policy_generation", "The generation of the policy in force.",
                 (double)fabric_policy_generation(page->fabric));
    metric_gauge(page, "policy_drift", "Whether this node's files differ from the policy in force.",
                 fabric_policy_drift(page->fabric) != 0);
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &config_diff_command, &config_apply_command,
                        &config_history_command, &config_rollback_command, &config_show_command,
                        &config_pull_command, &config_reread_command),
    .metrics = write_metrics,
    .state_size = sizeof(struct own_files),
    .close = own_files_close,
    .step = files_step,
};

const struct feature files_feature = {
    .control = &control,
};
