/* A call's passage through its stages. Private to this folder. */
#pragma once

#include "smd/control/command.h"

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
    const struct command *command;
    uint64_t id;
    uint32_t version; /* of the request */
    enum stage stage;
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

    struct task *prev, *next;
};

struct task *task_new(struct control *control, usec_t now);
void task_free(struct task *task);

/* The command need not be in any feature's list. */
void task_begin(struct task *task, const struct command *command);
void task_enter(struct task *task, enum stage stage);

/* These send a reply to whoever waits. */
void task_reply(struct task *task, Control__Reply *reply);
void task_tell(struct task *task, Control__Reply__Kind kind, const char *text);
