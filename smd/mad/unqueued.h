/*
 * Requests that leave at once, past the window: the election's polls, which must never wait behind
 * a sweep, and those whose sender paces them itself. Each has its own timeout and retries.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/mad/request.h"

/* Starts as zeros, but for the first three. */
struct unqueued {
    const struct fabric *fabric;
    struct mad_sender sender;
    uint32_t first_tid;

    uint32_t serial;
    struct awaited *awaited; /* in order of their deadlines */
};

/* As in requests.h, through which the rest of smd calls these. */
void unqueued_send(struct unqueued *unqueued, usec_t now, const struct mad_request *asked);
void unqueued_cancel(struct unqueued *unqueued, const void *owner);
void unqueued_receive(struct unqueued *unqueued, usec_t now, const struct mad_in *mad);
usec_t unqueued_step(struct unqueued *unqueued, usec_t now);

/* Ends every request as abandoned. */
void unqueued_abandon(struct unqueued *unqueued);
