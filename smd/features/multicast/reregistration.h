/* Multicast's reasons for a port to reregister, and the end of a group's mark as altered. */
#pragma once

#include "smd/core/sm.h"

/* On master and standby: a group's record has changed. */
void multicast_note_group(struct sm *sm, const uint8_t *mgid);

extern const struct program_hooks multicast_program;
