#include "smd/features/feature.h"
#include "smd/features/services/services.h"

const struct feature services_feature = {
    .tables = LIST_OF(table, &services_table),
};
