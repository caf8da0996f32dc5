/* Reads or writes blocks of switches' tables, and makes sure of an unanswered write. */
#pragma once

#include "smd/features/forwarding/switches.h"

/* One that has ended. */
struct transfer {
    uint32_t at;                /* as it was given */
    struct switch_state *state; /* NULL if the switch has left */
    const struct smp_request *request;
    const uint8_t *data; /* NULL if it failed */
};

typedef void transfer_done(void *context, const struct transfer *transfer);

struct transfer_client {
    struct switches *switches;
    void *context;
    transfer_done *done;
};

/*
 * Reads a block, or with `data` writes it. The client hears once. Returns false, and the client
 * hears nothing, if the switch is silent, gone or out of reach, or would drop the request.
 */
bool transfer_start(struct transfer_client *client, uint64_t guid, uint32_t at, uint16_t attribute,
                    uint32_t modifier, const uint8_t *data);

/* Starts the switch's next transfer. Returns false if it has none, or cannot. */
typedef bool fanout_next(void *context, struct transfer_client *client, uint32_t at);

/*
 * Works through many switches at once, with at most two transfers at each. A switch that stops
 * answering therefore delays only its own blocks, and never fills the window. Those that it has
 * begun are finished first, which keeps them in the processor's cache.
 */
struct fanout {
    struct transfer_client client;
    fanout_next *next;
    transfer_done *done;
    void *context;
    uint32_t *turns; /* a stack of switches that may start a transfer; the owner frees it */
    size_t waiting, in_flight;
};

/* `fanout` is zeros, or has finished. It must not move until it has again. */
void fanout_start(struct fanout *fanout, struct switches *switches, size_t switch_count,
                  fanout_next *next, transfer_done *done, void *context);

/* Starts what the window has room for. Returns whether all is done. */
bool fanout_step(struct fanout *fanout);
