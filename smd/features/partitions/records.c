#include "smd/features/partitions/records.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/log.h"
#include "smd/ib/mad.h"
#include "smd/ib/rate.h"

#define STAMP_MAX INT64_MAX /* so that there is always a higher one to write */

uint64_t hash_of_name(const char *name, size_t length)
{
    char folded[256];

    length = MIN(length, sizeof(folded));
    for (size_t i = 0; i < length; i++)
        folded[i] = (char)tolower((unsigned char)name[i]);
    return XXH64(folded, length, 0);
}

static uint64_t hash_of(const char *name)
{
    return hash_of_name(name, strlen(name));
}

/* Indexes. */

static const struct sorted *index_find(const struct guid_table *index, uint64_t value)
{
    static const struct sorted none;
    const struct sorted *list = guid_table_find(index, value);

    return list ? list : &none;
}

static void index_add(struct guid_table *index, uint64_t value, void *item, size_t key_size)
{
    struct sorted *list = guid_table_find(index, value);

    if (!list)
        guid_table_add(index, value, list = xcalloc(1, sizeof(*list)));
    sorted_insert(list, item, key_size);
}

static void index_remove(struct guid_table *index, uint64_t value, void *item, size_t key_size)
{
    struct sorted *list = guid_table_find(index, value);

    sorted_remove(list, item, key_size);
    if (list->count > 0)
        return;
    guid_table_remove(index, value, list);
    free(list->items);
    free(list);
}

const struct tenant *tenant_find(const struct fabric *fabric, uint16_t pkey)
{
    uint8_t key[TENANT_KEY_SIZE] = {0};

    ib_set(key, TENANT_KEY_PKEY, pkey & PKEY_BASE);
    return sorted_find(&tenants_of(fabric)->list, key, sizeof(key));
}

static void make_key(uint8_t *key, uint16_t pkey, uint64_t guid)
{
    ib_set(key, TENANT_KEY_PKEY, pkey & PKEY_BASE);
    ib_set(key, TENANT_KEY_GUID, guid);
}

const struct tenant_member *tenant_member_find(const struct fabric *fabric, uint16_t pkey,
                                               uint64_t guid)
{
    uint8_t key[TENANT_MEMBER_KEY_SIZE] = {0};

    make_key(key, pkey, guid);
    return sorted_find(tenant_members_with_guid(fabric, guid), key, sizeof(key));
}

const struct sorted *tenants_named(const struct fabric *fabric, const char *name)
{
    return index_find(&tenants_of(fabric)->by_name, hash_of(name));
}

const struct sorted *tenant_members_with_guid(const struct fabric *fabric, uint64_t guid)
{
    return index_find(&tenants_of(fabric)->by_guid, guid);
}

const struct sorted *tenant_members_of_host(const struct fabric *fabric, uint64_t name_hash)
{
    return index_find(&tenants_of(fabric)->by_host, name_hash);
}

void tenant_put(struct fabric *fabric, uint16_t pkey, const State__Tenant *record)
{
    uint8_t key[TENANT_MEMBER_KEY_SIZE] = {0};

    make_key(key, pkey, 0);
    fabric_put(fabric, &tenants_table, key, &record->base);
}

void tenant_member_put(struct fabric *fabric, uint16_t pkey, uint64_t guid,
                       const State__TenantMember *record)
{
    uint8_t key[TENANT_MEMBER_KEY_SIZE] = {0};

    make_key(key, pkey, guid);
    fabric_put(fabric, &tenant_members_table, key, &record->base);
}

/* Applying. A tenant is out of the totals from begin_change to end_change. */

static struct tenant *begin_change(struct tenants *tenants, const uint8_t *key)
{
    struct tenant *tenant = sorted_find(&tenants->list, key, TENANT_KEY_SIZE);

    if (!tenant) {
        tenant = xcalloc(1, sizeof(*tenant));
        memcpy(tenant->key, key, TENANT_KEY_SIZE);
        tenant->partition.pkey = (uint16_t)ib_get(key, TENANT_KEY_PKEY);
        sorted_insert(&tenants->list, tenant, TENANT_KEY_SIZE);
    }
    tenants->existing -= tenant_exists(tenant);
    tenants->members -= tenant->member_count;
    tenants->member_records -= tenant->members.count;
    tenants->serial++;
    return tenant;
}

static void end_change(struct tenants *tenants, struct tenant *tenant)
{
    tenants->existing += tenant_exists(tenant);
    tenants->members += tenant->member_count;
    tenants->member_records += tenant->members.count;
    if (tenant->record || tenant->members.count > 0)
        return;
    sorted_remove(&tenants->list, tenant->key, TENANT_KEY_SIZE);
    free(tenant->members.items);
    free(tenant);
}

static bool names_a_tenant(const uint8_t *key)
{
    return ib_get(key, TENANT_KEY_PKEY) > 0 && ib_get(key, TENANT_KEY_PKEY) < PKEY_DEFAULT;
}

static bool tenant_is_valid(const uint8_t *key, const State__Tenant *record)
{
    return names_a_tenant(key) &&
           (!record || (record->name[0] && strlen(record->name) < PARTITION_NAME_SIZE &&
                        record->stamp < STAMP_MAX && record->cleared < STAMP_MAX &&
                        record->mtu <= MTU_4096 && record->rate <= UINT8_MAX && record->sl < 16 &&
                        (!record->rate || rate_mbps((uint8_t)record->rate))));
}

static void describe(struct partition *partition, const State__Tenant *record)
{
    snprintf(partition->name, sizeof(partition->name), "%s", record->name);
    make_printable(partition->name);
    partition->ipoib = record->ipoib;
    partition->mtu = (uint8_t)record->mtu;
    partition->rate = (uint8_t)record->rate;
    partition->sl = (uint8_t)record->sl;
}

static bool apply_tenant(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    if (!tenant_is_valid(key, (const State__Tenant *)value))
        return false;

    struct tenants *tenants = fabric->parts[TABLE_TENANTS];
    struct tenant *tenant = begin_change(tenants, key);
    if (tenant->record)
        index_remove(&tenants->by_name, tenant->name_hash, tenant, TENANT_KEY_SIZE);
    state__tenant__free_unpacked(tenant->record, NULL);
    tenant->record = value ? record_take(value) : NULL;
    if (tenant->record) {
        describe(&tenant->partition, tenant->record);
        tenant->name_hash = hash_of(tenant->record->name);
        index_add(&tenants->by_name, tenant->name_hash, tenant, TENANT_KEY_SIZE);
    }
    tenant->serial = tenants->serial;
    tenant->member_count = 0;
    for (size_t i = 0; i < tenant->members.count; i++)
        tenant->member_count += tenant_member_counts(tenant->members.items[i]);
    end_change(tenants, tenant);
    return true;
}

static bool member_is_valid(const uint8_t *key, const State__TenantMember *record)
{
    return names_a_tenant(key) && ib_get(key, TENANT_KEY_GUID) &&
           (!record || record->stamp < STAMP_MAX);
}

static void drop_member(struct tenants *tenants, struct tenant_member *member)
{
    member->tenant->member_count -= tenant_member_counts(member);
    sorted_remove(&member->tenant->members, member->key, sizeof(member->key));
    index_remove(&tenants->by_guid, member->guid, member, sizeof(member->key));
    if (member->record->host)
        index_remove(&tenants->by_host, hash_of(member->record->host), member, sizeof(member->key));
    state__tenant_member__free_unpacked(member->record, NULL);
    free(member);
}

static void add_member(struct tenants *tenants, struct tenant *tenant, const uint8_t *key,
                       State__TenantMember *record)
{
    struct tenant_member *member = xcalloc(1, sizeof(*member));

    *member = (struct tenant_member){.guid = ib_get(key, TENANT_KEY_GUID),
                                     .tenant = tenant,
                                     .record = record,
                                     .serial = tenants->serial};
    memcpy(member->key, key, sizeof(member->key));
    tenant->member_count += tenant_member_counts(member);
    sorted_insert(&tenant->members, member, sizeof(member->key));
    index_add(&tenants->by_guid, member->guid, member, sizeof(member->key));
    if (record->host)
        index_add(&tenants->by_host, hash_of(record->host), member, sizeof(member->key));
}

static bool apply_member(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    if (!member_is_valid(key, (const State__TenantMember *)value))
        return false;

    struct tenants *tenants = fabric->parts[TABLE_TENANTS];
    struct tenant *tenant = begin_change(tenants, key);
    struct tenant_member *old = sorted_find(&tenant->members, key, TENANT_MEMBER_KEY_SIZE);
    if (old)
        drop_member(tenants, old);
    if (value)
        add_member(tenants, tenant, key, record_take(value));
    end_change(tenants, tenant);
    return true;
}

/* Merging. Of two records the later counts, and of two with one stamp, a removal. */

static bool is_later(uint64_t stamp, bool removes, uint64_t other_stamp)
{
    return stamp > other_stamp || (stamp == other_stamp && removes);
}

/* Whichever record counts, the members that either side has cleared stay so. */
static void merge_tenant(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Tenant *theirs = (const State__Tenant *)value;
    if (!tenant_is_valid(key, theirs))
        return;

    uint16_t pkey = (uint16_t)ib_get(key, TENANT_KEY_PKEY);
    const struct tenant *tenant = tenant_find(fabric, pkey);
    const State__Tenant *ours = tenant && tenant->record ? tenant->record : theirs;
    bool adopt = is_later(theirs->stamp, theirs->deleted, ours->stamp);
    const State__Tenant *loser = adopt ? ours : theirs;
    State__Tenant merged = adopt ? *theirs : *ours;

    merged.cleared = MAX(ours->cleared, theirs->cleared);
    merged.has_cleared = merged.cleared != 0;
    if (!loser->deleted && loser->stamp > merged.cleared &&
        strcasecmp(loser->name, merged.name) != 0)
        log_warning("nodes that were apart both used P_Key 0x%04x: partition %s was made later, so "
                    "%s and its members are gone",
                    pkey, merged.name, loser->name);
    tenant_put(fabric, pkey, &merged);
}

static void merge_member(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__TenantMember *theirs = (const State__TenantMember *)value;
    const struct tenant_member *ours = tenant_member_find(
        fabric, (uint16_t)ib_get(key, TENANT_KEY_PKEY), ib_get(key, TENANT_KEY_GUID));

    if (member_is_valid(key, theirs) &&
        (!ours || is_later(theirs->stamp, theirs->removed, ours->record->stamp)))
        fabric_put(fabric, &tenant_members_table, key, value);
}

static void close_tenants(struct fabric *fabric)
{
    struct tenants *tenants = fabric->parts[TABLE_TENANTS];

    for (size_t i = tenants->list.count; i-- > 0;) {
        struct tenant *tenant = tenants->list.items[i];

        while (tenant->members.count > 0)
            drop_member(tenants, tenant->members.items[tenant->members.count - 1]);
        apply_tenant(fabric, tenant->key, NULL);
    }
    guid_table_clear(&tenants->by_name);
    guid_table_clear(&tenants->by_guid);
    guid_table_clear(&tenants->by_host);
    free(tenants->list.items);
}

const struct table tenants_table = {
    .id = TABLE_TENANTS,
    .name = "tenants",
    .format = 2,
    .message = &state__tenant__descriptor,
    .key_size = TENANT_KEY_SIZE,
    .is_promise = true,
    .part_size = sizeof(struct tenants),
    .close = close_tenants,
    .apply = apply_tenant,
    .merge = merge_tenant,
};

const struct table tenant_members_table = {
    .id = TABLE_TENANT_MEMBERS,
    .name = "tenant_members",
    .format = 2,
    .message = &state__tenant_member__descriptor,
    .key_size = TENANT_MEMBER_KEY_SIZE,
    .is_promise = true,
    .apply = apply_member,
    .merge = merge_member,
};
