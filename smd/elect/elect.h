/*
 * Who is master. The fabric decides, by SMInfo: one master for each connected subnet. The replica's
 * heartbeats say who is alive and how fresh, which makes the decision fast.
 * docs/contributors/protocol.md has the rules, and replica/times.h the times. Each file uses only
 * those before it:
 *
 *   sminfo             what a node says of itself, on each of the two networks
 *   watch              polls over the fabric
 *   state.h, role      the election's state, and what others may ask of it
 *   members            which other managers are there, and how they rank; which ports to poll
 *   lost_link          a master whose link is down, as its standbys see that
 *   self               whether this node could lead; its state; the start and end of its tenure
 *   handover, master   what a master decides
 *   standby            what the others decide
 *   status, elect      status and alarms; the step that drives it all, and SMInfo from outside
 */
#pragma once

#include "replica/replica.h"
#include "smd/core/sm.h"
#include "smd/elect/handover.h"
#include "smd/elect/role.h"
#include "smd/elect/status.h"
#include "smd/topology/topology.h"

/* What the election asks of the rest of the node. */
struct elect_hooks {
    void *context;
    /* A read-only discovery, which ends in elect_on_discovered. */
    void (*survey)(void *context);
    void (*cancel_survey)(void *context);
    const struct topology *(*view)(void *context);
    /* A tenure starts, in doubt if there is a reason. The replica leads already. */
    void (*lead)(void *context, const char *doubt);
    /* The tenure ends. If `orderly`, our state is the successor's, and may go on serving reads. */
    void (*step_down)(void *context, bool orderly);
    void (*doubt)(void *context, const char *reason);
    /* Whether the sweep must keep from writing. */
    void (*hold)(void *context, bool hold);
    /* Whether every SA request that was taken has been answered. */
    bool (*is_drained)(void *context);
};

struct elect_env {
    const char *name;
    struct fabric *fabric;
    struct replica *replica;
    struct mad_sender sender;
    struct elect_hooks hooks;
    bool disabled; /* at first, as if by SMInfo */
};

/* What the node knows and the election cannot. Filled in before each step. */
struct elect_facts {
    uint8_t priority;
    bool drained;
    bool stopping;
    bool store_lost;
    bool installing; /* the replica holds part of a snapshot, so nothing may be decided */
    bool log_stalled;
    bool has_tables;
    bool subnet_up;
    bool hosts_moved;
    bool busy;
    struct spare_port spare;
    const char *objection; /* to drawing the fabric away from another manager; or NULL */
};

struct elect *elect_new(const struct elect_env *env);
void elect_free(struct elect *elect);

/* With NULL there is no port, and `why` says why. Takes effect at the next step. */
void elect_set_port(struct elect *elect, const struct sm *sm, const char *why);

/* Before anything else is done at a new time, to notice whether the node has stalled. */
void elect_wake(struct elect *elect, usec_t now);

void elect_on_discovered(struct elect *elect, usec_t now);

usec_t elect_step(struct elect *elect, usec_t now, const struct elect_facts *facts);

/* Answers an SMInfo Get, or obeys a Set. */
void elect_on_request(struct elect *elect, usec_t now, const struct mad_in *mad);
