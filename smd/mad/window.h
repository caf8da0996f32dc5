/*
 * The SMP window: queues directed-route requests, keeps a bounded number on the wire and at most
 * two at any device, retries on its own timers, and adapts to loss. It does no I/O itself.
 */
#pragma once

#include "smd/ib/smp.h"

/* The window's TIDs stay below this. tids.h shares out the rest. */
#define WINDOW_TID_LIMIT UINT32_C(0x80000000)

/* The kernel queues an agent's SMPs beyond this. A TID's low bits name one of these slots. */
#define WINDOW_SLOTS 128

enum smp_outcome {
    SMP_ANSWERED,
    SMP_REFUSED, /* a status other than 0: a Set may have applied in part */
    SMP_LOST,    /* no answer after every retry: a Set may or may not have applied */
};

struct smp_result {
    enum smp_outcome outcome;
    uint16_t status;
    bool abandoned; /* lost without being given its retries */
    const struct smp_request *request;
    const uint8_t *data; /* NULL if lost */
    uint64_t device;
    uint64_t tag;
    usec_t now;
};

/* May submit further requests. It is never called from inside window_submit. */
typedef void smp_callback(void *context, const struct smp_result *result);

struct window_limits {
    unsigned max_outstanding; /* 0: adapt */
    usec_t timeout;
    unsigned retries;
    usec_t long_timeout; /* for slow requests */
    bool shared;         /* another SM is at work, and needs one of each device's two places */
};

struct window *window_new(struct mad_sender sender);
/* Before any request: for a window that shares its port with another, which starts at 0. */
void window_start_at(struct window *window, uint32_t tid);
void window_free(struct window *window);
void window_configure(struct window *window, struct window_limits limits);

/*
 * Queues a copy of the request. `device` is the node's GUID, or 0 if it is not known yet. Requests
 * to one device leave in order, but two may be on the wire together. A slow one goes alone.
 */
void window_submit(struct window *window, const struct smp_request *request, uint64_t device,
                   smp_callback *callback, void *context, uint64_t tag);

/* Whether the queue is long enough. Whoever has much to send submits more only when it is not. */
bool window_is_full(const struct window *window);

/* While held, no Set leaves, not even a retry. */
void window_hold_sets(struct window *window, bool hold);

/*
 * The route to the device is gone. Its requests end as lost in the next window_step, with no more
 * retries. The same happens when one is lost and the device has answered nothing meanwhile.
 */
void window_abandon(struct window *window, uint64_t device);

/* Forgets every request, without callbacks. */
void window_cancel(struct window *window);

/* Takes an answer, or a failure, of a directed-route request. */
void window_receive(struct window *window, usec_t now, const struct mad_in *mad);

/* Sends what may be sent and expires what is due. Returns when it next needs a call. */
usec_t window_step(struct window *window, usec_t now);

struct window_stats {
    uint64_t sent, retried, lost;
    uint64_t finished; /* results given, of any kind */
};
const struct window_stats *window_stats(const struct window *window);
