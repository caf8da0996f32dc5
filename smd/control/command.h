/*
 * How a command is written. Each lives in a file of its own, and is listed in commands.c.
 *
 * A call passes through up to three stages. A stage's function is called again and again, a few
 * milliseconds apart, until it calls call_done or call_fail. Each round must be brief.
 */
#pragma once

#include <jansson.h>

#include "smd/control/control.h"
#include "smd/control/json.h"
#include "smd/control/sightings.h"
#include "smd/core/policy.h"
#include "smd/core/sm.h"

#define FAILURE_SIZE 4096

struct call {
    const struct control_env *env;
    struct manager *manager;
    struct fabric *fabric;
    struct sm *sm; /* NULL without a port. Requests that the call owns are cancelled when it ends */
    const struct sightings *sightings;
    struct own_files *files;
    const char *asked; /* the node that was asked */
    uint32_t uid;      /* of whoever asked it, or NO_USER */
    usec_t now;
    unsigned round; /* 0 the first time that this stage's function is called */

    /* `prepare` may add to these. Both come from outside: check them. */
    json_t *arguments;       /* an object */
    struct bytes attachment; /* from malloc; freed with the call */

    /* `prepare` may name the node on which `run` is to run. */
    char node[NODE_NAME_MAX + 1];

    json_t *result; /* in `conclude`: what `run` gave; borrowed */
    void *state;    /* `state_size` bytes, zeros at first, on each node that the call visits */
};

struct command {
    const char *name;

    /* Optional. On the node that was asked; ends with call_done(call, NULL). */
    void (*prepare)(struct call *call);
    void (*run)(struct call *call);
    /* Optional. Back on the node that was asked. */
    void (*conclude)(struct call *call);

    /* `run` goes to the master, and is called only while manager_may_write in one tenure. */
    bool on_master;
    bool reads_replica; /* so its result is stale on a node that is behind */
    usec_t timeout;     /* for the whole call; 0 means ten seconds */

    size_t state_size;
    void (*release)(void *state); /* optional: frees what the state points to */
};

/* Ends the stage. Takes `result`, an object. */
void call_done(struct call *call, json_t *result);

/* Ends `prepare`, and has `run` called on that node; with NULL, on this one. */
void call_send_to(struct call *call, const char *node);

/* Starts the call again, from `prepare`. Its arguments and its state stay. */
void call_restart(struct call *call);

/* These end the call, from any stage. The first takes `result`. */
void call_finish(struct call *call, json_t *result);
PRINTF_LIKE(2, 3) void call_fail(struct call *call, const char *format, ...);

/* Takes a piece of a long result: an object whose arrays later pieces continue. */
void call_part(struct call *call, json_t *part);

/* Sends bytes that JSON cannot hold, to a client of this node. */
void call_attach(struct call *call, struct bytes bytes);

/* Tells the person what is being waited for. A repeat of the last line is not sent. */
PRINTF_LIKE(2, 3) void call_progress(struct call *call, const char *format, ...);

/* An argument, or NULL if it is absent or no string. */
const char *call_text(const struct call *call, const char *name);
bool call_flag(const struct call *call, const char *name);

/*
 * This node's files, read afresh once in a call; borrowed. Returns NULL, and the stage should just
 * return, until they have been read; bad files fail the call. With `adopt` they become the files
 * that status judges, and bad ones raise an alarm.
 */
const struct config *call_read_files(struct call *call, bool adopt);

/* The same, but bad files leave the call running. Returns whether they have been read. */
bool call_try_files(struct call *call, bool adopt, const struct config **config, const char **why);

/*
 * Starts another command on this node, with this call's arguments, to run on for nobody. There is
 * one at a time: false if the last is not over. Its outcome is kept until the next starts, as an
 * object with `id`, and `progress`, `result` or `failure`; borrowed, or NULL.
 */
bool call_detach(struct call *call, const char *command, uint64_t *id);
const json_t *call_detached_outcome(const struct call *call);

const struct command *command_find(const char *name);
