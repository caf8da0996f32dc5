/* Everything that a schedule can do to a cluster. The testbed's context is a struct stranger. */
#pragma once

#include "tests/sim/dice.h"

/* Every host has an interface on this partition, which a change of the partitions may grant. */
#define TENANT_PKEY 0x10

struct fault {
    unsigned weight;
    /* Draws what it needs from `dice`, so that leaving one fault out changes no other. */
    void (*inject)(struct testbed *bed, uint64_t *dice);
};

/* Each ends with a weight of 0. */
extern const struct fault cluster_faults[], policy_faults[], host_faults[], fabric_faults[];

/* One host joins, leaves, registers, unregisters or asks for a path. */
void make_request(struct testbed *bed, uint64_t *dice);

/* Gives IPoIB other values, and grants the tenant's partition to all hosts or to none. */
void change_partitions(struct testbed *bed, uint64_t *dice);

enum network_fault any_network_fault(uint64_t *dice);

/* Delays each connection by up to a quarter of the timeout, so that news arrives out of order. */
void skew_network(struct testbed *bed, uint64_t *dice);

/* Every disk takes that long for a sync, or up to twice that. */
void slow_all_disks(struct testbed *bed, usec_t latency);

/* Runs until a new master leads, or for three times the timeout. */
void await_takeover(struct testbed *bed);
