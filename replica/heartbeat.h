/* Heartbeats: who is there, and where each stands. */
#pragma once

#include "replica/state.h"

void heartbeat_receive(struct replica *replica, usec_t now, struct member *member,
                       const Wire__Envelope *envelope);
void heartbeats_flush(struct replica *replica, usec_t now);

/* Copies `text` in. Returns whether that changed the note. */
bool replace_note(struct bytes *note, struct bytes text);
