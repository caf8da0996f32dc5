#include "smd/io/log/target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

enum style {
    STYLE_STAMPED,
    STYLE_JOURNAL, /* which adds the time, and reads the priority from "<N>" */
    STYLE_SYSLOG,  /* in the background, with no file */
};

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

struct log_target *log_target_new(const struct config *config)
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

bool log_target_is_file(const struct log_target *target)
{
    return target->path != NULL;
}

bool log_target_open(struct log_target *target, struct error *error)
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
    for (size_t left = strlen(text); left;) {
        ssize_t done = TEMP_FAILURE_RETRY(write(target->fd, text, left));

        if (done < 0 && (errno != EAGAIN || !wait_for_room(target->fd)))
            return cannot_write(target, errno, error);
        text += MAX(done, 0);
        left -= (size_t)MAX(done, 0);
    }
    return true;
}

static bool limit_size(const struct log_target *target, struct error *error)
{
    struct stat file;

    return !target->is_open || !target->size_max || fstat(target->fd, &file) < 0 ||
           file.st_size < target->size_max || ftruncate(target->fd, 0) == 0 ||
           cannot_write(target, errno, error);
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

bool log_target_write(struct log_target *target, struct timespec time, enum log_level level,
                      const char *line, struct error *error)
{
    if (target->style == STYLE_SYSLOG) {
        syslog(LOG_DAEMON | levels[level].priority, "%s%s", target->prefix, line);
        return true;
    }

    char *text = target->style == STYLE_JOURNAL
                     ? xasprintf("<%d>%s%s\n", levels[level].priority, target->prefix, line)
                     : stamped(target, time, level, line);
    bool written = limit_size(target, error) && write_text(target, text, error);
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

/* An empty write waits for a frozen file system like any other. */
static bool test_file(const struct log_target *target, struct error *error)
{
    struct statvfs disk;

    if (write(target->fd, "", 0) < 0 || fstatvfs(target->fd, &disk) < 0)
        return cannot_write(target, errno, error);
    return !disk.f_blocks || disk.f_bfree || cannot_write(target, ENOSPC, error);
}

bool log_target_test(const struct log_target *target, struct error *error)
{
    struct stat file;

    if (target->style == STYLE_SYSLOG) {
        wait_for_syslog();
        return true;
    }
    if (fstat(target->fd, &file) == 0 && S_ISREG(file.st_mode))
        return test_file(target, error);
    return wait_for_room(target->fd) || cannot_write(target, EPIPE, error);
}
