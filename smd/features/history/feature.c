/* The history: what happened to the fabric and the cluster, replicated, for `smctl events`. */
#include "smd/features/history/archive.h"
#include "smd/features/history/command.h"
#include "smd/features/history/falls.h"
#include "smd/features/history/lookout.h"
#include "smd/features/history/recorder.h"
#include "smd/features/history/takeovers.h"
#include "smd/topology/view.h"

static usec_t step(struct control *control, usec_t now)
{
    usec_t takeover = takeovers_step(control, now);
    usec_t lookout = lookout_step(control, now);
    usec_t recorder = recorder_step(control, now);

    return MIN(MIN(takeover, lookout), recorder);
}

static void close_control(struct control *control)
{
    lookout_close(control);
    told_close(control);
    recorder_close(control);
}

static void forget_falls(struct sm *sm)
{
    struct fallen *fallen = sm->state[FEATURE_HISTORY];

    free(fallen->ends);
    *fallen = (struct fallen){0};
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &events_command),
    .state_size = sizeof(struct history),
    .close = close_control,
    .step = step,
    .receive = recorder_receive,
};

const struct feature history_feature = {
    .tables = LIST_OF(table, &events_table, &archive_table, &told_nodes_table),
    .discovery = &(const struct discovery_hooks){.link_fell = falls_see},
    .control = &control,
    .state_size = sizeof(struct fallen),
    .step_down = forget_falls,
    .close = forget_falls,
};
