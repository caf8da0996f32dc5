/* The feature's state, which its files share. */
#pragma once

#include "base/guid_table.h"
#include "base/log.h"
#include "base/sorted.h"
#include "smd/core/sm.h"

#define REFUSALS_KEPT 256

/* In the order in which they are done, for each policy and by each new master. */
enum upkeep_stage {
    UPKEEP_RELEASING, /* groups that the policy no longer names go first, and free their MLIDs */
    UPKEEP_NAMING,    /* those that it names are made, or brought up to date */
    UPKEEP_IP_GROUPS, /* these follow their broadcast groups */
    UPKEEP_MEMBERSHIPS,
    UPKEEP_DONE,
};

struct upkeep {
    const struct policy *policy; /* that it follows; NULL if it must start again */
    enum upkeep_stage stage;
    struct sorted_pass groups, members;
    size_t named;        /* see partitions_next_group() */
    size_t without_mlid; /* of those, so far */
};

struct renewals {
    struct guid_table ports; /* that were told to reregister */
    struct renewal *queue;   /* the same, in the order of review */
    size_t unreviewed;       /* at its front */
    usec_t review_at;
    struct log_limit log;
};

struct multicast_state {
    /* These two last for a tenure. */
    struct upkeep upkeep;
    struct renewals renewals;

    /* How many MLIDs every switch has room for, as of a topology version. */
    unsigned mlid_count;
    uint64_t mlid_count_version;

    struct refused_join {
        uint64_t port_guid;
        char *why;
    } refusals[REFUSALS_KEPT]; /* a ring */
    size_t next_refusal;
    struct log_limit refusal_log;
};

static inline struct multicast_state *multicast_state(const struct sm *sm)
{
    return sm->state[FEATURE_MULTICAST];
}
