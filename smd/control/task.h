/* A call's passage through its stages. Private to control.c, call.c and chores.c. */
#pragma once

#include "smd/control/command.h"
#include "smd/features/files/own_files.h"
#include "smd/features/history/recorder.h"

enum stage {
    STAGE_PREPARE,
    STAGE_ROUTE,
    STAGE_RUN,
    STAGE_AWAY, /* running on another node */
    STAGE_CONCLUDE,
    STAGE_OVER,
};

struct task {
    struct call call; /* first, so that a call leads back to its task */
    struct control *control;
    const struct command *command;
    uint64_t id;
    enum stage stage;
    usec_t due, deadline;
    bool sliced; /* it has sent a part, so its rounds are not brief */

    /* Who waits: a client, another node, or nobody. */
    uint64_t client;
    char origin[NODE_NAME_MAX + 1];
    usec_t told_at;
    char progress[256];

    uint64_t epoch;  /* of the tenure that it runs in */
    usec_t heard_at; /* while away */

    uint32_t version; /* of the request */

    bool files_requested, adopts_files;
    struct config *files;
    char *files_failure;

    struct task *prev, *next;
};

/* A command that the node runs for nobody, again and again until its work is done. */
struct chore {
    const struct task *task; /* while it runs */
    usec_t due, pause;
};

struct control {
    struct control_env env;
    struct task *tasks;
    size_t count;
    const struct task *detached; /* while it runs */
    json_t *outcome;             /* of the latest that was detached */
    struct own_files files;
    struct chore applying, importing;
    struct recorder recorder;
    struct sightings *sightings;
    char name[NODE_NAME_MAX + 1]; /* this node's */
    bool drained;
};

struct task *task_new(struct control *control, usec_t now);

/* Starts the task, or fails it. */
void task_accept(struct task *task, Control__Request *request);

/* Starts a command of this node's own, which need not be in the list. */
void task_begin(struct task *task, const struct command *command);

/* chores.c. The step returns when it next needs a call. */
usec_t chores_step(struct control *control, usec_t now);
void chores_on_task_end(struct control *control, const struct task *task);

void task_enter(struct task *task, enum stage stage);

/* Sends a reply to whoever waits. */
void task_tell(struct task *task, Control__Reply__Kind kind, const char *text);
