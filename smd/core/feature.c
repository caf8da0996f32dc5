#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/config/name_map.h"
#include "smd/core/cluster.h"
#include "smd/core/lineage.h"
#include "smd/core/policy.h"
#include "smd/core/sm.h"

static usec_t step(struct sm *sm, usec_t now)
{
    return sm->leading && fabric_erase_past_limit(sm->fabric) ? now : NEVER;
}

const struct feature core_feature = {
    .keys = core_keys,
    .files = LIST_OF(policy_file, &name_map_file),
    .tables =
        LIST_OF(table, &policy_table, &cluster_nodes_table, &doubt_table, &previous_policy_table),
    .step = step,
};
