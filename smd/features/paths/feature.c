#include "smd/features/feature.h"

const struct feature paths_feature = {0};
