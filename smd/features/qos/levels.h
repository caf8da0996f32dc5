/* qos-policy.conf: which limits apply to the answer to a path query. */
#pragma once

#include "base/guid_table.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/qos/ranges.h"

#define PART_QOS 2
#define QOS_UNSET (-1)
#define PORT_NAME_SIZE 80                   /* "DESCRIPTION/P255" */
#define GROUP_TYPE_SELF 0                   /* beside enum node_type */
#define QOS_ENTRIES_MAX 4096                /* in each section */
#define QOS_RULES_MAX (2 * QOS_ENTRIES_MAX) /* and groups: qos-ulps adds to the others */

struct qos_level {
    /* Each may be QOS_UNSET. */
    int sl;          /* outranks the partition's; a query for another SL gets no path */
    int mtu_limit;   /* a code */
    int rate_limit;  /* a code */
    int packet_life; /* replaces subnet_timeout, except on a loopback path */
    /* Without PKEY_FULL. Unless it is empty, the path must use one of these. */
    struct range_set pkeys;
};

/* A port is in a group if any of its traits is. */
enum qos_trait {
    TRAIT_TYPE,
    TRAIT_GUID,
    TRAIT_NAME, /* as qos_hash_of_name() gives it */
    TRAIT_PKEY,
    TRAIT_TENANT, /* the hash_of_name() of a partition that is not the file's */
    TRAIT_COUNT
};

/* A query matches a rule if it meets every criterion that the rule has. */
enum qos_criterion {
    BY_SOURCE, /* the values of these two are groups */
    BY_DESTINATION,
    BY_SERVICE_ID,
    BY_QOS_CLASS,
    BY_PKEY,
    CRITERION_COUNT
};

/*
 * A set of rules is SUMMARY_WORDS words with a bit for each later word that is not zero, and then
 * a bit for each rule.
 */
#define SUMMARY_WORDS (QOS_RULES_MAX / 64 / 64)
typedef uint64_t rule_set[SUMMARY_WORDS + QOS_RULES_MAX / 64];

/* Groups and rules are only numbers, in the file's order. The first rule that matches counts. */
struct qos_levels {
    struct qos_level *levels;
    size_t level_count, group_count, rule_count, default_level;
    struct range_set groups[TRAIT_COUNT];
    struct range_set rules[CRITERION_COUNT];
    uint16_t rule_levels[QOS_RULES_MAX];
    rule_set either_end; /* for these, the source or the destination is enough */

    /* The rest is not for the parser. */
    rule_set indifferent[CRITERION_COUNT];    /* the rules that lack the criterion */
    struct guid_table memos[CRITERION_COUNT]; /* by value, or by a port's GUID */
    size_t memo_count;
    uint64_t effort; /* ranges and words looked at so far: a cost that needs no clock */
};

/* The `has_` fields say which components the query names. */
struct qos_query {
    struct policy_port source, destination;
    bool has_service_id, has_qos_class, has_pkey;
    uint64_t service_id;
    uint16_t qos_class;
    uint16_t pkey;
};

/* NULL if QoS is off, or has no file. */
const struct qos_levels *policy_qos_levels(const struct policy *policy);

/*
 * NULL if no level applies, as is always so without policy_qos_levels(). The policy remembers what
 * it looks up for this, so only one thread may ask.
 */
const struct qos_level *policy_qos_level(const struct policy *policy,
                                         const struct qos_query *query);

/* For the parser. */
struct qos_level *qos_add_level(struct qos_levels *qos);
uint64_t qos_hash_of_name(const char *port_name);
void qos_levels_settle(struct qos_levels *qos);
void qos_levels_clear(void *parsed);
