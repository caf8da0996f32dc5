/* The keys of partitions, and their file as a part of the policy. */
#pragma once

#include "smd/config/keys.h"

enum {
    ENFORCE_INBOUND = 1,
    ENFORCE_OUTBOUND = 2
};

struct partitions_settings {
    uint8_t part_enforce; /* ENFORCE_ bits. Reflects no_partition_enforcement */
    bool no_partition_enforcement;
    bool allow_both_pkeys;

    /* No keys: the features that act on the file's SLs and groups say whether they will. */
    bool sls_apply, groups_apply;
};

static inline const struct partitions_settings *partitions_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_PARTITIONS];
}

extern const struct key partitions_keys[];
extern const struct policy_file partitions_file;
