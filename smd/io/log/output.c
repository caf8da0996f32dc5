#include "smd/io/log/output.h"

#include <pthread.h>

#define LINE_SIZE 1024
#define CLOSING_PATIENCE SECOND
#define REPEATS_SHOWN 3
#define FOLD_PERIOD (10 * SECOND)

struct log_output {
    struct log_writer *writer;
    _Atomic enum log_level level;

    pthread_t tapped_thread;
    log_sink *tap;
    void *tap_context;

    pthread_mutex_t lock;
    char last[LINE_SIZE];
    enum log_level last_level;
    unsigned count; /* of `last` in this period */
    usec_t period_end;
    _Atomic usec_t due;
};

static void end_period(struct log_output *output)
{
    char line[64];

    if (output->count > REPEATS_SHOWN) {
        snprintf(line, sizeof(line), "the last line came %u more times",
                 output->count - REPEATS_SHOWN);
        log_writer_add(output->writer, output->last_level, line);
    }
    output->count = 0;
    output->due = NEVER;
}

static void write_folded(struct log_output *output, usec_t now, enum log_level level,
                         const char *line)
{
    if (now >= output->period_end || strcmp(line, output->last) != 0) {
        end_period(output);
        snprintf(output->last, sizeof(output->last), "%s", line);
        output->last_level = level;
        output->period_end = now + FOLD_PERIOD;
    }
    if (++output->count <= REPEATS_SHOWN)
        log_writer_add(output->writer, level, line);
    else
        output->due = output->period_end;
}

static void sink(void *context, enum log_level level, const char *line)
{
    struct log_output *output = context;
    usec_t now = clock_now();

    pthread_mutex_lock(&output->lock);
    if (output->tap && pthread_equal(output->tapped_thread, pthread_self()))
        output->tap(output->tap_context, level, line);
    if (level <= output->level)
        write_folded(output, now, level, line);
    pthread_mutex_unlock(&output->lock);
}

void log_output_set_level(struct log_output *output, enum log_level level)
{
    output->level = level;
    log_set_level(MAX(level, LEVEL_NOTICE));
}

enum log_level log_output_level(const struct log_output *output)
{
    return output->level;
}

void log_output_tap(struct log_output *output, log_sink *tap, void *context)
{
    pthread_mutex_lock(&output->lock);
    output->tapped_thread = pthread_self();
    output->tap = tap;
    output->tap_context = context;
    pthread_mutex_unlock(&output->lock);
}

usec_t log_output_step(struct log_output *output, usec_t now)
{
    if (now >= output->due) {
        pthread_mutex_lock(&output->lock);
        end_period(output);
        pthread_mutex_unlock(&output->lock);
    }
    return output->due;
}

struct log_output *log_output_open(const struct config *config, struct error *error)
{
    struct log_writer *writer = log_writer_new(log_target_new(config), error);

    if (!writer)
        return NULL;

    struct log_output *output = xcalloc(1, sizeof(*output));
    output->writer = writer;
    output->due = NEVER;
    pthread_mutex_init(&output->lock, NULL);
    log_set_sink(sink, output);
    return output;
}

struct log_writer *log_output_writer(const struct log_output *output)
{
    return output->writer;
}

void log_output_close(struct log_output *output)
{
    if (!output)
        return;
    pthread_mutex_lock(&output->lock);
    end_period(output);
    pthread_mutex_unlock(&output->lock);
    log_writer_flush(output->writer, CLOSING_PATIENCE);
    log_set_sink(NULL, NULL);
    if (log_writer_close(output->writer))
        free(output);
}
