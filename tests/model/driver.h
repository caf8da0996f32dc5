/*
 * Ports whose host is outside the model, such as a real kernel. The model is then only the
 * firmware, the cables and the switches, and carries datagrams of every kind as well as SMPs.
 */
#pragma once

#include "tests/model/model.h"

#define MODEL_GRH_SIZE 40

/* As on the wire. Queue pair 0 carries SMPs. */
struct model_datagram {
    uint32_t source_qp, qp, qkey;
    uint16_t slid, dlid, pkey;
    uint8_t sl;
    const uint8_t *grh; /* or NULL */
    const uint8_t *data;
    size_t size;
};

/* Set a port's `driver` to one. Its P_Keys and Q_Keys are for the driver to check. */
struct model_driver {
    void *context;
    void (*receive)(void *context, const struct model_datagram *datagram);
    void (*notify)(void *context, enum model_port_event event); /* see model_watch_port */
};

/* An SMP arrives in a later model_step, and any other datagram during this call, or never. */
void model_transmit(struct model_port *from, const struct model_datagram *datagram);
/* Changes the bits of CapabilityMask that are the host's to set, which raises trap 144. */
void model_change_capabilities(struct model_port *port, uint32_t set, uint32_t clear);
