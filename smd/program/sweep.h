/*
 * Discovers the fabric and, on the master, programs it. Its view (smd/topology/view.h)
 * is what the hardware said; the master publishes it to fabric->topology.
 */
#pragma once

#include "base/finding.h"
#include "smd/config/hazards.h"
#include "smd/core/sm.h"
#include "smd/mad/requests.h"
#include "smd/topology/topology.h"

/* What the sweep tells the rest of the node. These may call sweep_hold, and no other below. */
struct sweep_hooks {
    void *context;
    /*
     * The view changed by discovery, or a port's IsSM did, and nothing has been published or
     * written since. This is the moment to look for other SMs, and to hold the sweep meanwhile.
     */
    void (*discovered)(void *context);
    /* Every end port that answers now points at this master. Once for each sweep_lead. */
    void (*hosts_moved)(void *context);
    /* All that the latest sweep_verify asked for is done. */
    void (*verified)(void *context);
    /* An end port became usable, or left. Called before the change is logged as settled. */
    void (*port_changed)(struct sm *sm, uint64_t port_guid, bool in_service);
    /* A trap arrived, and was repressed. `notice` is its 64 bytes. */
    void (*trap)(struct sm *sm, uint16_t source_lid, const uint8_t *notice);
};

struct sweep *sweep_new(struct sm *sm, struct sweep_hooks hooks);
void sweep_free(struct sweep *sweep);

/* Not on a master: discovers afresh, writing and publishing nothing. Ends in `discovered`. */
void sweep_survey(struct sweep *sweep);
const struct topology *sweep_view(const struct sweep *sweep);

/*
 * Between tenures and surveys: makes the view a copy of the replica, so that a takeover has only
 * later changes to copy. It works in slices, and returns whether it has finished.
 */
bool sweep_get_ready(struct sweep *sweep);

/*
 * A tenure starts. Not in doubt, it takes the view from the replica, does no discovery, points
 * switches and then hosts at itself, settles what was unsettled, and audits at leisure. In doubt it
 * does sweep_verify's work, from the survey's view if one has only just finished.
 */
void sweep_lead(struct sweep *sweep, bool in_doubt);

/* Doubt: sweeps everything, adopts LIDs, trusts no table, and asks every port to reregister. */
void sweep_verify(struct sweep *sweep);

/* Ends a tenure or a survey at once. Nothing more is sent, and nothing written to the fabric. */
void sweep_stop(struct sweep *sweep);

/* While held it may read, but sends no Set and publishes nothing. */
void sweep_hold(struct sweep *sweep, bool hold);

/* Whether the published topology may be served: at once, or in doubt after the first discovery. */
bool sweep_is_serving(const struct sweep *sweep);

/* An operator asks for a full sweep and an audit, perhaps with all routes balanced anew. */
void sweep_request(struct sweep *sweep, bool rebalance);

/* The hazards that are not held back, and raise no alarm. */
void sweep_accept(struct sweep *sweep, hazard_set hazards);

/* What this tenure has found so far, accepted or not. */
const struct finding *sweep_hazard(const struct sweep *sweep, enum hazard hazard);

void sweep_on_trap(struct sweep *sweep, usec_t now, const struct mad_in *mad);

/* Does a bounded amount of work. Returns when it next needs a call, which may be `now`. */
usec_t sweep_step(struct sweep *sweep, usec_t now);

struct sweep_status {
    bool subnet_up;    /* this tenure has brought the fabric up, or inherited it so */
    bool busy;         /* wanted and confirmed state may differ */
    bool isolated;     /* its own link is down, or the first switch silent: it publishes nothing */
    const char *phase; /* for a person */
    uint64_t sweeps;   /* finished since the process started */
    uint64_t smps_sent, smps_lost;
};
struct sweep_status sweep_status(const struct sweep *sweep);
