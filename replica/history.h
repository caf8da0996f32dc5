/* Which tenure wrote which deltas. Two histories show where two nodes parted. */
#pragma once

#include "base/base.h"
#include "base/cluster_limits.h"
#include "proto/replication.pb-c.h"

#define FORMAT_FIRST 1U
#define HISTORY_TENURES_MAX 1024

/* The newest record format that each member can apply, as a master logs it for its successors. */
struct member_formats {
    struct member_format {
        uint64_t name_hash;
        uint32_t format;
    } list[CLUSTER_NODES_MAX];
    size_t count;
};

void member_formats_add(struct member_formats *formats, uint64_t name_hash, uint32_t format);
/* 0 if the member is not listed. */
uint32_t member_formats_find(const struct member_formats *formats, uint64_t name_hash);

/* Free the result with wire__member_formats__free_unpacked. */
Wire__MemberFormats *member_formats_message(const struct member_formats *formats);

struct position {
    uint64_t epoch; /* a counter in the upper half, random bits in the lower */
    uint64_t sequence;
};

struct tenure {
    uint64_t epoch;
    uint64_t first_sequence;
    bool leased;
};

/* Starts as zeros. Past the limit, the oldest tenure is forgotten. */
struct history {
    struct tenure tenures[HISTORY_TENURES_MAX];
    size_t count;
    struct position last;
    uint64_t dropped_at; /* the latest delta at which commits stopped waiting for a standby */
    struct member_formats formats;
};

static inline uint32_t epoch_number(uint64_t epoch)
{
    return (uint32_t)(epoch >> 32);
}

static inline bool position_equal(struct position a, struct position b)
{
    return a.epoch == b.epoch && a.sequence == b.sequence;
}

/* Notes the next delta. Returns whether that changed the history's message. */
bool history_advance(struct history *history, const Wire__Delta *delta);

/* The epoch that wrote a delta, or 0 if that is forgotten. */
uint64_t history_epoch_at(const struct history *history, uint64_t sequence);

/* The last sequence that both have in common, or 0. */
uint64_t history_common(const struct history *ours, const struct history *theirs);

/* Whether anything that `theirs` has after the common part can have been acknowledged. */
bool history_may_hide_promises(const struct history *ours, const struct history *theirs);

/* Free the result with wire__history__free_unpacked. */
Wire__History *history_message(const struct history *history);

/* Points into itself, and so must stay where history_progress fills it in. */
struct progress_message {
    Wire__Progress progress;
    Wire__Position position;
};
Wire__Progress *history_progress(const struct history *history, uint64_t digest, uint32_t format,
                                 struct progress_message *storage);

/* Both return false, for tenures out of order or too many, and for a position outside them. */
bool history_read_tenures(struct history *history, const Wire__History *message);
bool history_read(struct history *history, const Wire__History *message,
                  const Wire__Progress *progress);
