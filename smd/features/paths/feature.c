/* Paths: how one port reaches another, and at what rate and MTU. */
#include "smd/features/feature.h"
#include "smd/core/sm.h"
#include "smd/features/paths/commands.h"
#include "smd/features/paths/sa_records.h"
#include "smd/features/paths/settings.h"
#include "smd/features/paths/tracer.h"

static void close_paths(struct sm *sm)
{
    tracer_clear(sm->state[FEATURE_PATHS]);
}

const struct feature paths_feature = {
    .config = &paths_schema,
    .sa = &paths_sa,
    .state_size = sizeof(struct tracer),
    .close = close_paths,
    .control = &paths_control,
};
