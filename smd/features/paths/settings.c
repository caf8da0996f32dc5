#include "smd/features/paths/settings.h"

#include "smd/config/keys.h"

static const struct key keys[] = {
    CLUSTER_KEY(paths_settings, sa_pr_full_world_queries_allowed, &type_bool, "TRUE"),
    {0},
};

const struct config_schema paths_schema = {
    .keys = keys,
    .cluster_size = sizeof(struct paths_settings),
};
