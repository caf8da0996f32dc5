#include "smd/features/feature.h"

const struct feature partitions_feature = {0};
