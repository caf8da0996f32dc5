/*
 * Reads a port's virtual ports, and checks that it understands the modifier as smd does: index 0
 * must show the physical port's GUID, and each live index another GUID and the state that
 * VPortState gave. A device that ignored the index would take each Set for the physical port.
 */
#pragma once

#include "smd/features/vports/state.h"

extern const struct alarm_kind vports_unchecked_alarm;

/* Gives the port a job in this round, and reads it if that is possible. Sends no Set. */
void vports_read(struct port *port);

/* Frees the round's jobs. The port of one that was broken off is read again. */
void vports_discard_jobs(struct sweep *sweep);
