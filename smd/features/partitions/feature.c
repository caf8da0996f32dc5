#include "smd/features/feature.h"
#include "smd/features/partitions/commands.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/partitions/settings.h"

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct partitions_settings *settings = policy->settings[FEATURE_PARTITIONS];

    if (settings->no_partition_enforcement)
        settings->part_enforce = 0;
    return true;
}

const struct feature partitions_feature = {
    .keys = partitions_keys,
    .files = LIST_OF(policy_file, &partitions_file),
    .settle_keys = settle_keys,
    .sa = &partitions_sa,
    .control = &partitions_control,
};
