#include "smd/features/partitions/whole.h"

#include "smd/features/partitions/settings.h"
#include "smd/ib/mgid.h"

const struct partition *partition_find(const struct fabric *fabric, uint16_t pkey)
{
    const struct partition *partition = file_partition(fabric, fabric->policy, pkey);
    const struct tenant *tenant = partition ? NULL : tenant_find(fabric, pkey);

    return tenant_exists(tenant) ? &tenant->partition : partition;
}

const struct tenant *partition_tenant(const struct fabric *fabric,
                                      const struct partition *partition)
{
    const struct tenant *tenant = tenant_find(fabric, partition->pkey);

    return tenant && &tenant->partition == partition ? tenant : NULL;
}

uint8_t partition_sl(const struct policy *policy, const struct partition *partition)
{
    return partitions_settings(policy)->sls_apply ? partition->sl : 0;
}

/* The first with this P_Key or a higher one, or NULL. */
static const struct tenant *tenant_from(const struct fabric *fabric, const struct policy *policy,
                                        size_t pkey)
{
    const struct sorted *list = &tenants_of(fabric)->list;
    uint8_t key[TENANT_KEY_SIZE] = {0};

    ib_set(key, TENANT_KEY_PKEY, pkey);
    for (size_t i = sorted_seek(list, key, sizeof(key)); i < list->count; i++) {
        const struct tenant *tenant = list->items[i];

        if (tenant_exists(tenant) && !file_partition(fabric, policy, tenant->partition.pkey))
            return tenant;
    }
    return NULL;
}

/* The cursor counts `first` things of the file's, and then P_Keys. */
static const struct partition *next_tenant(const struct fabric *fabric, const struct policy *policy,
                                           size_t first, size_t *cursor)
{
    const struct tenant *tenant = tenant_from(fabric, policy, *cursor - first);

    if (tenant)
        *cursor = first + tenant->partition.pkey + 1;
    return tenant ? &tenant->partition : NULL;
}

const struct partition *partitions_next(const struct fabric *fabric, const struct policy *policy,
                                        size_t *cursor)
{
    const struct partitions *file = policy_partitions(policy);

    while (*cursor < file->count)
        if (file_partition(fabric, policy, file->list[(*cursor)++].pkey))
            return &file->list[*cursor - 1];
    return next_tenant(fabric, policy, file->count, cursor);
}

bool tenant_broadcast_group(const struct fabric *fabric, uint16_t pkey, struct policy_group *group)
{
    const struct partition *partition = partition_find(fabric, pkey);

    if (!partition || !partition->ipoib || !partition_tenant(fabric, partition))
        return false;
    *group = (struct policy_group){
        .qkey = IPOIB_QKEY,
        .pkey = pkey | PKEY_FULL,
        .mtu = partition->mtu ? partition->mtu : GROUP_DEFAULT_MTU,
        .rate = partition->rate ? partition->rate : GROUP_DEFAULT_RATE,
        .sl = partition_sl(fabric->policy, partition),
        .scope = SCOPE_LINK_LOCAL,
    };
    mgid_broadcast_in(pkey, group->mgid);
    return true;
}

bool partitions_next_group(const struct fabric *fabric, size_t *cursor, struct policy_group *group)
{
    const struct partitions *file = policy_partitions(fabric->policy);
    const struct partition *partition;

    while (*cursor < file->group_count) {
        *group = file->groups[(*cursor)++];
        if (file_partition(fabric, fabric->policy, group->pkey))
            return true;
    }
    while ((partition = next_tenant(fabric, fabric->policy, file->group_count, cursor)))
        if (tenant_broadcast_group(fabric, partition->pkey, group))
            return true;
    return false;
}

bool partitions_name_group(const struct fabric *fabric, const uint8_t *mgid)
{
    const struct policy_group *named = policy_group(fabric->policy, mgid);
    struct policy_group group;

    return (named && file_partition(fabric, fabric->policy, named->pkey)) ||
           (tenant_broadcast_group(fabric, (uint16_t)ib_get(mgid, MGID_PKEY), &group) &&
            memcmp(group.mgid, mgid, GID_SIZE) == 0);
}

static bool next_of_file(const struct fabric *fabric, const struct policy *policy, uint16_t pkey,
                         size_t *cursor, struct listed_member *member)
{
    const struct partitions *file = policy_partitions(policy);

    while (*cursor < file->rule_count && (!pkey || policy_partition(policy, pkey))) {
        const struct partition_rule *rule = &file->rules[(*cursor)++];
        const struct partition *partition = &file->list[rule->partition];

        if (rule->who == WHO_GUID && (!pkey || partition->pkey == pkey) &&
            file_partition(fabric, policy, partition->pkey)) {
            *member = (struct listed_member){partition, rule->guid, rule->membership, rule->index0};
            return true;
        }
    }
    return false;
}

static const struct tenant_member *member_after(const struct tenant *tenant, const uint8_t *key)
{
    const struct tenant_member *member;

    while ((member = sorted_after(&tenant->members, key, TENANT_MEMBER_KEY_SIZE)) &&
           !tenant_member_counts(member))
        key = member->key;
    return member;
}

bool partitions_next_member(const struct fabric *fabric, const struct policy *policy, uint16_t pkey,
                            struct member_cursor *cursor, struct listed_member *member)
{
    const struct tenant *tenant;

    if (next_of_file(fabric, policy, pkey, &cursor->rule, member))
        return true;
    for (size_t from = MAX(pkey, ib_get(cursor->key, TENANT_KEY_PKEY));
         (tenant = tenant_from(fabric, policy, from)) && (!pkey || tenant->partition.pkey == pkey);
         from = tenant->partition.pkey + 1U) {
        const struct tenant_member *next = member_after(tenant, cursor->key);

        if (next) {
            memcpy(cursor->key, next->key, sizeof(cursor->key));
            *member = (struct listed_member){&tenant->partition, next->guid,
                                             next->record->limited ? MEMBER_LIMITED : MEMBER_FULL,
                                             next->record->index0};
            return true;
        }
    }
    return false;
}

static const struct tenant *tenant_in_the_way(const struct fabric *fabric,
                                              const struct partition *partition)
{
    const struct tenant *holder = tenant_find(fabric, partition->pkey);
    const struct sorted *namesakes = tenants_named(fabric, partition->name);

    for (size_t i = 0; !tenant_exists(holder) && i < namesakes->count; i++)
        holder = namesakes->items[i];
    return tenant_exists(holder) ? holder : NULL;
}

/* A clash that a merge has left must not bar every other change of the policy. */
bool tenants_admit_policy(const struct fabric *fabric, const struct policy *policy,
                          struct error *error)
{
    const struct partitions *file = policy_partitions(policy);

    for (size_t i = 0; policy->source.text[PART_PARTITIONS] && i < file->count; i++) {
        const struct partition *partition = &file->list[i];
        const struct partition *before = file_partition(fabric, fabric->policy, partition->pkey);
        const struct tenant *tenant = tenant_in_the_way(fabric, partition);

        if (tenant && !(before && strcasecmp(before->name, partition->name) == 0))
            return fail_with(
                error,
                "the file's partition %s (0x%04x) has the %s of partition %s (0x%04x), "
                "which a command made: choose another, or first run "
                "'smctl partition delete %s'",
                partition->name, partition->pkey,
                tenant->partition.pkey == partition->pkey ? "P_Key" : "name",
                tenant->partition.name, tenant->partition.pkey, tenant->partition.name);
    }
    return true;
}
