/* The subnet administrator's own table and records. */
#include "smd/features/feature.h"
#include "smd/sa/receipts.h"
#include "smd/sa/topology_records.h"

const struct feature sa_feature = {
    .tables = LIST_OF(table, &receipts_table),
    .sa = &topology_sa,
};
