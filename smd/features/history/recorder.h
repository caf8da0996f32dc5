/* Gets this node's log lines of note into the cluster's history, by way of the master. */
#pragma once

#include "proto/control.pb-c.h"
#include "smd/features/history/events.h"
#include "smd/manager/manager.h"

#define PENDING_EVENTS_MAX 64

struct allowance {
    usec_t period_end;
    unsigned used;
};

/* Starts as zeros, but for the first two. */
struct recorder {
    struct manager *manager;
    uint64_t seed;
    struct event pending[PENDING_EVENTS_MAX];
    size_t count;
    usec_t due, pause;
    struct allowance allowances[LEVEL_NOTICE + 1];
};

/* Only queues the line, so it may be called from anywhere on the owner's thread. */
void recorder_note(struct recorder *recorder, usec_t now, int64_t time_ms, enum log_level level,
                   const char *line);

/* Takes the events that another node relayed. */
void recorder_receive(struct recorder *recorder, const Control__Relayed *relayed);

usec_t recorder_step(struct recorder *recorder, usec_t now);

/* Sends a message to the control of another node. */
void relay_to(struct manager *manager, const char *node, const Control__Relayed *message);
