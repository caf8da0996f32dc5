/*
 * Stands between a sweep and the port, and lets nothing but Gets through. A Set goes into the
 * forecast, and is answered as the device would have answered it, as is every later Get of it.
 */
#pragma once

#include "smd/core/sm.h"
#include "smd/features/migration/forecast.h"
#include "smd/features/migration/latency.h"
#include "smd/mad/window.h"

#define OWN_PKEYS_MAX 128

/* A request of the window's that awaits its answer. */
struct exchange {
    enum {
        EXCHANGE_OVER,
        EXCHANGE_ON_WIRE,
        EXCHANGE_MADE_UP
    } state;
    usec_t sent_at;
    struct device_kind *kind; /* NULL if it is not timed */
    _Alignas(8) uint8_t mad[MAD_SIZE];
};

/* Starts as zeros, but for the first two. */
struct shadow {
    struct mad_sender wire;
    const struct sm *sm; /* whose requests it takes */
    struct block *blocks;
    struct exchange exchanges[WINDOW_SLOTS];

    /* What it has seen so far. The last two are this port, as the present manager left it. */
    struct forecast forecast;
    struct latencies latencies;
    uint8_t own_info[PORT_INFO_SIZE];
    uint16_t own_pkeys[OWN_PKEYS_MAX];
};

void shadow_destroy(struct shadow *shadow);

/* For a mad_sender whose context is the shadow. */
void shadow_send(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                 unsigned timeout_ms);

/* Takes an answer or a failure from the port. */
void shadow_receive(struct shadow *shadow, const struct mad_in *mad);

/* Gives the answers that it made up. Returns whether there were any. */
bool shadow_step(struct shadow *shadow);
