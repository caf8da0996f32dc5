/* The key of path queries. */
#pragma once

#include "smd/config/policy.h"

struct paths_settings {
    bool sa_pr_full_world_queries_allowed;
};

static inline const struct paths_settings *paths_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_PATHS];
}
