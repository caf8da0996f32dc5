/* Every node counts the leases of services down, and the master ends them. */
#pragma once

#include "base/sorted.h"
#include "smd/core/sm.h"

/* The feature's state. */
struct leases {
    struct sorted_pass pass;
    bool restating; /* the pass also rewrites each lease */
    usec_t due;     /* for the next pass */
};

/* Writes what is left of each lease, which a node that has just got the record cannot know. */
void leases_restate(struct sm *sm);

usec_t leases_step(struct sm *sm, usec_t now);
