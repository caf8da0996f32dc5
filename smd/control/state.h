/* What features add to a node's control, and what they see of it. */
#pragma once

#include "proto/control.pb-c.h"
#include "smd/control/control.h"
#include "smd/features/feature.h"

struct metrics;

/*
 * Unlike struct manager_feature, this is for work that the subnet does not depend on: a node may
 * run with no control, as in the simulator. Every member is optional.
 */
struct control_feature {
    const struct command *const *commands; /* command.h */
    void (*metrics)(struct metrics *page); /* metrics.h */

    /* For work between commands. control->state[ID] is this many bytes, which start as zeros. */
    size_t state_size;
    void (*close)(struct control *control);
    /* Returns when it next needs a call. For commands of its own, see background.h. */
    usec_t (*step)(struct control *control, usec_t now);
    /* Another member has sent something other than a call, perhaps for another feature. */
    void (*receive)(struct control *control, const Control__Relayed *message);
};

struct control {
    struct control_env env;
    struct fabric *fabric;
    char name[NODE_NAME_MAX + 1]; /* this node's */
    struct last_seen *last_seen;
    void *state[FEATURE_COUNT]; /* each feature's own */

    struct call *calls;
    struct manager_status status; /* for the call whose round it is */
};
