/* Writes alias GUIDs into GUIDInfo. A port that never had an alias is left alone. */
#pragma once

#include "smd/core/sm.h"

/* On master and standby: an alias of this port has changed. */
void guid_info_note_change(struct sm *sm, uint64_t port_guid);

extern const struct discovery_hooks aliases_discovery;
extern const struct program_hooks aliases_program;
