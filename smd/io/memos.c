/* Writes what the node remembers of itself, in order, without holding up the owner. */
#include <unistd.h>

#include "smd/io/daemon.h"

#define RETRY_INTERVAL (5 * SECOND)

static const struct alarm_kind memo_failed_alarm = {.name = "memo-failed"};

struct memo_job {
    struct job job;
    struct daemon *daemon;
    const char *directory;
    enum memo memo;
    struct bytes content;
    bool written;
    struct error error;
};

static bool is_copy(const struct memo_job *write)
{
    return write->directory != write->daemon->config->state_dir;
}

static void run_write(struct job *job)
{
    struct memo_job *write = (struct memo_job *)job;

    write->written = (is_copy(write) && access(write->directory, W_OK) < 0) ||
                     memo_write(write->directory, write->memo, write->content, &write->error);
}

static void finish_write(struct job *job)
{
    struct memo_job *write = (struct memo_job *)job;
    struct daemon *daemon = write->daemon;

    if (is_copy(write)) {
        if (!write->written)
            log_warning("%s", write->error.text);
    } else if (write->written) {
        alarm_clear(daemon_alarms(daemon), &memo_failed_alarm, write->memo);
    } else {
        alarm_raise(daemon_alarms(daemon), &memo_failed_alarm, write->memo, "%s",
                    write->error.text);
        daemon->memos_due = clock_now() + RETRY_INTERVAL;
    }
    daemon->memos_unwritten--;
    bytes_free(write->content);
    free(write);
}

static void start_write(struct daemon *daemon, const char *directory, enum memo memo,
                        struct bytes content)
{
    struct memo_job *write = xcalloc(1, sizeof(*write));

    *write = (struct memo_job){.job = {run_write, finish_write},
                               .daemon = daemon,
                               .directory = directory,
                               .memo = memo,
                               .content = content};
    daemon->memos_unwritten++;
    worker_start(daemon->workers[WORKER_MEMOS], &write->job);
}

static struct bytes copy_of(struct bytes content)
{
    return (struct bytes){xmemdup(content.data, content.size), content.size};
}

void daemon_remember(struct daemon *daemon, enum memo memo, struct bytes content)
{
    bytes_free(daemon->memos[memo]);
    daemon->memos[memo] = copy_of(content);
    start_write(daemon, daemon->config->state_dir, memo, content);
}

usec_t daemon_step_memos(struct daemon *daemon, usec_t now)
{
    if (now < daemon->memos_due)
        return daemon->memos_due;
    for (enum memo memo = 0; memo < MEMO_COUNT; memo++)
        if (daemon->memos[memo].data)
            start_write(daemon, daemon->config->state_dir, memo, copy_of(daemon->memos[memo]));
    return daemon->memos_due = NEVER;
}

void daemon_remember_config(struct daemon *daemon, const struct config *config)
{
    daemon_remember(daemon, MEMO_CONFIG, start_memo_of(config));

    /* If the usual file is lost, and its state_dir with it, the next start looks in the usual one.
     */
    if (strcmp(config->path, CONFIG_DEFAULT_PATH) == 0 &&
        strcmp(daemon->config->state_dir, CONFIG_DEFAULT_STATE_DIR) != 0 &&
        !config_request_overrides(&daemon->flags->request, "state_dir"))
        start_write(daemon, CONFIG_DEFAULT_STATE_DIR, MEMO_CONFIG, start_memo_of(config));
}
