#include "smd/features/feature.h"
#include "smd/features/history/events.h"

const struct feature history_feature = {
    .tables = LIST_OF(table, &events_table),
};
