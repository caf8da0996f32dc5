/* The feature's state, which its files share. */
#pragma once

#include "base/log.h"
#include "base/sorted.h"
#include "smd/core/sm.h"

struct reports {
    struct reporter *reporter;      /* while leading */
    struct sorted_pass subscribers; /* a new master's search for those whose port has gone */

    unsigned traps_this_second;
    usec_t second_ends;
    uint64_t lost; /* notices dropped since the log last said so */
    struct log_limit loss_log;
};

static inline struct reports *reports_of(const struct sm *sm)
{
    return sm->state[FEATURE_REPORTS];
}
