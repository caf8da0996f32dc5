#include "smd/features/feature.h"
#include "smd/features/partitions/commands.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/partitions/settings.h"

const struct feature partitions_feature = {
    .config = &partitions_schema,
    .sa = &partitions_sa,
    .control = &partitions_control,
};
