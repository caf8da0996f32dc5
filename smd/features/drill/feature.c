#include "smd/features/feature.h"

const struct feature drill_feature = {0};
