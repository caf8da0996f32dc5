/*
 * Everything that a subnet manager asks of the fabric goes through here, on a master or a standby.
 * This layer owns transaction IDs, timers, retries and M_Key fallback. Its owner feeds it every
 * answer, and steps it after all who may have submitted something. It does no I/O itself.
 */
#pragma once

#include "smd/mad/health.h"
#include "smd/mad/window.h"

/* A guest works beside another subnet manager, and has at most this many SMPs on the wire. */
#define GUEST_SMPS 16

struct requests {
    const struct fabric *fabric; /* its policy has the timeouts and the M_Keys */
    bool is_guest;
    struct window *window;
    struct health health;
};

/*
 * `guest` is 0 for the node's own requests. Those who share its port count from 1, and are told
 * apart by that, from the node and from the last few before them.
 */
struct requests *requests_new(const struct fabric *fabric, struct mad_sender sender,
                              unsigned guest);
void requests_free(struct requests *requests);

/* Takes a copy. */
void requests_submit(struct requests *requests, struct mad_request *request);

/* Forgets the owner's requests, without callbacks. */
void requests_cancel(struct requests *requests, const void *owner);

/* Takes an answer, or a request that has failed. Ignores any other MAD. */
void requests_receive(struct requests *requests, usec_t now, const struct mad_in *mad);

/*
 * Sends what may be sent and expires what is due. Returns when it next needs a call; `now` if it
 * gave a result or made room, since that may let others go on.
 */
usec_t requests_step(struct requests *requests, usec_t now);
