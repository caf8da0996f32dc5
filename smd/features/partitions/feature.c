/* Partitions: which ports hold which P_Keys. */
#include "smd/features/feature.h"
#include "smd/features/partitions/commands.h"
#include "smd/features/partitions/isolation.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/partitions/settings.h"

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct partitions_settings *settings = policy->settings[FEATURE_PARTITIONS];

    if (settings->no_partition_enforcement)
        settings->part_enforce = 0;
    return true;
}

static uint64_t hazard_cause(const struct policy *policy, enum hazard hazard)
{
    return hazard == HAZARD_PROTECTION_LOSS ? partitions_settings(policy)->part_enforce : 0;
}

static const struct phase phases[] = {
    {STAGE_EXAMINE, "reading P_Keys", .visit = pkeys_read},
    {STAGE_EXAMINE, "reading P_Keys", isolation_may_be_inherited, isolation_forget, isolation_note,
     isolation_inherit, .everyone = true, .waits = true},
    {0},
};

static const struct program_hooks program = {
    .attributes = LIST_OF(attribute, &pkeys_attribute),
    .phases = phases,
    .tenure_size = sizeof(struct found_tables *),
    .end = isolation_forget,
    .want_port_info = pkeys_want_enforcement,
    .present = pkeys_present,
    .hazard_cause = hazard_cause,
};

const struct feature partitions_feature = {
    .keys = partitions_keys,
    .files = LIST_OF(policy_file, &partitions_file),
    .settle_keys = settle_keys,
    .sa = &partitions_sa,
    .control = &partitions_control,
    .program = &program,
};
