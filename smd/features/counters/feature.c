/* Counters: a standby reads those of every linked port, and finds links that err or are congested.
 */
#include "smd/config/keys.h"
#include "smd/control/command.h"
#include "smd/features/counters/command.h"
#include "smd/features/counters/duty.h"
#include "smd/features/counters/metrics.h"
#include "smd/features/counters/report.h"
#include "smd/features/counters/settings.h"
#include "smd/manager/state.h"

static const struct key keys[] = {
    CLUSTER_KEY(counters_settings, perfmgr, &type_bool, "TRUE"),
    CLUSTER_KEY(counters_settings, perfmgr_sweep_time_s, &type_number, "30", 0, UINT16_MAX),
    {0},
};

static void open_counters(struct sm *sm)
{
    counters_of(sm)->awaited_since = NEVER;
    counters_of(sm)->tick_due = LONG_AGO;
}

static void close_counters(struct sm *sm)
{
    passes_forget(&counters_of(sm)->passes);
    report_forget(sm);
}

/* The stored verdicts stand until the next report. */
static void lead(struct sm *sm)
{
    counters_of(sm)->must_store = false;
    counters_of(sm)->must_alarm = true;
}

static void receive(struct manager *manager, const char *from, enum channel channel,
                    struct bytes content)
{
    if (channel == CHANNEL_COUNTERS)
        duty_hear(manager, manager->now, from, content);
}

static const struct manager_feature manager = {.receive = receive};

static const struct control_feature control = {
    .commands = LIST_OF(command, &counters_command),
    .metrics = counters_metrics,
    .step = duty_step,
};

const struct feature counters_feature = {
    .keys = keys,
    .tables = LIST_OF(table, &verdicts_table),
    .control = &control,
    .manager = &manager,
    .state_size = sizeof(struct counters),
    .open = open_counters,
    .close = close_counters,
    .lead = lead,
};
