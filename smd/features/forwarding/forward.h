/*
 * Keeps the switches' forwarding tables equal to the wanted ones. It routes the sweep's view beside
 * the owner's thread, publishes checked tables as intent, writes the blocks that differ in a safe
 * order, and follows multicast membership by itself.
 */
#pragma once

#include "base/job.h"
#include "smd/core/fabric.h"
#include "smd/mad/requests.h"
#include "smd/route/adoption.h"
#include "smd/topology/topology.h"

/* They outlast a tenure. */
struct forward_stats {
    uint64_t routings;
    usec_t routing_time;
    uint64_t lft_blocks_written, mft_blocks_written;
    uint64_t audit_mismatches;
};

/* The sweep's side. All of it is valid for the life of the forwarder. */
struct forward_env {
    struct fabric *fabric;
    struct requests *requests;
    struct job_runner jobs;
    struct forward_stats *stats;
    uint64_t port_guid; /* this node's */
    void *context;
    /* Fills in the path and M_Key of a request to a switch. False if it is out of reach now. */
    bool (*address)(void *context, uint64_t switch_guid, struct smp_request *request);
    /* Whether routes may use the link, as far as this end says; a flapping one is kept out. */
    bool (*link_usable)(void *context, const struct port *port);
    /* Optional. Whether the switch's links are only for its own ports' traffic. */
    bool (*no_transit)(void *context, uint64_t switch_guid);
    /* The LID that a port has when it does not hold master_sm_lid, or 0. */
    uint16_t (*home_lid)(void *context, uint64_t port_guid);
    /* A switch stopped answering, or refused a block: it should be looked at again. */
    void (*switch_failed)(void *context, uint64_t switch_guid);
    /* The tables that the switch is now known not to take: REFUSED_LFT, REFUSED_MFT or none. */
    void (*switch_refuses)(void *context, uint64_t switch_guid, uint8_t tables);
    /* forward_multicast_top changed: the sweep owns SwitchInfo, and writes it. */
    void (*multicast_top_changed)(void *context);
    /* The routes that are about to be written take the place of another manager's. */
    void (*adopted)(void *context, const struct route_adoption *adoption);
};

/*
 * A forwarder lasts for one tenure. Settled tables count as confirmed; unsettled ones, and those
 * whose chunks never arrived, are read back before use.
 */
struct forward *forward_new(const struct forward_env *env);
/* The result of a running job is dropped. */
void forward_free(struct forward *forward);

/*
 * What the switch holds is unknown (0: every switch). The next forward_route sets it right: it
 * reads the table first if one of the switch's ports is Active, and otherwise just writes it.
 */
void forward_distrust(struct forward *forward, uint64_t switch_guid);

/*
 * Routes fabric->topology as it is published now, LIDs included, and writes the difference. It
 * costs little if nothing changed. Called while busy, it runs again afterwards. Nothing else
 * happens in a tenure before the first call.
 *
 * A port that holds master_sm_lid is routed by its home LID, and master_sm_lid goes the way of this
 * node's home LID. Moving it therefore takes no routing, and one block on each switch.
 */
void forward_route(struct forward *forward, bool rebalance);

/* Before the tenure's first forward_route: carries out, and takes over, a standby's plan. */
struct plan;
void forward_move_lid(struct forward *forward, struct plan *plan);

/*
 * Reading a large topology takes long enough to delay heartbeats. So, just before forward_route,
 * call the first of these, and then the second once a step until it returns true.
 */
void forward_begin_preparing(struct forward *forward);
bool forward_prepare(struct forward *forward);

/*
 * Whether forward_route's tables are still on their way to the switches. A switch that fails is not
 * waited for: it is asked again at intervals, and finished when it answers.
 */
bool forward_is_busy(const struct forward *forward);

/* Makes it busy until the multicast trees, as they are wanted now, have reached the switches. */
void forward_await_trees(struct forward *forward);

/* Whether multicast trees are on their way, too. */
bool forward_is_idle(const struct forward *forward);

/* The value for MulticastFDBTop. */
uint16_t forward_multicast_top(const struct forward *forward);

/* Reads the tables back at a gentle pace, and mends what differs. */
void forward_audit(struct forward *forward);

/* Records are written only in here. It may submit requests, so step those afterwards. */
usec_t forward_step(struct forward *forward, usec_t now);
