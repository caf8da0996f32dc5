/* No single cable: a spare port, and what a second replication path needs beyond the replica. */
#include "smd/control/metrics.h"
#include "smd/control/state.h"
#include "smd/features/spare/member_lids.h"
#include "smd/features/spare/port.h"

static void write_metrics(struct metrics *page)
{
    const struct manager_status *status = page->status;
    const struct spare_port *spare = &status->self->spare;

    metric_declare(page, "gauge", "spare_port_ready", "Whether this node could move to its spare.");
    if (spare->guid)
        metric_sample(page, "spare_port_ready", (const char *const[]){NULL},
                      spare->state == SPARE_READY);
    metric_declare(page, "gauge", "peer_path_up", "Whether a replication path to a member works.");
    for (const struct node_status *node = status->nodes; node < status->nodes + status->node_count;
         node++)
        for (unsigned i = 0; i < node->path_count; i++)
            metric_sample(page, "peer_path_up", LABELS("peer", node->name, "path", path_name(i)),
                          node->paths[i].works);
}

static const struct control_feature control = {.metrics = write_metrics};

const struct feature spare_feature = {
    .program = &member_lids_program,
    .control = &control,
    .manager = &spare_manager,
};
