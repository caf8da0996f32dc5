/* A bounded queue of log lines, and the thread that writes them. No caller waits for the target. */
#pragma once

#include "smd/config/config.h"

/* Once. The thread lasts as long as the process, since a stalled one could not be ended. */
bool log_writer_start(const struct config *config, struct error *error);

/* On any thread. If the queue is full, the line is dropped and counted. */
void log_writer_add(enum log_level level, const char *text);

/* After the file was rotated. */
void log_writer_reopen(void);

/* Waits for the queue to be written, but no longer than `patience`. */
void log_writer_flush(usec_t patience);

/* Whether the target takes lines. The writer tests it every second, even with none to write. */
bool log_writer_works(usec_t now, struct error *why);

uint64_t log_writer_dropped(void);
