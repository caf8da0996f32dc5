#include "smd/features/feature.h"

const struct feature fdr10_feature = {0};
