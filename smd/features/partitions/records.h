/*
 * Tenants: the partitions that commands make, with a record for each and for each member. What they
 * grant, beside the file, is told by partitions.h. A pointer is valid until its record changes.
 */
#pragma once

#include "base/guid_table.h"
#include "base/sorted.h"
#include "proto/tenants.pb-c.h"
#include "smd/core/fabric.h"
#include "smd/features/partitions/partition.h"

#define TENANT_KEY_SIZE 2
#define TENANT_MEMBER_KEY_SIZE 10
enum {
    TENANT_KEY_PKEY = IB_FIELD(0, 16),
    TENANT_KEY_GUID = IB_FIELD(16, 64),
};

/* A P_Key that has any record. */
struct tenant {
    uint8_t key[TENANT_KEY_SIZE];
    struct partition partition;
    State__Tenant *record; /* NULL while only its members' have come */
    uint64_t name_hash;
    struct sorted members; /* struct tenant_member, whether they count or not */
    size_t member_count;   /* those that do */
    uint64_t serial;
};

struct tenant_member {
    uint8_t key[TENANT_MEMBER_KEY_SIZE];
    uint64_t guid;
    struct tenant *tenant;
    State__TenantMember *record;
    uint64_t serial;
};

struct tenants {
    struct sorted list; /* struct tenant */
    size_t existing, member_records, members;
    uint64_t serial; /* of the record that this node applied last */

    /* For the functions below. Each item is a struct sorted. */
    struct guid_table by_name, by_guid, by_host;
};

#define TABLE_TENANTS 64
#define TABLE_TENANT_MEMBERS 65
extern const struct table tenants_table, tenant_members_table;

static inline const struct tenants *tenants_of(const struct fabric *fabric)
{
    return fabric->parts[TABLE_TENANTS];
}

static inline bool tenant_exists(const struct tenant *tenant)
{
    return tenant && tenant->record && (!tenant->record->deleted || tenant->member_count > 0);
}

static inline bool tenant_member_counts(const struct tenant_member *member)
{
    return member && !member->record->removed && member->tenant->record &&
           member->record->stamp > member->tenant->record->cleared &&
           member->record->tenant == member->tenant->name_hash;
}

/* Of a partition's or a host's name, in any letter case. */
uint64_t hash_of_name(const char *name, size_t length);

/* These find records whether they count or not. The first two ignore PKEY_FULL, and may be NULL. */
const struct tenant *tenant_find(const struct fabric *fabric, uint16_t pkey);
const struct tenant_member *tenant_member_find(const struct fabric *fabric, uint16_t pkey,
                                               uint64_t guid);
/* Each list is in order of key, and may be empty. */
const struct sorted *tenants_named(const struct fabric *fabric, const char *name);
const struct sorted *tenant_members_with_guid(const struct fabric *fabric, uint64_t guid);
const struct sorted *tenant_members_of_host(const struct fabric *fabric, uint64_t name_hash);

/* On the master. */
void tenant_put(struct fabric *fabric, uint16_t pkey, const State__Tenant *record);
void tenant_member_put(struct fabric *fabric, uint16_t pkey, uint64_t guid,
                       const State__TenantMember *record);
