/*
 * Uses the SA as a host would, to measure gaps in its service: it reads MasterSMLID from this
 * node's port, and asks that LID for a path, over the fabric.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/ib/mad.h"

/* Starts as zeros, but for the first three. */
struct probe {
    const struct fabric *fabric;
    struct mad_sender sender;
    uint64_t port_guid;

    uint16_t sm_lid;
    uint8_t sm_sl;
    usec_t due;
    uint32_t rounds, sent, answered;
    usec_t answered_at; /* the latest */
    usec_t longest_gap;
};

void probe_step(struct probe *probe, usec_t now);

/* Returns whether the MAD was the probe's. */
bool probe_receive(struct probe *probe, usec_t now, const struct mad_in *mad);

/* How long an answer may take. */
#define PROBE_TIMEOUT (50 * MSEC)
