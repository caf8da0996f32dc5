#include "smd/features/tenants/inherited.h"

#include "base/log.h"
#include "smd/features/partitions/whole.h"

const struct partition *inherited_partition(const struct fabric *fabric, uint16_t pkey)
{
    return fabric->policy->found && pkey != PKEY_DEFAULT
               ? file_partition(fabric, fabric->policy, pkey)
               : NULL;
}

/* The members come first, since the tenant's own record hides what was found. */
void inherited_take_over(struct fabric *fabric, uint16_t pkey, uint64_t time_ms)
{
    const struct partition *partition = inherited_partition(fabric, pkey);
    State__Tenant tenant = STATE__TENANT__INIT;
    State__TenantMember record = STATE__TENANT_MEMBER__INIT;
    struct member_cursor cursor = {0};
    struct listed_member member;

    tenant.stamp = record.stamp = MAX(time_ms, 1);
    tenant.name = (char *)partition->name;
    tenant.has_ipoib = tenant.ipoib = partition->ipoib;
    record.tenant = hash_of_name(partition->name, strlen(partition->name));
    record.by = (char *)"inheritance";
    while (partitions_next_member(fabric, fabric->policy, pkey, &cursor, &member)) {
        record.has_limited = record.limited = member.membership == MEMBER_LIMITED;
        record.has_index0 = record.index0 = member.index0;
        tenant_member_put(fabric, pkey, member.guid, &record);
    }
    tenant_put(fabric, pkey, &tenant);
    log_notice("partition %s (0x%04x) was inherited, and is now a tenant", partition->name, pkey);
}
