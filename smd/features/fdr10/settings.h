/* FDR10's key. */
#pragma once

#include "smd/config/policy.h"

#define POLICY_FDR10_ENABLE 1
#define POLICY_FDR10_DISABLE 2

struct fdr10_settings {
    uint8_t fdr10; /* 0 leaves ports alone */
};

static inline const struct fdr10_settings *fdr10_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_FDR10];
}
