#include "smd/features/feature.h"
#include "smd/features/cluster/operations.h"

const struct feature cluster_feature = {
    .tables = LIST_OF(table, &operations_table),
};
