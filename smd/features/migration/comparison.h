/*
 * Asks the running SA for broadcast groups and a sample of paths, one at a time, and holds smd's
 * answers beside its.
 */
#pragma once

#include "smd/features/migration/path_sample.h"
#include "smd/features/migration/shadow.h"

/* Starts as zeros. */
struct comparison {
    struct path_sample sample;
    size_t same, unanswered;
    struct finding differences;
    uint64_t kinds_compared; /* a bit for each of the sample's */
    size_t groups_compared;
    struct finding group_changes;

    /* The rest is its own. */
    struct sm *sm; /* the rehearsal's */
    const struct shadow *seen;
    const struct port *own; /* as smd would leave it */
    struct mad_address sa;
    size_t next_pkey; /* of this port's, since an SA tells only of those partitions */
    size_t next;
    bool asking;
    unsigned silences; /* queries in a row */
    _Alignas(8) uint8_t request[MAD_SIZE], own_answer[MAD_SIZE];
};

/* The rehearsal's sweep must be over. */
void comparison_start(struct comparison *comparison, struct sm *sm, const struct shadow *seen);

/* Takes what the rehearsal's own SA replies. */
void comparison_take_own_answer(struct comparison *comparison, const uint8_t *mad, size_t size);

/* Returns whether it has ended. */
bool comparison_step(struct comparison *comparison, usec_t now);
