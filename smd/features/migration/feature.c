#include "smd/features/feature.h"

const struct feature migration_feature = {0};
