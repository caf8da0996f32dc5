/* Writes what the node remembers of itself, in order, without holding up the owner. */
#pragma once

#include "base/alarm.h"
#include "smd/config/config.h"
#include "smd/io/worker.h"
#include "store/memo.h"

struct memos {
    const char *state_dir;
    struct worker *worker;
    struct alarms *alarms;
    struct bytes contents[MEMO_COUNT]; /* as they should be on disk; no data if unknown */
    unsigned unwritten;
    usec_t due; /* to be written again */
};

/* Takes the bytes. A failure costs an alarm and a retry. */
void memos_write(struct memos *memos, enum memo memo, struct bytes content);
void memos_write_config(struct memos *memos, const struct config *config,
                        const struct config_request *request);
usec_t memos_step(struct memos *memos, usec_t now);
