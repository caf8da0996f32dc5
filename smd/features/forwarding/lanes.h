/*
 * Works through many switches at once, with at most two transfers at each. A switch that stops
 * answering therefore delays only its own blocks, and never fills the window. Those that it has
 * begun are finished first, which keeps them in the processor's cache.
 */
#pragma once

#include "smd/features/forwarding/switches.h"

struct lane_work {
    /* Starts the switch's next transfer. Returns false if it has none, or cannot. */
    bool (*next)(void *context, struct transfer_client *client, uint32_t at);
    void (*done)(void *context, uint32_t at, const struct smp_request *request,
                 const uint8_t *data);
};

struct lanes {
    struct transfer_client client;
    const struct lane_work *work;
    void *context;
    uint32_t *turns; /* a stack of switches that may start a transfer */
    size_t waiting, in_flight;
};

/* `lanes` is zeros, or has finished. It must not move until it has again. */
void lanes_start(struct lanes *lanes, struct switches *switches, size_t switch_count,
                 const struct lane_work *work, void *context);

/* Starts what the window has room for. Returns whether all is done. */
bool lanes_step(struct lanes *lanes);

void lanes_destroy(struct lanes *lanes);
