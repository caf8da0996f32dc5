/* Examines the running ports that are another manager's work for hazards. */
#pragma once

#include "smd/program/hooks.h"

extern const struct discovery_hooks migration_discovery;
extern const struct program_hooks migration_program;
