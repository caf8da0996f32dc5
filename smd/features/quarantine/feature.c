#include "smd/features/feature.h"
#include "smd/features/quarantine/commands.h"
#include "smd/features/quarantine/quarantines.h"

const struct feature quarantine_feature = {
    .tables = LIST_OF(table, &quarantines_table),
    .control = &quarantine_control,
};
