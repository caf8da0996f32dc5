/* Which node each host is pointed at, and moving hosts when that changes. */
#pragma once

#include "smd/program/hooks.h"

extern const struct discovery_hooks shares_discovery;
extern const struct program_hooks shares_program;

void shares_on_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased);
