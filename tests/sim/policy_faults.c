/* Changes of policy on a live fabric. */
#include "smd/core/policy.h"
#include "smd/features/lids/settings.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/pkey_signal/pkey_signal.h"
#include "smd/features/sharing/sharing.h"
#include "smd/features/vports/settings.h"
#include "tests/sim/faults.h"
#include "tests/support/policies.h"

static const char *part_of(const struct machine *master, enum policy_part part)
{
    return machine_fabric(master)->policy->source.text[part];
}

static void apply(struct machine *master, const char *settings, const char *partitions)
{
    struct policy *policy = policy_from_text(settings, partitions, NULL);

    fabric_policy_replace(manager_fabric(machine_enter(master)), policy);
    policy_free(policy);
}

static void change_settings(struct testbed *bed, uint64_t *dice)
{
    struct machine *master = testbed_master(bed);

    if (!master || !manager_may_write(master->manager))
        return;
    bool moving = !machine_fabric(master)->policy->master_sm_lid == (roll(dice, 3) == 0);
    bool qos = roll(dice, 2);
    unsigned m_key = roll(dice, 4), protection = roll(dice, 3);
    bool sharing = !moving && sharing_is_on(master->policy) && roll(dice, 3);
    char *text =
        xasprintf("sa_load_sharing %s\nmaster_sm_lid %u\nlmc %u\nqos %s\nm_key "
                  "%u\nm_key_protection_level %u\n"
                  "subnet_prefix 0x%" PRIx64 "\nvirt_enabled %u\nfailover_signal %s\n",
                  sharing ? "TRUE" : "FALSE", moving ? TESTBED_MOVING_LID : 0,
                  lids_settings(master->policy)->lmc, qos ? "TRUE" : "FALSE", m_key, protection,
                  master->policy->subnet_prefix, vports_settings(master->policy)->virt_enabled,
                  signals_by_pkey(master->policy) ? "pkey" : "reregister");
    testbed_note(bed,
                 "%s applies M_Key %u at protection %u, master_sm_lid %u, qos %d and sharing %d",
                 master->name, m_key, protection, moving ? TESTBED_MOVING_LID : 0, qos, sharing);
    apply(master, text, part_of(master, PART_PARTITIONS));
    free(text);
}

void change_partitions(struct testbed *bed, uint64_t *dice)
{
    /* Every link can carry each of these. */
    static const char *const flags[] = {
        "",           ", mtu=1024",     ", mtu=4096",   ", rate=40G",
        ", TClass=8", ", Q_Key=0x1234", ", FlowLabel=7"};
    struct machine *master = testbed_master(bed);

    /* With no file, nodes that lost their stores would keep whatever P_Keys they found. */
    if (!master || !manager_may_write(master->manager) ||
        !master->policy->source.text[PART_PARTITIONS])
        return;
    const char *flag = flags[roll(dice, COUNT_OF(flags))];
    const char *place = roll(dice, 4) ? "" : ", indx0";
    char *text =
        xasprintf("Default=0x7fff, ipoib%s: ALL=full; tenant=%d, ipoib%s%s: %s;", flag, TENANT_PKEY,
                  flag, place, roll(dice, 3) ? "ALL_CAS=full, ALL_VCAS=full" : "SELF");
    testbed_note(bed, "%s applies %s", master->name, text);
    apply(master, part_of(master, PART_SETTINGS), text);
    free(text);
}

const struct fault policy_faults[] = {
    {2, change_settings},
    {3, change_partitions},
    {0},
};
