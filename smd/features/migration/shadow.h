/*
 * Stands between a sweep and the port, and lets nothing but Gets through. A Set goes into the
 * forecast, and is answered as the device would have answered it, as is every later Get of it.
 */
#pragma once

#include "base/finding.h"
#include "smd/core/sm.h"
#include "smd/mad/window.h"
#include "smd/topology/topology.h"

/* In the order of the report. */
enum change {
    CHANGE_LID_GIVEN,
    CHANGE_LID_CHANGED,
    CHANGE_LINK_RESET,
    CHANGE_PORT_ACTIVATED,
    CHANGE_PKEY_GAINED,
    CHANGE_PKEY_LOST,
    CHANGE_QOS_TABLE,
    CHANGE_UNICAST_BLOCK,
    CHANGE_MULTICAST_BLOCK,
    CHANGE_PORT_SETTINGS,
    CHANGE_SWITCH_SETTINGS,
    CHANGE_REREGISTRATION,
    CHANGE_COUNT,
};

#define FORECAST_ATTRIBUTES 12

/* What a takeover would write, added up from each Set and what the device holds now. */
struct forecast {
    struct finding changes[CHANGE_COUNT];
    uint64_t sets[FORECAST_ATTRIBUTES]; /* in the order of `forecast_attributes` */
};

extern const struct forecast_attribute {
    uint16_t id;
    const char *name;
} forecast_attributes[FORECAST_ATTRIBUTES];

#define DEVICE_KINDS_MAX 64

struct device_kind {
    enum node_type type;
    uint32_t vendor_id;
    uint16_t device_id;

    uint64_t asked, answered; /* tries that went on the wire */
    usec_t total, longest;    /* of those answered */
    uint64_t needed;          /* the SMPs that a takeover would send */
};

/* How quickly and surely each kind of device answers. Kinds past the limit count as the last. */
struct latencies {
    struct device_kind kinds[DEVICE_KINDS_MAX];
    size_t count;
    uint64_t needed_unplaced; /* to devices that were not known yet */
};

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
    struct shadow_block *blocks;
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
