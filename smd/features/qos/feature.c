#include "smd/features/feature.h"

const struct feature qos_feature = {0};
