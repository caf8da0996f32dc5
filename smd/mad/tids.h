/* All who send SMPs from one port tell their answers apart by these ranges of transaction IDs. */
#pragma once

#include "smd/mad/request.h"

enum tid_range {
    TIDS_ELECTION,
    TIDS_VERIFY,
    TIDS_DRILL,
};

/* Each range has 2^28 IDs, above the window's. A count may run on for ever. */
static inline uint32_t tid_in(enum tid_range range, uint64_t count)
{
    return UNQUEUED_TIDS | (uint32_t)range << 28 | (uint32_t)(count % (1U << 28));
}

static inline bool tid_is_in(enum tid_range range, uint32_t tid)
{
    return tid_in(range, tid) == tid;
}
