/* The daemon's log: filters lines by level, folds repeats, and queues the rest for the writer. */
#pragma once

#include "smd/io/log/writer.h"

/* Becomes the log's sink. Call both while no other thread logs. */
struct log_output *log_output_open(const struct config *config, struct error *error);
void log_output_close(struct log_output *output);

/* What is written. Notices reach the tap whatever the level. */
void log_output_set_level(struct log_output *output, enum log_level level);
enum log_level log_output_level(const struct log_output *output);

/* The tap sees the lines that the calling thread logs, from now on. It must not log. */
void log_output_tap(struct log_output *output, log_sink *tap, void *context);

struct log_writer *log_output_writer(const struct log_output *output);

/* Says how often the last line was repeated, when that is due. Returns when it next may be. */
usec_t log_output_step(struct log_output *output, usec_t now);
