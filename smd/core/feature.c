#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/core/cluster.h"
#include "smd/core/generations.h"
#include "smd/core/policy.h"

const struct feature core_feature = {
    .config = &core_schema,
    .tables =
        LIST_OF(table, &policy_table, &cluster_nodes_table, &doubt_table, &previous_policy_table),
};
