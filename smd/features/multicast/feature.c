#include "smd/features/feature.h"
#include "smd/features/multicast/groups.h"

const struct feature multicast_feature = {
    .tables = LIST_OF(table, &groups_table, &members_table),
};
