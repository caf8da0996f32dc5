/* This node's files beside the cluster's policy: what it last read, its base, and its alarm. */
#pragma once

#include "smd/control/background.h"
#include "smd/features/files/base.h"

struct own_files {
    const struct control_env *env;
    struct fabric *fabric;
    struct policy_base base;
    struct config *in_force; /* whose node keys are */
    struct config *latest;   /* the last that were read without a mistake, or NULL */

    /* The last that went to the master. They may become the base though `latest` has moved on. */
    struct config *sent;
    bool sent_is_overtaken; /* later files have been taken up */
    unsigned senders;
    uint64_t sent_against; /* the id of the policy that they replace, until their call ends */

    /* A start or a reload whose edits are yet to be applied. */
    const char *cause; /* NULL: there is none */
    uint32_t uid;
    struct background applying;

    /* The base follows the cluster only as far as that is committed. */
    bool base_is_due;
    uint64_t policy_id, epoch, mark;
};

struct own_files *own_files_of(struct control *control);

void own_files_close(struct control *control);

/* `config` is NULL, with a `failure`, if they have a mistake. */
void own_files_on_read(struct own_files *files, struct config *config, const char *failure);

/* Of the latest files. All agree while there are none, or no policy is stored. */
enum file_state own_files_state(const struct own_files *files, enum policy_part part);

/* Puts the node's own keys in force. */
void own_files_take_up(struct own_files *files, struct config *config);

/* Raises the alarm about files that were read and cannot be applied; with NULL, ends it. */
void own_files_refuse(struct own_files *files, const char *why);

/* Whether the base is about to change, so that a file cannot be judged yet. */
bool own_files_are_settling(struct own_files *files, usec_t now);

/*
 * Whether a command should go on waiting for the base to reach the disk, without which a restart
 * would take the same edit for a new one. `deadline` starts as 0.
 */
bool own_files_await_base(struct own_files *files, usec_t now, usec_t *deadline);

/* Around a call that takes the latest files to the master. The first holds them for the caller. */
struct config *own_files_send(struct own_files *files, bool changes_policy);
void own_files_sent(struct own_files *files, struct config *config);

/* Keeps the base up to date. Returns when it next needs a call. */
usec_t own_files_step(struct own_files *files, usec_t now);
