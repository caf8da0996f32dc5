#include "smd/features/feature.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/settings.h"

const struct feature lids_feature = {
    .config = &lids_schema,
    .tables = LIST_OF(table, &lids_table),
};
