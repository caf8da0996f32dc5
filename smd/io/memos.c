#include "smd/io/memos.h"

#include <unistd.h>

#include "smd/io/start.h"

#define RETRY_INTERVAL (5 * SECOND)

static const struct alarm_kind memo_failed_alarm = {.name = "memo-failed"};

struct memo_job {
    struct job job;
    struct memos *memos;
    const char *directory;
    enum memo memo;
    struct bytes content;
    bool written;
    struct error error;
};

static bool is_copy(const struct memo_job *write)
{
    return write->directory != write->memos->state_dir;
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
    struct memos *memos = write->memos;

    if (is_copy(write)) {
        if (!write->written)
            log_warning("%s", write->error.text);
    } else if (write->written) {
        alarm_clear(memos->alarms, &memo_failed_alarm, write->memo);
    } else {
        alarm_raise(memos->alarms, &memo_failed_alarm, write->memo, "%s", write->error.text);
        memos->due = clock_now() + RETRY_INTERVAL;
    }
    memos->unwritten--;
    bytes_free(write->content);
    free(write);
}

static void start_write(struct memos *memos, const char *directory, enum memo memo,
                        struct bytes content)
{
    struct memo_job write = {{run_write, finish_write}, memos, directory, memo, .content = content};

    memos->unwritten++;
    worker_start(memos->worker, xmemdup(&write, sizeof(write)));
}

static struct bytes copy_of(struct bytes content)
{
    return (struct bytes){xmemdup(content.data, content.size), content.size};
}

void memos_write(struct memos *memos, enum memo memo, struct bytes content)
{
    bytes_free(memos->contents[memo]);
    memos->contents[memo] = copy_of(content);
    start_write(memos, memos->state_dir, memo, content);
}

usec_t memos_step(struct memos *memos, usec_t now)
{
    if (now < memos->due)
        return memos->due;
    for (enum memo memo = 0; memo < MEMO_COUNT; memo++)
        if (memos->contents[memo].data)
            start_write(memos, memos->state_dir, memo, copy_of(memos->contents[memo]));
    return memos->due = NEVER;
}

void memos_write_config(struct memos *memos, const struct config *config,
                        const struct config_request *request)
{
    memos_write(memos, MEMO_CONFIG, start_memo_of(config));

    /* If the usual file is lost, and its state_dir with it, a start looks in the usual one. */
    if (strcmp(config->path, CONFIG_DEFAULT_PATH) == 0 &&
        strcmp(memos->state_dir, CONFIG_DEFAULT_STATE_DIR) != 0 &&
        !config_request_overrides(request, "state_dir"))
        start_write(memos, CONFIG_DEFAULT_STATE_DIR, MEMO_CONFIG, start_memo_of(config));
}
