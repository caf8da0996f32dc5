#include "smd/features/feature.h"
#include "smd/features/lids/lids.h"

const struct feature lids_feature = {
    .tables = LIST_OF(table, &lids_table),
};
