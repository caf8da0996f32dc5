/* The commands of this folder. */
#pragma once

#include "smd/control/command.h"

extern const struct command drill_command, drill_outcome_command, drill_conduct_command;
