/* FDR10's attribute and key. */
#pragma once

#include "smd/config/policy.h"
#include "smd/ib/attributes.h"

/* Fields of ATTR_VENDOR_PORT_INFO. */
enum {
    VPI_STATE_CHANGE_ENABLE = IB_FIELD(24, 8),
    VPI_FDR10_SUPPORTED = IB_FIELD(63, 1),
    VPI_FDR10_ENABLED = IB_FIELD(95, 1),
    VPI_FDR10_ACTIVE = IB_FIELD(127, 1),
};

#define POLICY_FDR10_ENABLE 1
#define POLICY_FDR10_DISABLE 2

struct fdr10_settings {
    uint8_t fdr10; /* 0 leaves ports alone */
};

static inline const struct fdr10_settings *fdr10_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_FDR10];
}
