/*
 * How a command is written. Its feature declares it once, for smctl and for the daemon.
 *
 * smctl parses the command line by the usage, and asks the daemon. There a call passes through up
 * to three stages. A stage's function is called again and again, a few milliseconds apart, until it
 * calls call_done or call_fail. Each round must be brief. The result is a JSON object.
 */
#pragma once

#include "smd/control/call.h"
#include "smd/control/render.h"

#define WALK_TIMEOUT (120 * SECOND) /* for a result that covers the whole fabric */

/* The sections of `smctl --help`. */
enum topic {
    TOPIC_NONE, /* an operator does not type the command: a dialogue, or another node, sends it */
    TOPIC_CLUSTER,
    TOPIC_FAULTS,
    TOPIC_LISTS,
    TOPIC_CHANGES,
    TOPIC_POLICY,
    TOPIC_NODE,
    TOPIC_COUNT,
};

struct command {
    const char *name;
    enum topic topic;
    const char *usage; /* also the grammar: "SRC [DST] [--degraded] [--repeat N]" */
    const char *summary;
    const char *help; /* paragraphs and examples */

    /* In smctl. Without a dialogue, which returns the exit status, it asks once and prints. */
    int (*dialogue)(struct cli *cli);
    void (*show)(const struct cli *cli, const json_t *result); /* for a person */

    /* If the result is one table. That supplies `run`, `show`, `reads_replica` and `timeout`. */
    const struct list *list;

    /* Optional. On the node that was asked; ends with call_done(call, NULL). */
    void (*prepare)(struct call *call);
    void (*run)(struct call *call);
    /* Optional. Back on the node that was asked. */
    void (*conclude)(struct call *call);

    /* `run` goes to the master, and is called only while manager_may_write in one tenure. */
    bool on_master;
    /* Programs on the network may run it. Whatever its arguments, it must also reveal no secret. */
    bool changes_nothing;
    bool daemon_takes_values; /* in spite of a dialogue, `run` heeds the options that have one */
    bool reads_replica;       /* so its result is stale on a node that is behind */
    usec_t timeout;           /* for the whole call; 0 means ten seconds */

    size_t state_size;
    void (*release)(void *state); /* optional: frees what the state points to */
};

/* The commands of all features, in turn. NULL past the last. */
const struct command *command_at(size_t index);

/* One that the daemon can run, or NULL. */
const struct command *command_find(const char *name);
