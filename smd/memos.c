/* Writes what the node remembers of itself, in order, without holding up the owner. */
#include <unistd.h>

#include "smd/daemon.h"

struct memo_job {
    struct job job;
    struct daemon *daemon;
    const char *directory;
    enum memo memo;
    struct bytes content;
    bool written;
    struct error error;
};

static void run_write(struct job *job)
{
    struct memo_job *write = (struct memo_job *)job;
    bool is_copy = write->directory != write->daemon->config->state_dir;

    write->written = (is_copy && access(write->directory, W_OK) < 0) ||
                     memo_write(write->directory, write->memo, write->content, &write->error);
}

static void finish_write(struct job *job)
{
    struct memo_job *write = (struct memo_job *)job;

    if (!write->written)
        log_warning("%s", write->error.text);
    write->daemon->memos_unwritten--;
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
    worker_start(daemon->workers[WORKER_ERRANDS], &write->job);
}

void daemon_remember(struct daemon *daemon, enum memo memo, struct bytes content)
{
    start_write(daemon, daemon->config->state_dir, memo, content);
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
