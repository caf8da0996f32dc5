/* A bounded queue of log lines, and the thread that writes them. No caller waits for the target. */
#pragma once

#include "smd/io/log/target.h"

/* Takes the target, even if it fails. */
struct log_writer *log_writer_new(struct log_target *target, struct error *error);

/* Drops what is queued. False if the writer is stalled, and so lives on until the exit. */
bool log_writer_close(struct log_writer *writer);

/* On any thread. If the queue is full, the line is dropped and counted. */
void log_writer_add(struct log_writer *writer, enum log_level level, const char *text);

/* After the file was rotated. */
void log_writer_reopen(struct log_writer *writer);

/* Waits for the queue to be written, but no longer than `patience`. Returns whether it is. */
bool log_writer_flush(struct log_writer *writer, usec_t patience);

/* Whether the target takes lines. The writer tests it every second, even with none to write. */
bool log_writer_works(struct log_writer *writer, usec_t now, struct error *why);

uint64_t log_writer_dropped(struct log_writer *writer);
