#include "smd/features/feature.h"
#include "smd/features/fdr10/settings.h"

const struct feature fdr10_feature = {
    .config = &fdr10_schema,
};
