#include "smd/features/feature.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/settings.h"

const struct feature multicast_feature = {
    .config = &multicast_schema,
    .tables = LIST_OF(table, &groups_table, &members_table),
};
