#include "smd/features/feature.h"

const struct feature inspect_feature = {0};
