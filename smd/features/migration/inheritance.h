/* Which running ports are another manager's work, and so are examined for hazards. */
#pragma once

#include "smd/program/hooks.h"

extern const struct discovery_hooks migration_discovery;
extern const struct program_hooks migration_program;
