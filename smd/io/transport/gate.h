/*
 * The replication port. ZeroMQ would accept any number of connections from anywhere, so a thread
 * of ours accepts them, and passes those of members on to ZeroMQ. Private to the transport.
 */
#pragma once

#include "smd/io/transport/address.h"

/* Returns NULL, with errno, if it cannot listen there. It admits nobody yet. */
struct gate *gate_open(const struct address *address);
void gate_close(struct gate *gate);

/* The abstract Unix socket at which ZeroMQ takes connections from now on. */
void gate_lead_to(struct gate *gate, const char *name);

/* The hosts that may connect from now on. Ports do not count. */
void gate_admit(struct gate *gate, const struct address *hosts, size_t count);

/* Ends every connection. */
void gate_cut(struct gate *gate);
