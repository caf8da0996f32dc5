/* LIDs that were imported while there was no master. Each node that hears of them keeps them. */
#pragma once

#include "smd/control/command.h"

void waiting_lids_send(const struct control_env *env, const char *peer);
void waiting_lids_receive(const struct control_env *env, const char *text);

/* Runs for nobody: has the master store them, and then forgets them. */
extern const struct command import_waiting_command;
