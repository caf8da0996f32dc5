/* What the history keeps on each node, beside its tables. */
#pragma once

#include "base/guid_table.h"
#include "proto/history.pb-c.h"
#include "smd/control/state.h"
#include "smd/core/sm.h"

#define ALLOWANCES_MAX 64

/* This node's own events, until the history has them. */
struct recorder {
    State__Event **pending;
    size_t count, capacity;
    usec_t due, pause;

    /* For the lines of one level, and perhaps of one alarm. */
    struct allowance {
        enum log_level level;
        char alarm[48];
        usec_t period_end;
        unsigned used, held_back;
        int64_t first_held_ms;
        char first_held[256];
    } allowances[ALLOWANCES_MAX];
    size_t allowance_count;
};

/* A node of which the history has yet to tell something. */
struct untold {
    uint64_t guid;
    int64_t since_ms;
};

struct lookout {
    bool open;
    struct fabric_watcher watcher;
    bool shares;              /* what is known may be replicated */
    struct guid_table untold; /* struct untold */
    bool stirred;             /* since the last step */
    usec_t first_stir, last_stir, due;

    /* The walk under way, which works from the end of these GUIDs. */
    uint64_t *queue;
    size_t queued;
    bool tells; /* or else it only finds what is untold */
};

struct takeover {
    bool was_leading, running;
    char why[sizeof(((struct node_status *)0)->why)];
};

struct history {
    struct recorder recorder;
    struct lookout lookout;
    struct takeover takeover;
    struct guid_table unshared; /* State__ToldNode: what could not be replicated */
};

/* In sm->state: links that the sweep saw go down, each by the end that keeps its falls. */
struct fallen {
    struct fallen_end {
        uint64_t guid;
        uint8_t number;
    } * ends;
    size_t count, capacity;
    usec_t first_at;
};

static inline struct history *history_of(const struct control *control)
{
    return control->state[FEATURE_HISTORY];
}

static inline int64_t history_clock(const struct control *control)
{
    return control->env.wall_clock_ms ? MAX(control->env.wall_clock_ms(), 0) : 0;
}
