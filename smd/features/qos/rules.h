/* How the parser of qos-policy.conf leaves it for the queries. */
#pragma once

#include "smd/features/partitions/partitions.h"
#include "smd/features/qos/levels.h"

#define NO_LEVEL SIZE_MAX
#define PORT_NAME_SIZE 80    /* "DESCRIPTION/P255" */
#define GROUP_TYPE_SELF 0    /* beside enum node_type */
#define QOS_ENTRIES_MAX 4096 /* in each section */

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
    uint64_t effort; /* entries of the index looked at so far: a cost that needs no clock */
};

struct port_group *qos_add_group(struct qos_levels *qos);
struct qos_level *qos_add_level(struct qos_levels *qos);
struct qos_rule *qos_add_rule(struct qos_levels *qos);

/* After these, the set needs qos_rules_settle(). */
void range_set_add(struct range_set *set, uint64_t first, uint64_t last);
void range_set_add_pkeys(struct range_set *set, uint16_t first, uint16_t last);

/* Sorts every set. */
void qos_rules_settle(struct qos_levels *levels);
/* All but the index. */
void qos_rules_free(struct qos_levels *levels);
