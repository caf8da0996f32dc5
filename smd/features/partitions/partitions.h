/* Partitions: who holds which P_Key, and the multicast groups that exist from the start. */
#pragma once

#include "smd/config/policy.h"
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
};

enum membership {
    MEMBER_NONE,
    MEMBER_LIMITED,
    MEMBER_FULL,
    MEMBER_BOTH
};

struct partition {
    char name[64];
    uint16_t pkey; /* without PKEY_FULL */
    uint8_t sl;    /* for its paths; 0 unless `qos` is on */
    bool ipoib;
    bool pkey_is_chosen; /* by smd, as the file gives none. Never in a stored policy */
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

struct partitions {
    struct partition *list; /* the default partition, then the others in the file's order */
    size_t count;
    struct policy_group *groups;
    size_t group_count;

    /* For the functions below. */
    struct partition_rule *rules;
    size_t rule_count;
    uint16_t *places;  /* by P_Key: its index in `list` plus 1, or 0 */
    uint16_t *by_mgid; /* the indexes of `groups`, in order of MGID */
};

static inline const struct partitions *policy_partitions(const struct policy *policy)
{
    return policy->parsed[PART_PARTITIONS];
}

/* Ignores PKEY_FULL. NULL if there is none. */
const struct partition *policy_partition(const struct policy *policy, uint16_t pkey);

/* NULL if there is none. */
const struct policy_group *policy_group(const struct policy *policy, const uint8_t *mgid);

/* Whether some partition lists this GUID. */
bool policy_lists_guid(const struct policy *policy, uint64_t guid);

/* The GUIDs that partitions list. The caller frees them. */
struct guid_list policy_listed_guids(const struct policy *policy);

enum membership policy_membership(const struct policy *policy, const struct policy_port *port,
                                  uint16_t pkey);

void policy_port_pkeys(const struct policy *policy, const struct policy_port *port,
                       struct pkey_set *set);

/* For the parser. */

/* Sorts the rules, and drops those that a later one repeats. */
void partition_rules_settle(struct partitions *partitions);

/* The place in `by_mgid` that the MGID has, or would get. */
size_t partitions_seek_group(const struct partitions *partitions, const uint8_t *mgid);
