/* What follows from one port's samples: how its counters rise, and what that says of its link. */
#pragma once

#include "smd/features/counters/collector.h"
#include "smd/features/counters/verdicts.h"

/* A rise is shown, and a verdict lasts, until this many samples have gone by without one. */
#define MEMORY 10

/* Worst first. */
enum condition {
    CONDITION_ERRING, /* it keeps counting errors */
    CONDITION_ERRORS, /* it has counted some lately */
    CONDITION_CONGESTED,
    CONDITION_UNREAD,
    CONDITION_SATURATED,
    CONDITION_HOST_LEFT,  /* its link to a host went down, as in a reboot */
    CONDITION_OLD_ERRORS, /* it holds many, of unknown age */
    CONDITION_WAITING,
    CONDITION_DROPS,
    CONDITION_OK,
};

/* What is exported for every port. */
enum sum {
    SUM_ERRORS,
    SUM_WAITS,
    SUM_DISCARDS,
    SUM_TRANSMIT_BYTES,
    SUM_RECEIVE_BYTES,
    SUM_COUNT,
};

struct rise {
    uint64_t of[TROUBLES_END];
    usec_t length;
    unsigned samples;
};

/* Starts as zeros. */
struct trend {
    struct counts last;
    usec_t read_at;
    const char *unread;     /* why the latest attempt failed, or NULL */
    uint64_t link;          /* tells that the cable leads somewhere else now; 0 before any sample */
    double sums[SUM_COUNT]; /* these go on rising when the port's own counters are cleared */

    /* A bit for each of the latest samples, of which bit 0 is the newest. */
    uint16_t erred, fell, waited; /* beyond the thresholds */
    uint16_t trickled;            /* beyond a lower one */
    uint16_t rose, errors_rose;   /* at all */
    uint16_t host_left;
    bool was_down; /* since the last sample */
    bool erring;
    uint8_t cause;      /* the counter that last made it err */
    struct rise *rises; /* two, the newer first; NULL unless it `rose` */
};

/* Before the first sample: carries on from what another member found. `verdict` may be NULL. */
void trend_resume(struct trend *trend, const struct verdict *verdict);

/* The port has a link. */
void trend_add(struct trend *trend, const struct port *port, const struct sample *sample);

/* In place of a sample, while the port has no link. */
void trend_pass_over(struct trend *trend);

void trend_clear(struct trend *trend);

/* Over the last MEMORY samples at least, and twice as many at most. */
struct rise trend_rise(const struct trend *trend);

/* Of the counters from `first` up to `end`. */
double rise_per_second(const struct rise *rise, enum counter first, enum counter end);

enum condition trend_condition(const struct trend *trend);

/* Whether the port's own counters hold more errors than bringing a link up explains. */
bool trend_holds_errors(const struct trend *trend);

/* The saturated counters that verdicts rest on, and that so leave trouble unseen. */
static inline counter_set trend_saturated(const struct trend *trend)
{
    return trend->last.saturated &
           (COUNTERS_BELOW(ERRORS_END) | COUNTER_BIT(COUNTER_TRANSMIT_WAITS));
}
