/* Uses the SA as a host would: reads MasterSMLID from its port, and asks that LID for a path. */
#pragma once

#include "smd/control/call.h"

/* With the timeout it keeps fewer queries on the wire than the 16 that Linux may allow. */
#define QUERY_INTERVAL (5 * MSEC)
#define SA_CLIENT_TIMEOUT (50 * MSEC)

struct sa_client {
    struct call *call;
    usec_t due;
    uint32_t sent, answered;
    usec_t answered_at; /* the latest */
    usec_t longest_gap;
};

void sa_client_step(struct sa_client *client, struct call *call);
