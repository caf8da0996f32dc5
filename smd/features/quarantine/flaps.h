/* Puts links that flap in quarantine, lets them out again, and says which links may be used. */
#pragma once

#include "smd/program/state.h"

/* On master and standby: the quarantine with this key was set or lifted. */
void flaps_note_quarantine(struct sweep *sweep, const uint8_t *key, bool lifted);

extern const struct discovery_hooks quarantine_discovery;
extern const struct program_hooks quarantine_program;
