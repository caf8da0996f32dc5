/*
 * Stands between a sweep and the port, and lets nothing but Gets through. A Set goes into the
 * forecast, and is answered as the device would have answered it, as is every later Get of it.
 */
#pragma once

#include "smd/features/migration/forecast.h"
#include "smd/features/migration/latency.h"
#include "smd/ib/mad.h"

#define OWN_PKEYS_MAX 128

struct shadow_env {
    struct mad_sender wire;
    uint64_t port_guid;
    const struct fabric *fabric;
    void *context;
    const struct topology *(*view)(void *context); /* by which the sweep chose its routes */
    void (*answer)(void *context, const struct mad_in *mad);
};

/* What it has seen so far. */
struct shadow_results {
    struct forecast forecast;
    struct latencies latencies;
    /* This port, as the present manager left it. */
    uint8_t own_info[PORT_INFO_SIZE];
    uint16_t own_pkeys[OWN_PKEYS_MAX];
};

struct shadow *shadow_new(const struct shadow_env *env);
void shadow_free(struct shadow *shadow);

/* For one subnet manager's requests, which leave at the time last given here. */
struct mad_sender shadow_sender(struct shadow *shadow);

/* Takes an answer or a failure from the port. */
void shadow_receive(struct shadow *shadow, usec_t now, const struct mad_in *mad);

/* Gives the answers that it made up. Returns whether there were any. */
bool shadow_step(struct shadow *shadow, usec_t now);

const struct shadow_results *shadow_results(const struct shadow *shadow);
