/*
 * The SMP window: queues directed-route requests, keeps a bounded number on the wire and at most
 * two at any device, retries on its own timers, and adapts to loss. It does no I/O itself.
 */
#pragma once

#include "smd/mad/request.h"

/* The kernel queues an agent's SMPs beyond this. A TID's low bits name one of these slots. */
#define WINDOW_SLOTS 128

/* A guest works beside another subnet manager, and has at most this many SMPs on the wire. */
#define GUEST_SMPS 16

/* Its TIDs are the TID_SPAN from `first_tid` on. The fabric's policy has its limits. */
struct window *window_new(const struct fabric *fabric, struct mad_sender sender, uint32_t first_tid,
                          bool is_guest);
void window_free(struct window *window);

/* As in requests.h, through which the rest of smd calls these four. */
void window_submit(struct window *window, const struct mad_request *request);
void window_cancel(struct window *window, const void *owner);
void window_receive(struct window *window, usec_t now, const struct mad_in *mad);
usec_t window_step(struct window *window, usec_t now);

/* Whether the queue is long enough. Whoever has much to send submits more only when it is not. */
bool window_is_full(const struct window *window);

/* While held, no Set leaves, not even a retry. */
void window_hold_sets(struct window *window, bool hold);

/*
 * The route to the device is gone. Its requests end as lost in the next window_step, with no more
 * retries. The same happens when one is lost and the device has answered nothing meanwhile.
 */
void window_abandon(struct window *window, uint64_t device);

struct window_stats {
    uint64_t sent, retried, lost;
};
const struct window_stats *window_stats(const struct window *window);
