/* Keeps the manager supplied with its port, through removals and resets of the device. */
#pragma once

#include "smd/io/process.h"

bool local_port_open(struct daemon *daemon, struct error *error);

/* Takes a port that was opened again after a loss. */
void local_port_adopt(struct daemon *daemon, struct sm_port *port);

/* Delivers the MADs that have come, or finds that the port is lost. */
usec_t local_port_step(struct daemon *daemon, usec_t now);
