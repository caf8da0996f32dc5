/*
 * With sa_load_sharing, no reply may reveal less than a host was already promised. So the moment
 * that a host is promised a membership or a service, it asks every node for that. Any of them could
 * be its next server. A node may stay silent, but it must not deny the record.
 */
#pragma once

#include "tests/support/testbed.h"

/* Takes the testbed's `after_host_event`. */
void read_probes_open(struct testbed *bed);
void read_probes_close(void);
