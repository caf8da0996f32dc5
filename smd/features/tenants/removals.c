#include "smd/features/tenants/removals.h"

#include "smd/features/partitions/partitions.h"
#include "smd/features/tenants/hosts.h"
#include "smd/features/tenants/state.h"
#include "smd/manager/state.h"

#define PASS_INTERVAL SECOND

/* A pass erases what was applied up to `serial`, which `mark` covers in the journal. */
struct removals {
    uint64_t epoch, serial, mark;
    usec_t due;
    struct sorted_pass tenants;
    uint64_t followed; /* the pass by which their groups and services have ended */
};

static bool all_are_in_sync(const struct manager_status *status)
{
    for (size_t i = 0; i < status->node_count; i++)
        if (!status->nodes[i].in_sync)
            return false;
    return true;
}

/* Returns false if the slice ends first. The tenant is freed with its last record. */
static bool erase_spent(struct fabric *fabric, const struct tenant *tenant, uint64_t serial,
                        struct slice *slice)
{
    uint16_t pkey = tenant->partition.pkey;
    uint8_t key[TENANT_MEMBER_KEY_SIZE];

    if (tenant->serial > serial)
        return true;
    for (size_t i = tenant->members.count; i-- > 0;) {
        const struct tenant_member *member = tenant->members.items[i];

        if (tenant_member_counts(member) || member->serial > serial ||
            hosts_would_readmit(fabric, member))
            continue;
        memcpy(key, member->key, sizeof(key));
        fabric_erase(fabric, &tenant_members_table, key);
        if (!slice_has_time(slice))
            return false;
    }
    /* Its record also keeps a partition out of force that was found in the ports. */
    tenant = tenant_find(fabric, pkey);
    if (tenant && !tenant_exists(tenant) && tenant->members.count == 0 &&
        !(fabric->policy->found && policy_partition(fabric->policy, pkey))) {
        memcpy(key, tenant->key, TENANT_KEY_SIZE);
        fabric_erase(fabric, &tenants_table, key);
    }
    return true;
}

/* Returns whether the pass is over. */
static bool erase_a_slice(struct fabric *fabric, struct removals *removals)
{
    struct slice slice = {0};

    for (;;) {
        struct sorted_pass next = removals->tenants;
        const struct tenant *tenant =
            sorted_next(&tenants_of(fabric)->list, TENANT_KEY_SIZE, &next, &slice);

        if (!tenant)
            return next.state == PASS_OVER;
        if (tenant_has_removals(tenant) && !erase_spent(fabric, tenant, removals->serial, &slice))
            return false;
        removals->tenants = next;
    }
}

static usec_t step(struct manager *manager)
{
    struct removals *removals = manager->state[FEATURE_TENANTS];
    struct fabric *fabric = manager->fabric;
    const struct tenants *tenants = tenants_of(fabric);
    struct manager_status status;

    if ((tenants->existing == tenants->list.count && tenants->members == tenants->member_records) ||
        !manager->sm || !manager->sm->leading)
        return NEVER;
    if (manager->now < removals->due)
        return removals->due;

    const struct follow *follow = &tenants_state(manager->sm)->follow;
    manager_status(manager, manager->now, &status);
    if (status.epoch == removals->epoch && !status.in_doubt && all_are_in_sync(&status) &&
        manager_may_write(manager) && journal_committed(&fabric->journal, removals->mark) &&
        follow->passes >= removals->followed && !erase_a_slice(fabric, removals))
        return manager->now;
    *removals = (struct removals){
        .epoch = status.epoch,
        .serial = tenants->serial,
        .mark = journal_mark(&fabric->journal),
        .followed = follow_goal(follow),
        .due = manager->now + PASS_INTERVAL,
        .tenants.state = PASS_NEW,
    };
    return removals->due;
}

const struct manager_feature tenants_manager = {
    .state_size = sizeof(struct removals),
    .step = step,
};
