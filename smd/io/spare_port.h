/* Keeps the spare port open for reading, and moves the node to it when the manager wants that. */
#pragma once

#include "smd/io/process.h"

/* With NULL, the spare is not open. */
void spare_port_adopt(struct daemon *daemon, struct sm_port *port);

/* Takes the spare, opened again to manage. The port that was in use becomes the spare. */
void spare_port_move(struct daemon *daemon, struct sm_port *port);

/* Delivers the answers that have come, or finds that the spare is lost. */
usec_t spare_port_step(struct daemon *daemon, usec_t now);
