/* The keys of virtual ports. */
#pragma once

#include "smd/config/policy.h"

/* The values of virt_enabled. */
enum virt_mode {
    VIRT_IGNORE,
    VIRT_DISABLE,
    VIRT_ENABLE,
};

struct vports_settings {
    uint8_t virt_enabled;
    uint8_t virt_default_hop_limit;
};

static inline const struct vports_settings *vports_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_VPORTS];
}
