/* The keys of multicast groups. */
#pragma once

#include "smd/config/policy.h"

struct multicast_settings {
    bool disable_multicast;
    bool consolidate_ipv6_snm_req;
    bool mcgroup_join_validation;
    bool ipoib_mcgroup_creation_validation;
    /* Of paths too. 63: no limit. Reflects use_original_extended_sa_rates_only. */
    uint8_t max_rate_enum;
    bool use_original_extended_sa_rates_only;
};

static inline const struct multicast_settings *multicast_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_MULTICAST];
}
