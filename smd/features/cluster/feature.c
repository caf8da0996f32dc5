/* Lets an operator see who leads, move the master's role, and take a node out of service. */
#include "replica/history.h"
#include "smd/control/health.h"
#include "smd/control/metrics.h"
#include "smd/features/cluster/census.h"
#include "smd/features/cluster/drain.h"

extern const struct command status_command, handover_command, hand_out_command;

static void set_level(struct call *call)
{
    const struct control_env *env = call->env;
    const char *name = call_text(call, "level");
    enum log_level level = LEVEL_ERROR;

    while (name && level <= LEVEL_DEBUG && strcasecmp(name, level_name(level)) != 0)
        level++;
    if (level > LEVEL_DEBUG) {
        call_fail(call, "the level must be error, warning, notice, info or debug");
        return;
    }
    level = env->log_level(env->context, name ? &level : NULL);
    call_done(call, json_pack("{s:s}", "level", level_name(level)));
}

static void show_level(const struct cli *cli, const json_t *result)
{
    print(cli, "%s\n", text_of(result, "level"));
}

static const struct command log_level_command = {
    .name = "log-level",
    .topic = TOPIC_NODE,
    .usage = "[LEVEL]",
    .summary = "show or set how much this node logs",
    .help =
        "LEVEL is error, warning, notice, info or debug. It lasts until a reload or restart.\n\n"
        "  smctl log-level debug\n",
    .show = show_level,
    .run = set_level,
};

static void write_metrics(struct metrics *page)
{
    const struct manager_status *status = page->status;
    struct error why;

    metric_declare(page, "gauge", "info", "The node's name and version.");
    metric_sample(page, "info", LABELS("node", status->self->name, "version", SMD_VERSION), 1);
    metric_declare(page, "gauge", "role", "1 for the role that this node has.");
    for (enum sm_state state = SM_INACTIVE; state <= SM_MASTER; state++)
        metric_sample(page, "role", LABELS("role", sm_state_name(state)),
                      status->self->state == state);
    metric_gauge(page, "has_master", "Whether this node knows of a master in the cluster.",
                 status->master != NULL);
    metric_gauge(page, "epoch", "The counter in the master's epoch, which rises with each tenure.",
                 (double)epoch_number(status->epoch));
    metric_gauge(page, "in_sync", "Whether this node is master, or a standby in sync.",
                 status->self->in_sync);
    metric_gauge(page, "lag_deltas", "Changes that the master has and this node lacks.",
                 (double)status->self->lag);
    metric_gauge(page, "drained", "Whether an operator has drained this node.",
                 status->self->drained);
    metric_gauge(page, "failover_safe", "Whether the master could die now with nothing lost.",
                 failover_is_safe(status, &why));
    metric_gauge(page, "subnet_up", "Whether the master has brought the subnet up.",
                 status->master && status->subnet_up);
    metric_gauge(page, "in_doubt", "Whether the master is verifying a fabric that it may not know.",
                 status->in_doubt);
    metric_gauge(page, "other_sms", "Subnet managers outside the cluster.",
                 (double)status->foreign_count);
    metric_declare(page, "gauge", "peer_reachable",
                   "Whether a member is heard by any replication path.");
    for (size_t i = 0; i < status->node_count; i++)
        if (!status->nodes[i].self)
            metric_sample(page, "peer_reachable", LABELS("peer", status->nodes[i].name),
                          status->nodes[i].reachable);
    metric_counter(page, "takeovers_total", "Times that this node became master.",
                   status->takeovers);
    if (status->takeovers && status->hosts_moved_at != NEVER)
        metric_gauge(
            page, "last_takeover_duration_seconds",
            "From the predecessor's last sign of life until every host pointed at this node.",
            (double)(status->hosts_moved_at - status->master_lost_at) / SECOND);
}

static const struct control_feature control = {
    .commands =
        LIST_OF(command, &status_command, &handover_command, &hand_out_command, &drain_command,
                &undrain_command, &safe_to_stop_command, &log_level_command),
    .metrics = write_metrics,
    .state_size = sizeof(struct census),
    .step = drain_step,
};

const struct feature cluster_feature = {
    .tables = LIST_OF(table, &operations_table),
    .control = &control,
};
