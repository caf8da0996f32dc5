/*
 * The file's partitions and the tenants as one set. No command and no file may take the other's
 * P_Key, but a merge can bring that about. Then the file counts, unless it is only what was found
 * in the ports.
 */
#pragma once

#include "smd/features/partitions/partitions.h"

/* Ignores PKEY_FULL. NULL if there is none. */
const struct partition *partition_find(const struct fabric *fabric, uint16_t pkey);

/* The tenant, if that is what the partition is; or NULL. */
const struct tenant *partition_tenant(const struct fabric *fabric,
                                      const struct partition *partition);

/* For its groups and paths: 0 unless `qos` is on. */
uint8_t partition_sl(const struct policy *policy, const struct partition *partition);

/* Each of these walks starts with a cursor of zeros, which stays good while the tenants change. */

/* The file's partitions, and then the tenants. `policy` must stay the same. NULL after the last. */
const struct partition *partitions_next(const struct fabric *fabric, const struct policy *policy,
                                        size_t *cursor);

/* The groups that outlive their members. False after the last. */
bool partitions_next_group(const struct fabric *fabric, size_t *cursor, struct policy_group *group);

/* A GUID that the file lists in a partition, or that is a tenant's member. */
struct listed_member {
    const struct partition *partition;
    uint64_t guid;
    enum membership membership;
    bool index0;
};

struct member_cursor {
    size_t rule;
    uint8_t key[TENANT_MEMBER_KEY_SIZE];
};

/* Those of one partition, or with 0 of all. False after the last. */
bool partitions_next_member(const struct fabric *fabric, const struct policy *policy, uint16_t pkey,
                            struct member_cursor *cursor, struct listed_member *member);

bool partitions_name_group(const struct fabric *fabric, const uint8_t *mgid);

/* False if the P_Key is no tenant's that has a broadcast group. */
bool tenant_broadcast_group(const struct fabric *fabric, uint16_t pkey, struct policy_group *group);

/* Refuses a policy whose file would take a tenant's P_Key or name. */
bool tenants_admit_policy(const struct fabric *fabric, const struct policy *policy,
                          struct error *error);
