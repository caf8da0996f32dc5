#include "smd/features/feature.h"
#include "smd/features/paths/settings.h"

const struct feature paths_feature = {
    .config = &paths_schema,
};
