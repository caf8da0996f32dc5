/* Gets this node's log lines of note into the cluster's history, by way of the master. */
#pragma once

#include "smd/control/state.h"
#include "smd/features/history/events.h"

#define PENDING_EVENTS_MAX 64

struct allowance {
    usec_t period_end;
    unsigned used;
};

struct recorder {
    struct event pending[PENDING_EVENTS_MAX];
    size_t count;
    usec_t due, pause;
    struct allowance allowances[LEVEL_NOTICE + 1];
};

/*
 * Only queues the line, so it may be called from anywhere on the owner's thread. `time_ms` is the
 * wall clock, which is only shown.
 */
void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line);

/* For struct control_feature, whose state is a struct recorder. */
void recorder_receive(struct control *control, const Control__Relayed *relayed);
usec_t recorder_step(struct control *control, usec_t now);
