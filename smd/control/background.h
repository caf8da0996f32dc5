/* A command that a node runs of its own accord, with no client waiting. */
#pragma once

#include "smd/control/command.h"

/* Part of a feature's state, which starts as zeros. */
struct background {
    struct call *call; /* while it runs */
    json_t *outcome;   /* optional, and the feature's: gets `progress`, `result` or `failure` */
    /* Optional. Gets every reply, and must not touch the call. A failure is then not logged. */
    void (*hear)(struct background *background, const Control__Reply *reply);
    usec_t due, pause; /* of the next attempt */
};

/* Returns the call, for its user and arguments to be set. An earlier run goes on, unwatched. */
struct call *background_start(struct background *background, struct control *control, usec_t now,
                              const struct command *command);

/*
 * For a step: while the work is `wanted` and this node is in touch with a master, runs the command
 * again and again, with growing pauses. Returns when it next needs a call.
 */
usec_t background_repeat(struct background *background, struct control *control, usec_t now,
                         const struct command *command, bool wanted);

/* Work that keeps failing counts as done. */
bool background_is_done(const struct background *background, bool wanted);

/* For the control, when the call has ended. */
void background_end(struct background *background, usec_t now);
