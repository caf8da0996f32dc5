/* One line for each event. Only printable ASCII reaches the sink. */
#pragma once

#include "base/base.h"

enum log_level {
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_NOTICE, /* an operator would want it in the history */
    LEVEL_INFO,
    LEVEL_DEBUG,
};

typedef void log_sink(void *context, enum log_level level, const char *line);

/* The default sink writes to stderr. Change it only while there is one thread. */
void log_set_sink(log_sink *sink, void *context);
void log_set_level(enum log_level level);

/* While muted, this thread logs nothing. */
void log_mute(bool muted);

PRINTF_LIKE(2, 3) void log_at(enum log_level level, const char *format, ...);

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LEVEL_WARNING, __VA_ARGS__)
#define log_notice(...) log_at(LEVEL_NOTICE, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)

/* The allowance of one kind of line that a host or a peer can trigger. Starts as zeros. */
struct log_limit {
    usec_t period_end;
    unsigned written;
    unsigned held_back;
};

/* Writes at most ten lines in ten seconds. The next line written says how many were held back. */
PRINTF_LIKE(4, 5)
void log_limited(struct log_limit *limit, usec_t now, enum log_level level, const char *format,
                 ...);
