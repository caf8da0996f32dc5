/* Forwarding: the switches' unicast and multicast tables. */
#include "smd/features/feature.h"
#include "smd/features/forwarding/chunks.h"
#include "smd/features/forwarding/detours.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/phases.h"
#include "smd/features/forwarding/route_files.h"
#include "smd/features/forwarding/sa_records.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/table_commands.h"
#include "smd/features/forwarding/trees.h"

const struct feature forwarding_feature = {
    .keys = forwarding_keys,
    .files = LIST_OF(policy_file, &roots_file, &routes_file),
    .tables = LIST_OF(table, &lfts_table, &routing_table, &trees_table, &unsettled_trees_table),
    .sa = &forwarding_sa,
    .control = &forwarding_control,
    .manager = &forwarding_manager,
    .discovery = &forwarding_discovery,
    .program = &forwarding_program,
    .state_size = sizeof(struct forward_stats),
};
