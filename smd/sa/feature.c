#include "smd/features/feature.h"
#include "smd/sa/receipts.h"

const struct feature sa_feature = {
    .tables = LIST_OF(table, &receipts_table),
};
