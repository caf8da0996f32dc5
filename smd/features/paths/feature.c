/* Paths: how one port reaches another, and at what rate and MTU. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/core/sm.h"
#include "smd/features/paths/commands.h"
#include "smd/features/paths/sa_records.h"
#include "smd/features/paths/settings.h"
#include "smd/features/paths/tracer.h"

static const struct key keys[] = {
    CLUSTER_KEY(paths_settings, sa_pr_full_world_queries_allowed, &type_bool, "TRUE"),
    {0},
};

static void close_paths(struct sm *sm)
{
    tracer_clear(sm->state[FEATURE_PATHS]);
}

const struct feature paths_feature = {
    .keys = keys,
    .sa = &paths_sa,
    .state_size = sizeof(struct tracer),
    .close = close_paths,
    .control = &paths_control,
};
