#include "smd/features/feature.h"
#include "smd/features/forwarding/chunks.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/sa_records.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/table_commands.h"
#include "smd/features/forwarding/trees.h"

const struct feature forwarding_feature = {
    .config = &forwarding_schema,
    .tables = LIST_OF(table, &lfts_table, &routing_table, &trees_table, &unsettled_trees_table),
    .sa = &forwarding_sa,
    .control = &forwarding_control,
    .manager = &forwarding_manager,
};
