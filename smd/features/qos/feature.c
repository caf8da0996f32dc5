/* Quality of service: SLs for paths, and the tables that map them to VLs and arbitrate. */
#include "smd/features/feature.h"
#include "smd/features/partitions/settings.h"
#include "smd/features/qos/attributes.h"
#include "smd/features/qos/parse.h"
#include "smd/features/qos/sa_records.h"
#include "smd/features/qos/settings.h"

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct partitions_settings *partitions = policy->settings[FEATURE_PARTITIONS];

    partitions->sls_apply = qos_settings(policy)->qos;
    return true;
}

const struct feature qos_feature = {
    .keys = qos_keys,
    .files = LIST_OF(policy_file, &qos_file),
    .settle_keys = settle_keys,
    .sa = &qos_sa,
    .program = &qos_program,
};
