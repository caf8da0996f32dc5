#include "smd/features/feature.h"
#include "smd/features/aliases/aliases.h"

const struct feature aliases_feature = {
    .tables = LIST_OF(table, &aliases_table),
};
