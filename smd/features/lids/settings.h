/* The keys of LID assignment. */
#pragma once

#include "smd/config/policy.h"

struct lids_settings {
    uint8_t lmc;
    bool lmc_esp0; /* enhanced switch port 0 gets `lmc` too */
    bool reassign_lids;
};

static inline const struct lids_settings *lids_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_LIDS];
}
