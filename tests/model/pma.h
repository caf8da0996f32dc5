/*
 * The performance management agent of each device. Nothing counts by itself but LinkDowned: a test
 * says what has happened at a port. A Set, which would clear counters, is a violation.
 */
#pragma once

#include "tests/model/model.h"

/* In the order of PortCountersExtended, and then those of FEC. */
enum model_count {
    MODEL_TRANSMIT_WORDS,
    MODEL_RECEIVE_WORDS,
    MODEL_TRANSMIT_PACKETS,
    MODEL_RECEIVE_PACKETS,
    MODEL_SYMBOL_ERRORS,
    MODEL_LINK_RECOVERIES,
    MODEL_LINK_DOWNS,
    MODEL_RECEIVE_ERRORS,
    MODEL_REMOTE_ERRORS,
    MODEL_RELAY_ERRORS,
    MODEL_TRANSMIT_DISCARDS,
    MODEL_TRANSMIT_CONSTRAINT_ERRORS,
    MODEL_RECEIVE_CONSTRAINT_ERRORS,
    MODEL_INTEGRITY_ERRORS,
    MODEL_BUFFER_OVERRUNS,
    MODEL_VL15_DROPS,
    MODEL_TRANSMIT_WAITS,
    MODEL_CORRECTED_BLOCKS,
    MODEL_UNCORRECTABLE_BLOCKS,
    MODEL_COUNTS,
};

/* As zeros, it is a current device's: 64-bit counters, and Reed-Solomon FEC. */
struct model_pma {
    enum {
        MODEL_PMA_CURRENT,
        MODEL_PMA_FEC_BY_LANE,
        MODEL_PMA_WIDE_TRAFFIC, /* only traffic has 64 bits, and there is no FEC */
        MODEL_PMA_NARROW,       /* PortCounters alone, without PortXmitWait */
        MODEL_PMA_BOASTING,     /* it promises all, and has PortCounters alone */
        MODEL_PMA_REFUSING,
        MODEL_PMA_SILENT,
    } kind;
    usec_t delay;                     /* of each answer */
    const struct model_port *deaf_to; /* requests from this port are lost */
    /* If `qp` is set, a request to any other queue pair is redirected. The LID may be its own. */
    struct {
        uint32_t qp, qkey;
        uint16_t lid, pkey;
        uint8_t sl;
    } redirect;

    unsigned gets;
    uint8_t last_sl;
    const struct model_port *last_asker;
};

struct model_pma *model_pma(struct model_node *node);

void model_count(struct model_port *port, enum model_count count, uint64_t more);

/* As another tool's Set does, and a reboot. */
void model_clear_counts(struct model_port *port);
