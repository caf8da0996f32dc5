/* Partitions: who holds which P_Key, and the multicast groups that exist from the start. */
#pragma once

#include "base/sorted.h"
#include "smd/config/policy.h"
#include "smd/features/partitions/records.h"
#include "smd/ib/attributes.h"
#include "smd/ib/pkeys.h"

#define PART_PARTITIONS 1

/* An end port, as far as policy goes. On a switch that is port 0. */
struct policy_port {
    uint64_t guid; /* the port's */
    enum node_type type;
    bool is_member; /* of the cluster: what the files call SELF */
    /* Only QoS port groups look at these two. */
    const char *description; /* NodeDescription; may be NULL */
    uint8_t number;

    bool is_virtual;
    const struct fabric *fabric; /* whose tenants count beside the file; may be NULL */
};

enum membership {
    MEMBER_NONE,
    MEMBER_LIMITED,
    MEMBER_FULL,
    MEMBER_BOTH
};

/* A group that outlives its members. Its PacketLifeTime is `subnet_timeout`. */
struct policy_group {
    uint8_t mgid[16];
    uint32_t qkey;
    uint32_t flow_label;
    uint16_t pkey; /* with PKEY_FULL */
    uint8_t mtu;
    uint8_t rate;
    uint8_t sl;
    uint8_t scope;
    uint8_t tclass;
    uint8_t hop_limit;
};

/* The values between the first two are those of enum node_type. */
enum {
    WHO_ALL = 0,
    WHO_SELF = NODE_ROUTER + 1,
    WHO_VIRTUAL,
    WHO_GUID
};

/* Of the rules that put one port in one partition, the last written counts. */
struct partition_rule {
    uint64_t guid;      /* 0 unless WHO_GUID */
    uint32_t order;     /* in the file */
    uint16_t partition; /* an index */
    uint8_t who;
    uint8_t membership;
    bool index0;
};

struct partitions {
    struct partition *list; /* the default partition, then the others in the file's order */
    size_t count;
    struct policy_group *groups;
    size_t group_count;

    /* For the functions below. */
    struct partition_rule *rules;
    size_t rule_count;
    uint16_t *places;      /* by P_Key: its index in `list` plus 1, or 0 */
    struct sorted by_mgid; /* copies of `groups` */
};

static inline const struct partitions *policy_partitions(const struct policy *policy)
{
    return policy->parsed[PART_PARTITIONS];
}

/* Ignores PKEY_FULL. NULL if there is none. */
const struct partition *policy_partition(const struct policy *policy, uint16_t pkey);

/* The same, but a partition that was only found in the ports gives way to a tenant's record. */
const struct partition *file_partition(const struct fabric *fabric, const struct policy *policy,
                                       uint16_t pkey);

/* NULL if there is none. */
const struct policy_group *policy_group(const struct policy *policy, const uint8_t *mgid);

/* Whether some partition lists this GUID. */
bool policy_lists_guid(const struct policy *policy, uint64_t guid);

/* The GUIDs that partitions list. The caller frees them. */
struct guid_list policy_listed_guids(const struct policy *policy);

/* A GUID that is not in the topology is taken for an adapter's. */
struct policy_port policy_port_of(const struct fabric *fabric, uint64_t guid);

/* The file's rule that puts the port in the partition, or NULL. */
const struct partition_rule *policy_rule_for(const struct policy *policy,
                                             const struct policy_port *port, uint16_t pkey);

/* Whether a tenant's record grants its P_Key under this policy. NULL is allowed. */
bool policy_admits_member(const struct fabric *fabric, const struct policy *policy,
                          const struct tenant_member *member);

/*
 * These two tell what the file and the tenants grant. Of several that ask for index 0, the tenant
 * that asked last gets it.
 */
enum membership policy_membership(const struct policy *policy, const struct policy_port *port,
                                  uint16_t pkey);

void policy_port_pkeys(const struct policy *policy, const struct policy_port *port,
                       struct pkey_set *set);

/* For the parser: sorts the rules, and drops those that a later one repeats. */
void partition_rules_settle(struct partitions *partitions);
