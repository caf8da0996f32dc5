/*
 * Everything that a subnet manager asks of the fabric goes through here, on a master or a standby.
 * This layer owns transaction IDs, timers, retries and M_Key fallback. Its owner feeds it every
 * answer, and steps it after all who may have submitted something. It does no I/O itself.
 */
#pragma once

#include "smd/mad/health.h"
#include "smd/mad/window.h"

struct requests {
    const struct fabric *fabric; /* its policy has the timeouts and the M_Keys */
    struct mad_sender sender;
    struct window *window;
    struct health health;
    struct awaited *awaited; /* the unqueued requests, in order of their deadlines */
    uint32_t first_tid, serial;
};

/*
 * `guest` is 0 for the node's own requests. Those who share its port count from 1, and are told
 * apart by that, from the node and from the last few before them.
 */
struct requests *requests_new(const struct fabric *fabric, struct mad_sender sender,
                              unsigned guest);
/* An unqueued request that was not cancelled ends as abandoned. Its callback must send no other. */
void requests_free(struct requests *requests);

/* Queues a copy of an SMP in the window, with the policy's timeout and retries. */
void requests_submit(struct requests *requests, const struct mad_request *request);

/*
 * Sends a copy at once, unqueued: the election's polls must never wait behind a sweep, and some
 * senders pace themselves. With no callback, it sends one try and forgets it.
 */
void requests_send(struct requests *requests, usec_t now, const struct mad_request *asked);

/* Forgets the owner's requests, without callbacks. */
void requests_cancel(struct requests *requests, const void *owner);

/* Whether this is an answer, or a request of ours that has failed. Only those may be received. */
static inline bool mad_ends_request(const struct mad_in *mad)
{
    return mad->failed == !(ib_get(mad->data, MAD_METHOD) & METHOD_RESPONSE);
}

void requests_receive(struct requests *requests, usec_t now, const struct mad_in *mad);

/*
 * Sends what may be sent and expires what is due. Returns when it next needs a call; `now` if it
 * gave a result or made room, since that may let others go on.
 */
usec_t requests_step(struct requests *requests, usec_t now);
