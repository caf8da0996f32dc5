/* SL-to-VL mapping and VL arbitration, from the qos_* keys. */
#pragma once

#include "smd/features/qos/settings.h"
#include "smd/ib/attributes.h"

#define VLARB_ENTRIES_PER_BLOCK 32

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
