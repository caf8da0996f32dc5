/*
 * Works through many switches at once, with at most two transfers at each. A switch that stops
 * answering therefore delays only its own blocks, and never fills the window. Those that it has
 * begun are finished first, which keeps them in the processor's cache.
 */
#pragma once

#include "smd/features/forwarding/transfer.h"

/* Starts the switch's next transfer. Returns false if it has none, or cannot. */
typedef bool fanout_next(void *context, struct transfer_client *client, uint32_t at);

struct fanout {
    struct transfer_client client;
    fanout_next *next;
    transfer_done *done;
    void *context;
    uint32_t *turns; /* a stack of switches that may start a transfer */
    size_t waiting, in_flight;
};

/* `fanout` is zeros, or has finished. It must not move until it has again. */
void fanout_start(struct fanout *fanout, struct switches *switches, size_t switch_count,
                  fanout_next *next, transfer_done *done, void *context);

/* Starts what the window has room for. Returns whether all is done. */
bool fanout_step(struct fanout *fanout);

void fanout_destroy(struct fanout *fanout);
