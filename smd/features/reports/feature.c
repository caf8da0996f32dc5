#include "smd/features/feature.h"
#include "smd/features/reports/notices.h"
#include "smd/features/reports/subscriptions.h"

const struct feature reports_feature = {
    .tables = LIST_OF(table, &subscriptions_table, &notices_table),
};
