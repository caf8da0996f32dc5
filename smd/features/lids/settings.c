#include "smd/features/lids/settings.h"

#include "smd/config/keys.h"

static const struct key keys[] = {
    CLUSTER_KEY(lids_settings, lmc, &type_number, "0", 0, 7, TO_END_PORTS),
    CLUSTER_KEY(lids_settings, lmc_esp0, &type_bool, "FALSE", TO_SWITCHES),
    CLUSTER_KEY(lids_settings, reassign_lids, &type_bool, "FALSE"),
    {0},
};

static bool settle(struct policy *policy, const struct origin *origin)
{
    unsigned lmc = lids_settings(policy)->lmc;

    return policy->master_sm_lid % (1U << lmc) == 0 ||
           fail_with(origin->error, "%s: with lmc %u, make master_sm_lid a multiple of %u",
                     origin->name, lmc, 1U << lmc);
}

const struct config_schema lids_schema = {
    .keys = keys,
    .cluster_size = sizeof(struct lids_settings),
    .settle = settle,
};
