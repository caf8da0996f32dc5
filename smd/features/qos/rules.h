/* How the parser of qos-policy.conf leaves it for the queries. */
#pragma once

#include "smd/features/qos/levels.h"

#define PORT_NAME_SIZE 80    /* "DESCRIPTION/P255" */
#define GROUP_TYPE_SELF 0    /* beside enum node_type */
#define QOS_ENTRIES_MAX 4096 /* in each section */

struct port_group {
    char *name;
    unsigned types; /* a bit for each */
    struct range_set guids;
    struct range_set pkeys; /* whose members belong */
    char **port_names;
    size_t port_name_count, port_name_capacity;
};

/* A query matches if it meets every set that is not empty. */
struct qos_rule {
    struct range_set sources, destinations; /* indexes of groups */
    struct range_set service_ids, qos_classes, pkeys;
    bool either_end; /* one of `sources` and `destinations` is enough */
    size_t level;
};

struct qos_levels {
    struct port_group *groups;
    size_t group_count;
    struct qos_level *levels;
    size_t level_count;
    struct qos_rule *rules; /* the first that matches counts */
    size_t rule_count;
    size_t default_level;
    struct qos_index *index;
};

/* After these, the set needs qos_levels_settle(). */
void range_set_add(struct range_set *set, uint64_t first, uint64_t last);
void range_set_add_pkeys(struct range_set *set, uint16_t first, uint16_t last);

/* Sorts every set, and builds the index. */
void qos_levels_settle(struct qos_levels *levels);

struct qos_index *qos_index_new(const struct qos_levels *levels);
void qos_index_free(struct qos_index *index);
