/* LIDs: the address of each end port, which it keeps while it is absent. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/features/lids/addresses.h"
#include "smd/features/lids/commands.h"
#include "smd/features/lids/import.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/order.h"
#include "smd/features/lids/settings.h"

static const struct key keys[] = {
    CLUSTER_KEY(lids_settings, lmc, &type_number, "0", 0, 7, TO_END_PORTS),
    CLUSTER_KEY(lids_settings, lmc_esp0, &type_bool, "FALSE", TO_SWITCHES),
    CLUSTER_KEY(lids_settings, reassign_lids, &type_bool, "FALSE"),
    {0},
};

static bool settle_keys(struct policy *policy, const struct origin *origin)
{
    unsigned lmc = lids_settings(policy)->lmc;

    return policy->master_sm_lid % (1U << lmc) == 0 ||
           fail_with(origin->error, "%s: with lmc %u, make master_sm_lid a multiple of %u",
                     origin->name, lmc, 1U << lmc);
}

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key UNUSED,
                           bool erased UNUSED)
{
    if (table == TABLE_LIDS)
        addresses_note_change(sm->sweep);
}

const struct feature lids_feature = {
    .keys = keys,
    .settle_keys = settle_keys,
    .tables = LIST_OF(table, &lids_table),
    .control = &lids_control,
    .manager = &lids_manager,
    .discovery = &lids_discovery,
    .program = &lids_program,
    .record_changed = record_changed,
};
