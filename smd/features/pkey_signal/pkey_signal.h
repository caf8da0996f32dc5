/* `failover_signal pkey`: hosts learn of a new MasterSMLID without a rejoin. */
#pragma once

#include "smd/config/policy.h"

struct sm;

struct pkey_signal_settings {
    bool failover_signal; /* it is `pkey` */
};

static inline bool signals_by_pkey(const struct policy *policy)
{
    const struct pkey_signal_settings *settings = policy->settings[FEATURE_PKEY_SIGNAL];

    return settings->failover_signal;
}

/* How often this master has told a port in each way, by the ports' own answers. */
struct signal_counts {
    uint32_t by_pkey, by_reregistration;
};

struct signal_counts pkey_signal_counts(const struct sm *sm);
