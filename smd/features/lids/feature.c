#include "smd/features/feature.h"
#include "smd/features/lids/commands.h"
#include "smd/features/lids/import.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/settings.h"

const struct feature lids_feature = {
    .config = &lids_schema,
    .tables = LIST_OF(table, &lids_table),
    .control = &lids_control,
    .manager = &lids_manager,
};
