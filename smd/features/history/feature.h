/* The cluster's history: the latest log lines of note, from every node. */
#pragma once

#include "smd/control/state.h"

#define EVENTS_MAX 1024

/* The number of the newest, or 0. */
uint64_t events_last(const struct fabric *fabric);

/*
 * On the master: stores a notice at once, in the commit of whatever else this turn writes. However
 * many these are, they leave half of the history to the other events.
 */
void history_write(struct control *control, int64_t time_ms, const char *line);

/* Only queues the line, so call it anywhere on the owner's thread. `time_ms` is only shown. */
void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line);
