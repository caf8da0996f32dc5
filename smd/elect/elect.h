/*
 * Who is master. The fabric decides, by SMInfo: one master for each connected subnet. The replica's
 * heartbeats say who is alive and how fresh, which makes the decision fast. docs/failover.md has
 * the rules.
 */
#pragma once

#include "replica/replica.h"
#include "smd/core/fabric.h"
#include "smd/elect/standing.h"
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
    /* It ends. If `orderly`, our state is the successor's, and may go on serving reads. */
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
    const char *objection; /* to drawing the fabric away from another manager; or NULL */
};

struct elect *elect_new(const struct elect_env *env);
void elect_free(struct elect *elect);

/* With NULL there is no port, and `why` says why. Takes effect at the next step. */
void elect_set_port(struct elect *elect, const struct local_port *port, const char *why);

/* Before anything else is done at a new time: it notices whether the node has stalled. */
void elect_wake(struct elect *elect, usec_t now);

/* An SMInfo request, or the answer to one of the election's own SMPs. */
void elect_on_request(struct elect *elect, usec_t now, const struct mad_in *mad);
void elect_on_answer(struct elect *elect, usec_t now, const struct mad_in *mad);
void elect_on_discovered(struct elect *elect, usec_t now);

usec_t elect_step(struct elect *elect, usec_t now, const struct elect_facts *facts);

bool elect_is_master(const struct elect *elect);

/* A master that is neither handing over nor unsure of its tenure. */
bool elect_takes_writes(const struct elect *elect);

/* The master that this node follows, if it is alive, and what it last said; or NULL. */
const struct peer *elect_leader(const struct elect *elect, const struct standing **standing);

/* Whether it could take over at once from a master that has nothing to do, and needs no survey. */
bool elect_is_at_rest(const struct elect *elect);

/* Whether it stands by under a manager outside the cluster; and whether that was the last master.
 */
bool elect_is_under_foreign(const struct elect *elect);
bool elect_succeeds_foreign(const struct elect *elect);

/* Whether some other member is master, or could become it. */
bool elect_has_successor(const struct elect *elect);

/* As manager_hand_over. */
const char *elect_hand_over(struct elect *elect, const char *node, bool dry_run,
                            struct error *error);

/* As manager_hand_out. */
bool elect_hand_out(struct elect *elect, uint64_t port_guid, bool dry_run, struct error *error);

/* Fills in all but the takeover's times. The nodes' names and priorities are set already. */
void elect_status(const struct elect *elect, usec_t now, struct manager_status *status);

/* When the master before the present one was last known to be alive. */
usec_t elect_master_lost_at(const struct elect *elect);
