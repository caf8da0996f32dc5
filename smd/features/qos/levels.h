/* qos-policy.conf: which limits apply to the answer to a path query. */
#pragma once

#include "smd/features/qos/rules.h"

#define PART_QOS 2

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

/* For the parser, once the rules are settled. */
struct qos_index *qos_index_new(struct qos_levels *levels);
void qos_index_free(struct qos_index *index);
