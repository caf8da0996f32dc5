#include "smd/features/feature.h"

const struct feature files_feature = {0};
