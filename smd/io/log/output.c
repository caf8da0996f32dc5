#include "smd/io/log/output.h"

#include <pthread.h>

#define LINE_SIZE 1024
#define CLOSING_PATIENCE SECOND
#define REPEATS_SHOWN 3
#define FOLD_PERIOD (10 * SECOND)

static _Atomic enum log_level written_level;
static _Thread_local log_sink *tap;
static _Thread_local void *tap_context;

static struct {
    pthread_mutex_t lock;
    char last[LINE_SIZE];
    enum log_level last_level;
    unsigned count; /* of `last` in this period */
    usec_t period_end;
    _Atomic usec_t due;
} repeats = {.lock = PTHREAD_MUTEX_INITIALIZER, .due = NEVER};

static void end_period(void)
{
    char line[64];

    if (repeats.count > REPEATS_SHOWN) {
        snprintf(line, sizeof(line), "the last line came %u more times",
                 repeats.count - REPEATS_SHOWN);
        log_writer_add(repeats.last_level, line);
    }
    repeats.count = 0;
    repeats.due = NEVER;
}

static void sink(void *context UNUSED, enum log_level level, const char *line)
{
    if (tap)
        tap(tap_context, level, line);
    if (level > written_level)
        return;
    pthread_mutex_lock(&repeats.lock);
    usec_t now = clock_now();
    if (now >= repeats.period_end || strcmp(line, repeats.last) != 0) {
        end_period();
        snprintf(repeats.last, sizeof(repeats.last), "%s", line);
        repeats.last_level = level;
        repeats.period_end = now + FOLD_PERIOD;
    }
    if (++repeats.count <= REPEATS_SHOWN)
        log_writer_add(level, line);
    else
        repeats.due = repeats.period_end;
    pthread_mutex_unlock(&repeats.lock);
}

void log_output_set_level(enum log_level level)
{
    written_level = level;
    log_set_level(MAX(level, LEVEL_NOTICE));
}

enum log_level log_output_level(void)
{
    return written_level;
}

void log_output_tap(log_sink *observer, void *context)
{
    tap = observer;
    tap_context = context;
}

usec_t log_output_step(usec_t now)
{
    if (now >= repeats.due) {
        pthread_mutex_lock(&repeats.lock);
        end_period();
        pthread_mutex_unlock(&repeats.lock);
    }
    return repeats.due;
}

bool log_output_open(const struct config *config, struct error *error)
{
    if (!log_writer_start(config, error))
        return false;
    log_set_sink(sink, NULL);
    return true;
}

void log_output_close(void)
{
    log_output_step(NEVER);
    log_writer_flush(CLOSING_PATIENCE);
    log_set_sink(NULL, NULL);
}
