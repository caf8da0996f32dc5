/* Everything that a schedule can do to a cluster. The testbed's context is a struct stranger. */
#pragma once

#include "tests/support/testbed.h"

struct fault {
    enum {
        OF_CLUSTER,
        OF_FABRIC
    } realm;
    unsigned weight;
    /* Draws what it needs from `dice`, so that leaving one fault out changes no other. */
    void (*inject)(struct testbed *bed, uint64_t *dice);
};

extern const struct fault faults[];
extern const size_t fault_count;

uint64_t roll(uint64_t *dice, uint64_t sides);

/* One host joins, leaves, registers, unregisters or asks for a path. */
void make_request(struct testbed *bed, uint64_t *dice);

/* Delays each connection by up to a quarter of the timeout, so that news arrives out of order. */
void skew_network(struct testbed *bed, uint64_t *dice);

/* Every disk takes that long for a sync, or up to twice that. */
void slow_all_disks(struct testbed *bed, usec_t latency);

/* Runs until a new master leads, or for three times the timeout. */
void await_takeover(struct testbed *bed);
