/*
 * Which standbys serve hosts, as the master judges. One loses its hosts at once, and gets them back
 * only after a probation, since a move may cost each host a rejoin.
 */
#pragma once

#include "smd/manager/state.h"

/* The first probation. It doubles each time that the standby loses its hosts again. */
#define PROBATION (30 * SECOND)

struct standby {
    uint64_t name_hash; /* 0 in a free slot */
    uint64_t port_guid;
    bool serves;
    usec_t serves_since;
    usec_t lease_due; /* a standby that has only just met this master may lack one until then */
    usec_t fit_since; /* NEVER while it is not */
    unsigned dismissals;
};

/* The feature's state, in struct sm. */
struct servers {
    struct standby standbys[CLUSTER_NODES_MAX]; /* by the replica's slots */
    uint64_t own_name_hash;
    bool was_on;
    /* After a takeover, hosts stay where they were found until this time. Otherwise NEVER. */
    usec_t keep_until;
    bool changed; /* and shares.c has not taken that up */
};

static inline struct servers *servers_of(const struct sm *sm)
{
    return sm->state[FEATURE_SHARING];
}

/* Whether the sweep's view is this tenure's, and tells how ports are and not how they will be. */
bool view_is_in_service(const struct sweep *sweep);

/* The LID at which hosts can reach a member's port, by the sweep's view; or 0. */
uint16_t server_lid(const struct sweep *sweep, uint64_t port_guid);

void servers_inherit(struct manager *manager);
void servers_review(struct manager *manager);
