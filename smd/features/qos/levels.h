/* qos-policy.conf: which limits apply to the answer to a path query. */
#pragma once

#include "smd/features/partitions/partitions.h"

/* Inclusive ranges: sorted, and apart from one another. */
struct range_set {
    struct range {
        uint64_t first, last;
    } * ranges;
    size_t count;
};

bool range_set_has(const struct range_set *set, uint64_t value);

#define QOS_UNSET (-1)

struct qos_level {
    char *name;
    /* Each may be QOS_UNSET. */
    int sl;          /* outranks the partition's; a query for another SL gets no path */
    int mtu_limit;   /* a code */
    int rate_limit;  /* a code */
    int packet_life; /* replaces subnet_timeout, except on a loopback path */
    /* Without PKEY_FULL. Unless it is empty, the path must use one of these. */
    struct range_set pkeys;
};

/* The `has_` fields say which components the query names. */
struct qos_query {
    struct policy_port source, destination;
    bool has_service_id, has_qos_class, has_pkey;
    uint64_t service_id;
    uint16_t qos_class;
    uint16_t pkey;
};

/*
 * NULL if no level applies, as is always so when `policy->qos_levels` is NULL. The policy remembers
 * what it looks up for this, so only one thread may ask.
 */
const struct qos_level *policy_qos_level(const struct policy *policy,
                                         const struct qos_query *query);

/* How many entries of its indexes the policy has looked at so far, to find levels. */
uint64_t policy_qos_effort(const struct policy *policy);
