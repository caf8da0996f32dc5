#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/config/name_map.h"
#include "smd/core/cluster.h"
#include "smd/core/lineage.h"
#include "smd/core/policy.h"

const struct feature core_feature = {
    .keys = core_keys,
    .files = LIST_OF(policy_file, &name_map_file),
    .tables =
        LIST_OF(table, &policy_table, &cluster_nodes_table, &doubt_table, &previous_policy_table),
};
