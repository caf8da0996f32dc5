/* How quickly and how surely each kind of device answers SMPs. */
#pragma once

#include "smd/topology/topology.h"

#define DEVICE_KINDS_MAX 64

struct device_kind {
    enum node_type type;
    uint32_t vendor_id;
    uint16_t device_id;

    uint64_t asked, answered; /* tries that went on the wire */
    usec_t total, longest;    /* of those answered */
    uint64_t needed;          /* the SMPs that a takeover would send */
};

/* Starts as zeros. Kinds past the limit count as the last. */
struct latencies {
    struct device_kind kinds[DEVICE_KINDS_MAX];
    size_t count;
    uint64_t needed_unplaced; /* to devices that were not known yet */
};

struct device_kind *latencies_kind_of(struct latencies *latencies, const struct node *node);

/* How long the needed SMPs would take, so many at once, if each loss costs `timeout`. */
usec_t latencies_estimate(const struct latencies *latencies, unsigned at_once, usec_t timeout);
