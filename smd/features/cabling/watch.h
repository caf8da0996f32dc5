/*
 * After each change of the fabric, a walk over its switches. The master learns from it, and raises
 * the alarms. A standby only notes the faults, so that it can raise them as soon as it leads.
 */
#pragma once

#include "smd/control/metrics.h"
#include "smd/core/sm.h"
#include "smd/features/cabling/wirings.h"

struct fault_tally {
    size_t counts[FAULT_KINDS];
    struct cabling_fault *named; /* the first of each kind */
    size_t named_count, capacity;
    uint64_t known_version; /* that was judged */
};

struct cabling_watch {
    enum {
        WATCH_IDLE,
        WATCH_STORING,
        WATCH_REPLACING,
        WATCH_LEARNING,
        WATCH_JUDGING,
    } stage;
    size_t index; /* in the stage's list, whose change only calls for another walk */

    /* Counts of changes: to records; to anything, as last seen; and as a stage began. */
    uint64_t records, seen, at_start, at_judging;
    usec_t changed_at, outdated_since; /* the second is NEVER while `shown` is up to date */
    uint64_t sweeps;                   /* that had ended when it became outdated */
    usec_t rests_until;

    struct fault_tally found, shown;
};

void cabling_watch_open(struct sm *sm);
void cabling_watch_close(struct sm *sm);
void cabling_watch_lead(struct sm *sm);
void cabling_watch_step_down(struct sm *sm);
usec_t cabling_watch_step(struct sm *sm, usec_t now);
void cabling_watch_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased);

/* Whether the alarms take account of the memory as it was at that known_version. */
bool cabling_watch_has_judged(const struct sm *sm, uint64_t version);

void cabling_metrics(struct metrics *page);
