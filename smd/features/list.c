#include "smd/features/feature.h"

#define DECLARATION(ID, name) extern const struct feature name##_feature;
#define ADDRESS(ID, name) &name##_feature,

FEATURES(DECLARATION)

const struct feature *const features[FEATURE_COUNT] = {FEATURES(ADDRESS)};
