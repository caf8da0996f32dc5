#include "smd/features/feature.h"
#include "smd/features/qos/sa_records.h"
#include "smd/features/qos/settings.h"

const struct feature qos_feature = {
    .config = &qos_schema,
    .sa = &qos_sa,
};
