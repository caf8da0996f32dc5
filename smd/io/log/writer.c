#include "smd/io/log/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

enum style {
    STYLE_STAMPED,
    STYLE_JOURNAL, /* which adds the time, and reads the priority from "<N>" */
    STYLE_SYSLOG,  /* in the background, with no file */
};

/* Where lines go: the journal, a stream, syslog or a file. Only log_target_new never blocks. */
struct log_target {
    enum style style;
    int fd;
    char *path;   /* NULL for a stream */
    bool is_open; /* `fd` is that file */
    bool keeps_old_lines;
    char *prefix;
    off_t size_max;
};

static const struct {
    int priority;
    const char *label;
} levels[] = {
    [LEVEL_ERROR] = {LOG_ERR, "error: "},   [LEVEL_WARNING] = {LOG_WARNING, "warning: "},
    [LEVEL_NOTICE] = {LOG_NOTICE, ""},      [LEVEL_INFO] = {LOG_INFO, ""},
    [LEVEL_DEBUG] = {LOG_DEBUG, "debug: "},
};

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

/* systemd names the stream that it connected, which a script may since have redirected. */
static bool is_journal(int fd)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    char identity[48];

    if (!stream || fstat(fd, &file) < 0)
        return false;
    snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, identity) == 0;
}

/*
 * Libraries print their warnings to stderr, on any thread. A pipe is opened anew, since O_NONBLOCK
 * on the inherited descriptor would also reach the other processes that hold it.
 */
static void unblock_stderr(void)
{
    struct stat file;

    if (fstat(STDERR_FILENO, &file) < 0 || !S_ISFIFO(file.st_mode))
        return;

    int fd = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        dup2(fd, STDERR_FILENO);
        close(fd);
    }
}

static struct log_target *log_target_new(const struct config *config)
{
    const char *name = config->log_file ? config->log_file : "stderr";
    struct log_target *target = xcalloc(1, sizeof(*target));

    unblock_stderr();
    target->fd = strcmp(name, "stdout") == 0 ? STDOUT_FILENO : STDERR_FILENO;
    if (target->fd == STDERR_FILENO && strcmp(name, "stderr") != 0)
        target->path = xstrdup(name);
    target->keeps_old_lines = config->accum_log_file;
    target->size_max = (off_t)config->log_max_size << 20;
    target->prefix = config->log_prefix ? xasprintf("%s ", config->log_prefix) : xstrdup("");
    if (config->daemon)
        target->style = STYLE_SYSLOG;
    else if (is_journal(target->fd))
        target->style = STYLE_JOURNAL;
    return target;
}

/* Opens the file anew. Until that works, lines go to the old one, or where they would with none. */
static bool log_target_open(struct log_target *target, struct error *error)
{
    int truncation = target->keeps_old_lines || target->is_open ? 0 : O_TRUNC;
    int fd = open(target->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | truncation, 0640);

    if (fd < 0)
        return fail_with(error, "cannot open the log file %s: %s", target->path, strerror(errno));
    if (target->is_open)
        close(target->fd);
    target->fd = fd;
    target->is_open = true;
    target->style = STYLE_STAMPED;
    return true;
}

static bool cannot_write(const struct log_target *target, int cause, struct error *error)
{
    return fail_with(error, "cannot write to %s: %s", target->is_open ? target->path : "the log",
                     strerror(cause));
}

/* Returns false if the reader has gone. */
static bool wait_for_room(int fd)
{
    struct pollfd polled = {.fd = fd, .events = POLLOUT};

    TEMP_FAILURE_RETRY(poll(&polled, 1, -1));
    return !(polled.revents & (POLLERR | POLLHUP | POLLNVAL));
}

static bool write_text(const struct log_target *target, const char *text, struct error *error)
{
    struct stat file;

    if (target->is_open && target->size_max && fstat(target->fd, &file) == 0 &&
        file.st_size >= target->size_max && ftruncate(target->fd, 0) < 0)
        return cannot_write(target, errno, error);
    for (size_t left = strlen(text); left;) {
        ssize_t done = TEMP_FAILURE_RETRY(write(target->fd, text, left));

        if (done < 0 && (errno != EAGAIN || !wait_for_room(target->fd)))
            return cannot_write(target, errno, error);
        text += MAX(done, 0);
        left -= (size_t)MAX(done, 0);
    }
    return true;
}

static char *stamped(const struct log_target *target, struct timespec time, enum log_level level,
                     const char *line)
{
    struct tm local;
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&time.tv_sec, &local));
    return xasprintf("%s.%03ld %s%s%s\n", stamp, time.tv_nsec / 1000000, target->prefix,
                     levels[level].label, line);
}

static bool log_target_write(struct log_target *target, struct timespec time, enum log_level level,
                             const char *line, struct error *error)
{
    if (target->style == STYLE_SYSLOG) {
        syslog(LOG_DAEMON | levels[level].priority, "%s%s", target->prefix, line);
        return true;
    }

    char *text = target->style == STYLE_JOURNAL
                     ? xasprintf("<%d>%s%s\n", levels[level].priority, target->prefix, line)
                     : stamped(target, time, level, line);
    bool written = write_text(target, text, error);
    free(text);
    return written;
}

/* Every socket that is connected to syslog's has room only while syslog's own queue has. */
static void wait_for_syslog(void)
{
    const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return;
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
        wait_for_room(fd);
    close(fd);
}

/* Blocks or fails as a write would, but writes nothing. */
static bool log_target_test(const struct log_target *target, struct error *error)
{
    struct stat file;

    if (target->style == STYLE_SYSLOG) {
        wait_for_syslog();
        return true;
    }
    if (fstat(target->fd, &file) == 0 && S_ISREG(file.st_mode)) {
        struct statvfs disk;

        /* An empty write waits for a frozen file system like any other. */
        if (write(target->fd, "", 0) < 0 || fstatvfs(target->fd, &disk) < 0)
            return cannot_write(target, errno, error);
        return !disk.f_blocks || disk.f_bfree || cannot_write(target, ENOSPC, error);
    }
    return wait_for_room(target->fd) || cannot_write(target, EPIPE, error);
}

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

static void open_file(void)
{
    writer.open_fault.text[0] = '\0';
    if (!log_target_open(writer.target, &writer.open_fault))
        return;
    if (writer.was_opened)
        log_info("log file reopened");
    writer.was_opened = true;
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

    pthread_mutex_lock(&writer.lock);
    struct line *line = writer.lines;
    if (line)
        DL_DELETE(writer.lines, line);
    pthread_mutex_unlock(&writer.lock);

    if (writer.must_open || (due && writer.open_fault.text[0])) {
        writer.must_open = false;
        open_file();
    }
    if (line) {
        if (!log_target_write(writer.target, line->time, line->level, line->text,
                              &writer.write_fault))
            writer.dropped++;
        writer.queued_bytes -= line->size;
        free(line);
    }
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

bool log_writer_start(const struct config *config, struct error *error)
{
    pthread_t thread;

    writer.target = log_target_new(config);
    writer.must_open = writer.target->path != NULL;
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
    writer.must_open = writer.target->path != NULL;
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
