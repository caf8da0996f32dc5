/* One run of a command in the daemon, and what the command may do with it. */
#pragma once

#include "smd/control/json.h"
#include "smd/control/state.h"
#include "smd/core/policy.h"
#include "smd/core/sm.h"

#define FAILURE_SIZE 4096

/* How far a long result has got. Keys, unlike indexes, stay good while the fabric changes. */
struct cursor {
    bool started;
    uint64_t guid;
    unsigned number;
    uint8_t key[32];
};

enum call_stage {
    CALL_PREPARE,
    CALL_ROUTE,
    CALL_RUN,
    CALL_AWAY, /* running on another node */
    CALL_CONCLUDE,
    CALL_OVER,
};

struct call {
    const struct command *command;
    struct control *control;
    const struct control_env *env;
    struct manager *manager;
    struct fabric *fabric;
    struct sm *sm; /* NULL without a port. Requests that the call owns are cancelled when it ends */
    const struct manager_status *status; /* as of this round */
    const char *asked;                   /* the node that was asked */
    uint32_t uid;                        /* of whoever asked it, or NO_USER */
    bool for_program;                    /* such calls are counted apart from an operator's */
    usec_t began, now;
    unsigned round; /* 0 the first time that this stage's function is called */

    /* `prepare` may add to these. Both come from outside: check them. */
    json_t *arguments;       /* an object */
    struct bytes attachment; /* from malloc; freed with the call */

    /* Freed with the call. In `conclude`: what `run` gave. */
    json_t *result;

    /* Zeros at first, on each node that the call visits. */
    struct cursor cursor;
    void *state; /* `state_size` bytes */

    /* The rest is the control's own. */
    uint64_t id;
    uint32_t version; /* of the request */
    enum call_stage stage;
    usec_t due, deadline;
    bool sliced; /* it has sent a part, so its rounds are not brief */

    /* Who waits: a client, another node, a feature of this node, or nobody. */
    uint64_t client;
    char origin[NODE_NAME_MAX + 1];
    struct background *background;
    usec_t told_at;
    char progress[256];

    char node[NODE_NAME_MAX + 1]; /* on which `run` is to run; empty: this one */
    usec_t heard_at;              /* while away */
    uint64_t epoch;               /* of the tenure that it runs in */
    bool marked;
    uint64_t mark; /* in the journal */

    bool files_requested, adopts_files;
    struct config *files;
    char *files_failure;

    struct call *prev, *next;
};

/* For the control. The command need not be in any feature's list. */
struct call *call_new(struct control *control, usec_t now);
void call_begin(struct call *call, const struct command *command);
void call_enter(struct call *call, enum call_stage stage);
void call_tell(struct call *call, Control__Reply__Kind kind, const char *text);
void call_free(struct call *call);

/* Ends the stage. Takes `result`, an object. */
void call_done(struct call *call, json_t *result);

/* Ends the stage with call->result. */
void call_done_with_result(struct call *call);

/* Ends `prepare`, and has `run` called on that node; with NULL, on this one. */
void call_send_to(struct call *call, const char *node);

/* A `prepare` that sends the call to the argument "node". */
void call_send_to_named_node(struct call *call);

/* Starts the call again, from `prepare`. Its arguments and its state stay. */
void call_restart(struct call *call);

/* These end the call, from any stage. The first takes `result`; the second returns false. */
void call_finish(struct call *call, json_t *result);
PRINTF_LIKE(2, 3) bool call_fail(struct call *call, const char *format, ...);

/* As call_fail, for a cause that may pass. What is safe to repeat may then be repeated. */
PRINTF_LIKE(2, 3) bool call_fail_for_now(struct call *call, const char *format, ...);

/* Takes a piece of a long result: an object whose arrays later pieces continue. */
void call_part(struct call *call, json_t *part);

/* Sends bytes that JSON cannot hold, to a client of this node. */
void call_attach(struct call *call, struct bytes bytes);

/* Tells the person what is being waited for. A repeat of the last line is not sent. */
PRINTF_LIKE(2, 3) void call_progress(struct call *call, const char *format, ...);

/* An argument, or NULL if it is absent or no string. For a port, see features/lids/lookup.h. */
const char *call_text(const struct call *call, const char *name);
bool call_flag(const struct call *call, const char *name);

/* On the master: whether all is committed that was written before the stage first asked this. */
bool call_is_committed(struct call *call);

/*
 * This node's files, read afresh once in a call; borrowed. Returns NULL, and the stage should just
 * return, until they have been read; bad files fail the call. With `adopt` they become the files
 * that status judges, and bad ones raise an alarm.
 */
const struct config *call_read_files(struct call *call, bool adopt);

/* The same, but bad files leave the call running. Returns whether they have been read. */
bool call_try_files(struct call *call, bool adopt, const struct config **config, const char **why);
