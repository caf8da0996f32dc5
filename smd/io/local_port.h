/* Keeps the manager supplied with its port, through removals and resets of the device. */
#pragma once

#include "smd/io/process.h"

bool local_port_open(struct daemon *daemon, struct error *error);

/* Takes a port that was opened again after a loss. */
void local_port_adopt(struct daemon *daemon, struct sm_port *port);

/* Notes the port in use for the next start, and that those others are not it. */
void local_port_remember(struct daemon *daemon, const struct host_port *others, size_t count);

/* Closes any port, or NULL, on a thread of its own: an adapter that hangs holds up nothing else. */
void local_port_retire(const struct daemon *daemon, struct sm_port *port);

/* Delivers the MADs that have come, or finds that the port is lost. */
usec_t local_port_step(struct daemon *daemon, usec_t now);
