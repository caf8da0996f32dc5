/* The commands of this folder. */
#pragma once

#include "smd/control/command.h"

extern const struct command events_command;
