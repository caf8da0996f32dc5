#include "smd/io/log/writer.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <utlist.h>

#define QUEUED_BYTES_MAX ((size_t)4 << 20)
#define TEST_INTERVAL_S 1
#define STALLED_AFTER SECOND

struct line {
    struct line *prev, *next;
    struct timespec time;
    enum log_level level;
    size_t size;
    char text[];
};

static struct {
    sem_t work;

    /* The thread's own. */
    struct log_target *target;
    struct error open_fault, write_fault; /* empty while there is none */
    uint64_t drops_told;
    usec_t test_due;
    bool was_opened;

    _Atomic bool must_open;
    _Atomic usec_t busy_since; /* NEVER while the thread waits for work */
    _Atomic uint64_t dropped;
    _Atomic size_t queued_bytes; /* with the line that is being written */

    pthread_mutex_t lock; /* of the rest; never held across I/O */
    struct line *lines;
    struct error fault;
} writer = {.busy_since = NEVER, .lock = PTHREAD_MUTEX_INITIALIZER};

static struct timespec wall_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    return time;
}

void log_writer_add(enum log_level level, const char *text)
{
    size_t size = sizeof(struct line) + strlen(text) + 1;

    if (writer.queued_bytes + size > QUEUED_BYTES_MAX) {
        writer.dropped++;
        return;
    }

    struct line *line = xcalloc(1, size);
    *line = (struct line){.time = wall_clock(), .level = level, .size = size};
    memcpy(line->text, text, size - sizeof(*line));
    writer.queued_bytes += size;
    pthread_mutex_lock(&writer.lock);
    DL_APPEND(writer.lines, line);
    pthread_mutex_unlock(&writer.lock);
    sem_post(&writer.work);
}

static struct line *take_line(void)
{
    pthread_mutex_lock(&writer.lock);
    struct line *line = writer.lines;
    if (line)
        DL_DELETE(writer.lines, line);
    pthread_mutex_unlock(&writer.lock);
    return line;
}

static void open_file(void)
{
    writer.open_fault.text[0] = '\0';
    if (!log_target_open(writer.target, &writer.open_fault))
        return;
    if (writer.was_opened)
        log_info("log file reopened");
    writer.was_opened = true;
}

static void write_line(struct line *line)
{
    if (!log_target_write(writer.target, line->time, line->level, line->text, &writer.write_fault))
        writer.dropped++;
    writer.queued_bytes -= line->size;
    free(line);
}

/* After a loss only a real line proves the target, and the count of the loss is that line. */
static void test_target(void)
{
    uint64_t dropped = writer.dropped;
    char text[64];

    writer.write_fault.text[0] = '\0';
    if (!log_target_test(writer.target, &writer.write_fault) || dropped == writer.drops_told)
        return;
    snprintf(text, sizeof(text), "%" PRIu64 " lines of the log were dropped",
             dropped - writer.drops_told);
    if (log_target_write(writer.target, wall_clock(), LEVEL_WARNING, text, &writer.write_fault))
        writer.drops_told = dropped;
}

static void do_work(usec_t now)
{
    bool due = now >= writer.test_due;
    struct line *line = take_line();

    if (writer.must_open || (due && writer.open_fault.text[0])) {
        writer.must_open = false;
        open_file();
    }
    if (line)
        write_line(line);
    if (due) {
        test_target();
        writer.test_due = now + TEST_INTERVAL_S * SECOND;
    }
    pthread_mutex_lock(&writer.lock);
    writer.fault = writer.open_fault.text[0] ? writer.open_fault : writer.write_fault;
    pthread_mutex_unlock(&writer.lock);
}

static void *run(void *context UNUSED)
{
    for (;;) {
        struct timespec deadline;

        writer.busy_since = clock_now();
        do_work(writer.busy_since);
        writer.busy_since = NEVER;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec += TEST_INTERVAL_S;
        sem_clockwait(&writer.work, CLOCK_MONOTONIC, &deadline);
    }
    return NULL;
}

bool log_writer_start(struct log_target *target, struct error *error)
{
    pthread_t thread;

    writer.target = target;
    writer.must_open = log_target_is_file(target);
    sem_init(&writer.work, false, 0);

    int cause = pthread_create(&thread, NULL, run, NULL);
    if (cause)
        return fail_with(error, "cannot start a thread: %s", strerror(cause));
    pthread_setname_np(thread, "smd log");
    return true;
}

void log_writer_flush(usec_t patience)
{
    for (usec_t deadline = clock_now() + patience; writer.queued_bytes && clock_now() < deadline;)
        usleep(MSEC);
}

void log_writer_reopen(void)
{
    writer.must_open = log_target_is_file(writer.target);
    sem_post(&writer.work);
}

bool log_writer_works(usec_t now, struct error *why)
{
    if (writer.busy_since < now - STALLED_AFTER)
        return fail_with(why, "it takes no lines: its reader or its disk is stalled");
    if (writer.queued_bytes > QUEUED_BYTES_MAX / 4 * 3)
        return fail_with(why, "it takes lines more slowly than they come");
    pthread_mutex_lock(&writer.lock);
    *why = writer.fault;
    pthread_mutex_unlock(&writer.lock);
    return !why->text[0];
}

uint64_t log_writer_dropped(void)
{
    return writer.dropped;
}
