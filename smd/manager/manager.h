/*
 * All the logic of one node: replica, election, sweep and SA, wired together with no I/O. The
 * daemon connects it to libibumad, ZeroMQ and LMDB, and the simulator to models of them.
 *
 * Deliver any number of events, then call manager_step; call it again no later than it asks.
 */
#pragma once

#include "base/batch.h"
#include "base/job.h"
#include "replica/link.h"
#include "smd/config/hazards.h"
#include "smd/ib/mad.h"
#include "smd/manager/access.h"

/* None of these calls back into the manager from inside. */
struct manager_io {
    struct mad_sender mads;
    struct job_runner jobs;
    void *context;
    /* Takes the message, and sends it by every path. */
    void (*send_to_peer)(void *context, const char *peer, struct bytes message);
    /* Takes the batch. There is one at a time, and each ends in manager_on_written. */
    void (*write)(void *context, struct batch *batch);
};

struct manager_member {
    const char *name;
    uint8_t priority;
    bool has_second_address;
};

struct manager_settings {
    const char *name;
    const struct manager_member *members; /* this node too; copied */
    size_t member_count;
    const struct policy *policy; /* from this node's files; borrowed */
    hazard_set accepted_hazards;
    bool inactive; /* it starts in the state NotActive */
    uint64_t seed; /* random: epochs are drawn from it */
};

struct manager *manager_new(const struct manager_settings *settings, const struct manager_io *io);
void manager_free(struct manager *manager);

/* Before the first step: each record of the store. False if one cannot be understood. */
bool manager_load(struct manager *manager, struct bytes key, struct bytes value);

/* Before the first step: the store was damaged and set aside, so any other node ranks higher. */
void manager_store_lost(struct manager *manager, const char *why);

/* While its log takes no lines, a standby ranks last. A master stays. */
void manager_set_log_stalled(struct manager *manager, bool stalled);

/* The port is open, with issm held; or, with NULL and a reason, there is none. */
void manager_set_port(struct manager *manager, const struct local_port *port, const char *why);

/* Whether this node's address for that replication path may be on IPoIB. */
void manager_set_path_over_fabric(struct manager *manager, unsigned path, bool over_fabric);

/* After a reload. The earlier policy may be freed once this returns. */
void manager_set_members(struct manager *manager, const struct manager_member *members,
                         size_t count);
void manager_accept_hazards(struct manager *manager, hazard_set hazards);
void manager_set_own_policy(struct manager *manager, const struct policy *policy);

void manager_on_mad(struct manager *manager, usec_t now, const struct mad_in *mad);
void manager_on_peer_message(struct manager *manager, usec_t now, unsigned path,
                             struct bytes message);
void manager_on_link(struct manager *manager, usec_t now, const char *peer, unsigned path,
                     enum link_event event);
/* `failure` is NULL if the batch is on disk. */
void manager_on_written(struct manager *manager, usec_t now, const char *failure);

/* Returns when it next needs a call, which may be `now`. */
usec_t manager_step(struct manager *manager, usec_t now);

/* Hands over if it can, and lets hosts move. The process may exit once manager_has_stopped. */
void manager_shut_down(struct manager *manager, usec_t now);
bool manager_has_stopped(const struct manager *manager);

/*
 * On the master: starts a handover to `node`, or with NULL to the best standby, whose name it
 * returns. That is over when status shows that node as master, with hosts_moved. With `dry_run` it
 * only checks. Returns NULL, with a reason, if it cannot be done.
 */
const char *manager_hand_over(struct manager *manager, usec_t now, const char *node, bool dry_run,
                              struct error *error);

/*
 * On the master: likewise, to the standby at a port outside the cluster. No member takes the fabric
 * back while that manager lives.
 */
bool manager_hand_out(struct manager *manager, usec_t now, uint64_t port_guid, bool dry_run,
                      struct error *error);
