/*
 * Uses the SA as a host would, to measure gaps in its service: it reads MasterSMLID from this
 * node's port, and asks that LID for a path, over the fabric.
 */
#pragma once

#include "smd/core/sm.h"

/* How long an answer may take. */
#define SA_CLIENT_TIMEOUT (50 * MSEC)

/* Starts as zeros. */
struct sa_client {
    struct sm *sm; /* of the latest step */
    const void *owner;
    usec_t due;

    uint32_t sent, answered;
    usec_t answered_at; /* the latest */
    usec_t longest_gap;
};

/* Does nothing while `sm` is NULL. Cancel the owner's requests before the client ends. */
void sa_client_step(struct sa_client *client, struct sm *sm, const void *owner, usec_t now);
