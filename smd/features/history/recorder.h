/* Events that start as a line of text, on any node. */
#pragma once

#include "proto/operations.pb-c.h"
#include "smd/control/state.h"

/* Only queues the line, so call it anywhere on the owner's thread. `time_ms` is only shown. */
void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line);

/* On the master: stores a change of a tenant at once, in the commit of the change itself. */
void history_write(struct control *control, int64_t time_ms, const char *line);

/* An event of this node's, which borrows the text. */
State__Event event_new(struct control *control, int64_t time_ms, enum log_level level, char *text);

/* Older releases store no kind, so that of a line of the log follows from its text. */
const char *event_kind(const State__Event *event);

/* Queues a copy, whatever the allowances say. */
void recorder_queue(struct control *control, usec_t now, const State__Event *event);

usec_t recorder_step(struct control *control, usec_t now);
void recorder_receive(struct control *control, const Control__Relayed *relayed);
void recorder_close(struct control *control);
