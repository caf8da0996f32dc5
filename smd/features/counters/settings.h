/* The keys of the counters. */
#pragma once

#include "smd/config/policy.h"

struct counters_settings {
    bool perfmgr;
    uint16_t perfmgr_sweep_time_s;
};

/* From the start of one pass to the next. 0 if there are no passes. */
static inline usec_t pass_period(const struct policy *policy)
{
    const struct counters_settings *settings = policy->settings[FEATURE_COUNTERS];

    return settings->perfmgr ? settings->perfmgr_sweep_time_s * SECOND : 0;
}
