/* How logic changes replicated state, and learns when a change may be revealed. */
#pragma once

#include "base/base.h"

#define RECORD_KEY_MAX 255
#define RECORD_VALUE_MAX ((size_t)8 << 20)
/* Above this, one copy into new memory can use up a slice. */
#define RECORD_VALUE_LARGE ((size_t)1 << 20)

struct journal {
    void *context;
    /*
     * Only on the master. Applies the record before it returns; a value without data erases it.
     * Writing what is already there does nothing. Writes between two marks reach other nodes
     * together, unless they exceed a megabyte.
     */
    void (*write)(void *context, struct bytes key, struct bytes value);
    /* Names everything applied so far, on a master or a standby. Marks do not outlive a tenure. */
    uint64_t (*mark)(void *context);
    /* Whether all up to the mark is on disk at the master and at every in-sync standby. */
    bool (*committed)(void *context, uint64_t mark);
    /*
     * On the master: whether every in-sync standby has applied it, on disk or not. That is enough
     * for what only tells a successor what to check, since any other successor checks everything.
     */
    bool (*replicated)(void *context, uint64_t mark);
    /* Optional. As `write`, but it takes the value, and so need not copy a large one. */
    void (*give)(void *context, struct bytes key, struct bytes value);
};

static inline uint64_t journal_mark(const struct journal *journal)
{
    return journal->mark(journal->context);
}

static inline bool journal_committed(const struct journal *journal, uint64_t mark)
{
    return journal->committed(journal->context, mark);
}

static inline bool journal_replicated(const struct journal *journal, uint64_t mark)
{
    return journal->replicated(journal->context, mark);
}
