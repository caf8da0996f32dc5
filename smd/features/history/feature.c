/* Keeps the log lines of note from every node in a replicated history, for `smctl events`. */
#include "smd/features/feature.h"
#include "smd/features/history/commands.h"
#include "smd/features/history/recorder.h"

static const struct control_feature control = {
    .commands = LIST_OF(command, &events_command),
    .state_size = sizeof(struct recorder),
    .step = recorder_step,
    .receive = recorder_receive,
};

const struct feature history_feature = {
    .tables = LIST_OF(table, &events_table),
    .control = &control,
};
