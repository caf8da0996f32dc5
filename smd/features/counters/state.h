/* What a node that has a port knows of the counters. */
#pragma once

#include "base/cluster_limits.h"
#include "smd/features/counters/pass.h"

#define ALARMS_NAMED_MAX 64

/* Numbers of linked ports. */
struct tally {
    uint32_t ports, unread, saturated, rising, erring, congested, old_errors;
};

/* The members that could not read most ports, by the GUIDs of their own. */
struct blind {
    uint64_t guids[CLUSTER_NODES_MAX];
    size_t count;
};

struct counters {
    /* On the member that has the duty. */
    struct passes passes;
    uint64_t epoch; /* of the tenure in which the pass began */
    bool on_duty;
    usec_t pass_began, on_duty_since, tick_due;

    /* On every member: the latest report, from whichever of them made it. */
    bool has_report;
    struct tally tally;
    struct blind blind;
    struct sorted reported; /* its verdicts */
    usec_t reported_at;
    usec_t awaited_since; /* when passes became possible, or NEVER */

    /* On the master. */
    bool must_store, must_alarm;
    uint64_t alarmed[ALARMS_NAMED_MAX + 1]; /* subjects */
    size_t alarmed_count;
};

static inline struct counters *counters_of(const struct sm *sm)
{
    return sm->state[FEATURE_COUNTERS];
}
