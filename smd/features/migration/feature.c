#include "smd/features/feature.h"
#include "smd/features/migration/takeover_check.h"

const struct feature migration_feature = {
    .manager = &migration_manager,
};
