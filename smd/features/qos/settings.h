/* The qos_* keys. */
#pragma once

#include "smd/config/keys.h"

#define SL_COUNT 16
#define VLARB_ENTRIES_MAX 64

enum port_kind {
    PORT_KIND_ADAPTER,
    PORT_KIND_SWITCH_PORT0, /* an enhanced one: a base port 0 has no arbitration */
    PORT_KIND_SWITCH_EXTERNAL,
    PORT_KIND_ROUTER,
    PORT_KIND_COUNT,
};

/* A count of 0 means that the key is not set. */
struct vlarb_list {
    struct {
        uint8_t vl, weight;
    } entries[VLARB_ENTRIES_MAX];
    size_t count;
};

struct sl2vl_list {
    uint8_t vls[SL_COUNT];
    size_t count;
};

struct qos_keys {
    int16_t high_limit; /* -1: not set */
    struct vlarb_list vlarb_high, vlarb_low;
    struct sl2vl_list sl2vl;
};

/* As written. The functions of tables.h fall back from a kind, to `any`, to the defaults. */
struct qos_settings {
    bool qos; /* if false, no QoS table is written and no level applies */
    struct qos_keys any;
    struct qos_keys kinds[PORT_KIND_COUNT];
};

static inline const struct qos_settings *qos_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_QOS];
}

extern const struct key qos_keys[];
