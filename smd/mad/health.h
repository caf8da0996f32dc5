/*
 * Which devices do not answer, since when, and when to ask them again. All who send requests share
 * this one view. One lost request proves little, so they, and not the window, give the verdicts.
 */
#pragma once

#include <uthash.h>

#include "base/base.h"

/* A time for another try, at intervals that double. */
struct backoff {
    usec_t at; /* NEVER if no try is planned */
    usec_t interval, planned_at;
};

/* After two minutes without a try, the interval is `first` again. */
void backoff_plan(struct backoff *backoff, usec_t now, usec_t first, usec_t longest);
/* For a new failure: the next try is after `first` at the latest, and intervals restart there. */
void backoff_restart(struct backoff *backoff, usec_t now, usec_t first);

/* A switch, by its port 0, or one port of an adapter. */
struct device_id {
    uint64_t node_guid, port;
};

enum health_state {
    HEALTH_ANSWERING,
    HEALTH_SUSPECT, /* it left requests unanswered, or had no route: it gets no bulk work */
    HEALTH_SILENT,  /* the sweep has found no route by which it answers */
};

struct device_health {
    struct device_id id;
    enum health_state state;
    usec_t since;       /* it stopped answering, or began again */
    struct backoff ask; /* whoever gave the verdict asks again then */
    unsigned asked;     /* tries that were planned since the verdict */
    uint64_t change;    /* the value of `changes` when its state last changed */
    UT_hash_handle hh;
};

/* Starts as zeros. */
struct health {
    struct device_health *devices; /* only those that have failed; follow `hh.next` */
    uint64_t changes;
};

/* NULL if the device has always answered. */
struct device_health *health_find(const struct health *health, struct device_id id);
enum health_state health_of(const struct health *health, struct device_id id);

/* Does nothing if the device is in that state already, or in a worse one. */
void health_worsen(struct health *health, struct device_id id, enum health_state state, usec_t now);
/* Takes back the verdict `state`. Returns whether that was the device's. */
bool health_recover(struct health *health, struct device_id id, enum health_state state,
                    usec_t now);
void health_ask_later(struct device_health *device, usec_t now);

/* The device has left the fabric. */
void health_forget(struct health *health, struct device_id id);
