/* SL-to-VL mapping and VL arbitration, from the qos_* keys. */
#pragma once

#include "smd/ib/attributes.h"

#define SL_COUNT 16
#define VLARB_ENTRIES_MAX 64
#define VLARB_ENTRIES_PER_BLOCK 32

struct policy;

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

/* As written. The functions below fall back from a kind, to `any`, to the defaults. */
struct qos_settings {
    struct qos_keys any;
    struct qos_keys kinds[PORT_KIND_COUNT];
};

/* PortInfo's VLHighLimit. */
uint8_t policy_vl_high_limit(const struct policy *policy, enum port_kind kind);

/* The attribute for an output port whose OperationalVLs is `op_vls` (1 to 5). */
void policy_sl_to_vl(const struct policy *policy, enum port_kind kind, uint8_t op_vls,
                     uint8_t table[SL_TO_VL_SIZE]);

/*
 * One block of the attribute: 1 and 2 are low priority, 3 and 4 high. `capacity` is the port's
 * VLArbitrationLowCap or HighCap to match. Returns the entries that the port has in that block;
 * if 0, the block must not be written.
 */
size_t policy_vl_arbitration(const struct policy *policy, enum port_kind kind, uint8_t op_vls,
                             unsigned block, unsigned capacity,
                             uint8_t table[2 * VLARB_ENTRIES_PER_BLOCK]);
