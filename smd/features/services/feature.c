/* Services: what hosts register by ServiceRecord, for others to look up. */
#include "smd/features/feature.h"
#include "smd/features/services/commands.h"
#include "smd/features/services/leases.h"
#include "smd/features/services/services.h"

const struct feature services_feature = {
    .tables = LIST_OF(table, &services_table),
    .sa = &services_sa,
    .state_size = sizeof(struct leases),
    .lead = leases_restate,
    .step = leases_step,
    .standby_joined = leases_restate,
    .control = &services_control,
};
