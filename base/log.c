#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#define LINE_SIZE 1024
#define LIMIT_LINES 10
#define LIMIT_PERIOD (10 * SECOND)

static void write_to_stderr(void *context UNUSED, enum log_level level UNUSED, const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static log_sink *current_sink = write_to_stderr;
static void *current_context;
static _Atomic enum log_level current_level = LEVEL_INFO;
static _Thread_local bool thread_muted;

void log_set_sink(log_sink *sink, void *context)
{
    current_sink = sink ? sink : write_to_stderr;
    current_context = context;
}

void log_set_level(enum log_level level)
{
    current_level = level;
}

void log_mute(bool muted)
{
    thread_muted = muted;
}

PRINTF_LIKE(3, 0)
static void emit(enum log_level level, unsigned held_back, const char *format, va_list args)
{
    char line[LINE_SIZE];

    if (level > current_level || thread_muted)
        return;
    vsnprintf(line, sizeof(line), format, args);
    size_t length = strlen(line);
    if (held_back)
        snprintf(line + length, sizeof(line) - length, " (%u like it not shown)", held_back);
    current_sink(current_context, level, make_printable(line));
}

void log_at(enum log_level level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit(level, 0, format, args);
    va_end(args);
}

void log_limited(struct log_limit *limit, usec_t now, enum log_level level, const char *format, ...)
{
    va_list args;

    if (now >= limit->period_end) {
        limit->period_end = now + LIMIT_PERIOD;
        limit->written = 0;
    }
    if (limit->written == LIMIT_LINES) {
        limit->held_back++;
        return;
    }
    limit->written++;
    va_start(args, format);
    emit(level, limit->held_back, format, args);
    va_end(args);
    limit->held_back = 0;
}
