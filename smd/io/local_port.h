/* Keeps the manager supplied with its port, through removals and resets of the device. */
#pragma once

#include "smd/io/process.h"

bool local_port_open(struct daemon *daemon, struct error *error);

/* Delivers the MADs that have come. After a failure the port is opened again when it is back. */
usec_t local_port_step(struct daemon *daemon, usec_t now);
