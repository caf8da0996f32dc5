/* The phases of a round: round.c says what they are, and round_run.c runs them. */
#pragma once

#include "smd/program/internal.h"

struct phase {
    const char *name;
    bool (*applies)(const struct sweep *sweep); /* optional, as are the others */
    void (*begin)(struct sweep *sweep);
    void (*visit)(struct device *device); /* each device of the round */
    bool (*step)(struct sweep *sweep);    /* until it returns true */
    void (*end)(struct sweep *sweep);     /* once no request is outstanding */
    bool everyone;                        /* visit every device of the view */
    bool reads_only;                      /* goes on while the sweep is held */
    bool waits;                           /* `step` depends on events, not on being called */
};

enum {
    PHASE_LOOK = 3,
    PHASE_FIRST_PLAN = 8
};

extern const struct phase round_phases[];
extern const size_t round_phase_count;

static inline bool round_has_sequel(const struct sweep *sweep)
{
    return sweep->queue.count > 0 || sweep->full;
}

/* intent.c */
void intent_mark(struct sweep *sweep);
bool intent_is_safe_or_late(struct sweep *sweep);
bool intent_lets_routes_go_ahead(const struct sweep *sweep);
bool intent_await(struct sweep *sweep);
