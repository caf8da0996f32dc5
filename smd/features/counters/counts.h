/* A port's counters, and the attributes of performance management that hold them. */
#pragma once

#include "smd/ib/field.h"

enum {
    PM_CLASS_PORT_INFO = 0x0001,
    PM_PORT_COUNTERS = 0x0012,
    PM_PORT_COUNTERS_EXTENDED = 0x001d,
    PM_EXTENDED_SPEEDS_COUNTERS = 0x001f,
};

enum counter {
    /* Errors of the link itself. The first three count damaged bits. */
    COUNTER_SYMBOL_ERRORS,
    COUNTER_RECEIVE_ERRORS,
    COUNTER_UNCORRECTABLE_BLOCKS,
    COUNTER_LINK_RECOVERIES,
    COUNTER_INTEGRITY_ERRORS,
    COUNTER_BUFFER_OVERRUNS,
    COUNTER_LINK_DOWNS,
    /* Congestion. */
    COUNTER_TRANSMIT_WAITS,
    COUNTER_TRANSMIT_DISCARDS,
    /* Packets that were dropped for a cause that lies elsewhere. */
    COUNTER_REMOTE_ERRORS,
    COUNTER_TRANSMIT_CONSTRAINT_ERRORS,
    COUNTER_RECEIVE_CONSTRAINT_ERRORS,
    COUNTER_VL15_DROPS,
    /* These rise on a sound link. Multicast causes relay errors. */
    COUNTER_RELAY_ERRORS,
    COUNTER_CORRECTED_BLOCKS,
    COUNTER_TRANSMIT_BYTES,
    COUNTER_RECEIVE_BYTES,
    COUNTER_TRANSMIT_PACKETS,
    COUNTER_RECEIVE_PACKETS,
    COUNTER_COUNT,

    /* Where the groups above end. */
    BIT_ERRORS_END = COUNTER_LINK_RECOVERIES,
    ERRORS_END = COUNTER_TRANSMIT_WAITS,
    CONGESTION_END = COUNTER_REMOTE_ERRORS,
    TROUBLES_END = COUNTER_RELAY_ERRORS,
};

typedef uint32_t counter_set;
#define COUNTER_BIT(counter) ((counter_set)1 << (counter))
#define COUNTERS_BELOW(end) (COUNTER_BIT(end) - 1)

struct counts {
    uint64_t of[COUNTER_COUNT];
    counter_set known;     /* the device has these; the others are 0 */
    counter_set saturated; /* these have stopped at their maximum */
    counter_set wide;      /* these came from PortCountersExtended */
};

/* What an agent's ClassPortInfo promises. */
struct abilities {
    bool waits, wide_traffic, wide_errors, fec;
};

struct abilities abilities_from(const uint8_t *class_port_info);

/* Adds what one attribute holds. */
void counts_take(struct counts *counts, uint16_t attribute, const uint8_t *data,
                 struct abilities abilities);

/* As in JSON: "symbol_errors". */
const char *counter_name(enum counter counter);
