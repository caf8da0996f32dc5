/*
 * Asks the running SA for broadcast groups and a sample of paths, one at a time, and holds smd's
 * answers beside its.
 */
#pragma once

#include "smd/features/migration/path_sample.h"
#include "smd/features/migration/rehearsal.h"

/* Starts as zeros. */
struct comparison {
    struct path_sample sample;
    size_t same, unanswered;
    struct finding differences;
    uint64_t kinds_compared; /* a bit for each of the sample's */
    size_t groups_compared;
    struct finding group_changes;

    /* The rest is its own. */
    struct rehearsal *rehearsal;
    const struct shadow_results *seen;
    const struct port *own; /* as smd would leave it */
    struct mad_sender sender;
    struct mad_address sa;
    size_t next_pkey; /* of this port's, since an SA tells only of those partitions */
    size_t next;
    unsigned tries, silences; /* of this query; and queries in a row */
    uint32_t tid;
    usec_t due;
};

/* The rehearsal's sweep must be over. */
void comparison_start(struct comparison *comparison, struct rehearsal *rehearsal,
                      const struct rehearsal_env *env, const struct shadow_results *seen);
void comparison_receive(struct comparison *comparison, usec_t now, const struct mad_in *mad);

/* Returns NEVER once it has ended. */
usec_t comparison_step(struct comparison *comparison, usec_t now);
