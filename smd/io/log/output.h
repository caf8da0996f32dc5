/* The daemon's log: filters lines by level, folds repeats, and queues the rest for the writer. */
#pragma once

#include "smd/io/log/writer.h"

/* Becomes the log's sink. Call both while no other thread logs. */
bool log_output_open(const struct config *config, struct error *error);
void log_output_close(void);

/* What is written. Notices reach the observer whatever the level. */
void log_output_set_level(enum log_level level);
enum log_level log_output_level(void);

/* The observer sees the lines that the calling thread logs, from now on. It must not log. */
void log_output_tap(log_sink *observer, void *context);

/* Says how often the last line was repeated, when that is due. Returns when it next may be. */
usec_t log_output_step(usec_t now);
