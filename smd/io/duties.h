/*
 * What the node should have, but can go on without. Each is tried on a thread of its
 * own, since DNS or a disk may hang, and again every second, with an alarm, until it works.
 */
#pragma once

#include "smd/io/process.h"

/* For a reload. The first may block. */
bool peers_could_listen(const struct config *config, struct error *error);

void peers_set(const struct daemon *daemon, const struct config *config);

void duties_start(struct daemon *daemon);
usec_t duties_step(struct daemon *daemon, usec_t now);
