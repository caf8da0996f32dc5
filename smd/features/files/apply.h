/* A start and a reload apply the edits in this node's files, once there is a master. */
#pragma once

#include "smd/control/state.h"

/*
 * Once the store is loaded. The node keys of `config` are in force; a `fault` says why its policy
 * is not that of the files. `base` is from memo_read. All is borrowed.
 */
void files_on_start(struct control *control, usec_t now, struct config *config, const char *fault,
                    struct bytes base);

/* SIGHUP. */
void files_on_reload(struct control *control, usec_t now, uint32_t uid);

/* Ends the control's `read_files`. `config` is NULL, with a `failure`, if they were refused. */
void files_on_read(struct control *control, uint64_t call, struct config *config,
                   const char *failure);

/* Whether nothing that a start or a reload set going is left to do. */
bool files_are_settled(struct control *control);

usec_t files_step(struct control *control, usec_t now);
