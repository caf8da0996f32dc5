/* The election's state, shared by its parts. */
#pragma once

#include "replica/state.h"
#include "smd/config/policy.h"
#include "smd/elect/elect.h"
#include "smd/elect/watch.h"

/* What the election knows of another member. */
struct member_view {
    struct standing standing;
    uint64_t note_version;
    uint64_t name_hash;
    uint64_t superseded_seen;
    uint64_t leads_seen;
    uint64_t tried; /* the epoch whose M_Keys we have tried in this lockout, or 0 */
    usec_t leads_since;
    usec_t answered_at; /* as master, on the fabric; kept when the route to it is gone */
};

struct survey {
    bool running;
    usec_t started_at;
    usec_t finished_at;
};

/* Where the watched ports and their routes come from. */
struct poll_routes {
    bool from_view; /* else from the replica */
    const struct topology *topology;
    uint64_t version;
    uint64_t members; /* the sum of their port GUIDs */
    usec_t found_at;
};

struct tenure_state {
    usec_t since;
    usec_t vacancy_seen_at;
    bool held;
    struct cable_end far_end; /* where all of the sweep's directed routes begin */

    bool unconfirmed;
    usec_t stalled_at;
    uint32_t must_confirm; /* slots */

    bool handing_over;
    usec_t handover_since;
    int successor;           /* a slot, or -1 */
    uint64_t foreign_target; /* a port GUID, if there is no slot */
    char handover_reason[96];

    usec_t unfit_since;
    usec_t rival_since; /* NEVER without one */
    bool defending;     /* against a rival outside the cluster, with the highest priority */
    usec_t misdirected_since;
};

/* A Handover to another SM, repeated until it answers. */
struct handover_smp {
    uint64_t port_guid;
    usec_t first_at;
    usec_t next_at;
    unsigned left;
};

struct elect {
    struct elect_env env;
    struct elect_facts facts;
    uint64_t name_hash;
    usec_t now;
    usec_t timeout;
    usec_t deadline;
    usec_t started_at;
    bool started;

    const struct sm *sm; /* NULL without a port */
    bool port_changed;
    struct local_port port;
    char no_port_why[128];
    struct watch watch;
    struct poll_routes routes;
    struct survey survey;
    usec_t port_down_since;
    usec_t port_down_at; /* the last time that it was seen so */
    usec_t port_works_since;
    bool port_is_lost;
    usec_t polled_at; /* by an smd; or the last time that no poll could be expected */

    struct standing own, announced;
    struct member_view members[CLUSTER_NODES_MAX];
    uint32_t activity;
    usec_t next_review;
    struct log_limit complaints;

    /* While not master. */
    bool disabled;
    bool invited;       /* another SM has handed the fabric to us */
    bool after_foreign; /* the last master that it saw was outside the cluster */
    usec_t wants_role_until;
    usec_t vacant_since; /* NEVER while there is a master */
    usec_t following_since;
    usec_t hold_off_until;
    usec_t announce_until; /* `offer_to` and `superseded` end then */
    usec_t behind_since;
    usec_t master_seen_at;
    usec_t link_down_since;   /* the master's, as its switch shows; or NEVER */
    uint64_t link_lost_epoch; /* of the last master that was taken for dead by its link */
    usec_t next_trap_at;
    usec_t next_misdirection_at;
    struct handover_smp handover_smp;

    struct tenure_state tenure;
};

/* A walk over the other members, as slots. */
#define FOR_EACH_PEER(elect, slot)                                                                 \
    for (int(slot) = next_peer(elect, -1); (slot) >= 0; (slot) = next_peer(elect, slot))

/* NULL for a free slot, and for -1. */
static inline const struct peer *peer_at(const struct elect *elect, int slot)
{
    return replica_peer(elect->env.replica, (size_t)slot);
}

static inline int next_peer(const struct elect *elect, int slot)
{
    uint32_t rest = elect->env.replica->slots >> (slot + 1);

    return rest ? slot + 1 + __builtin_ctz(rest) : -1;
}

static inline const struct standing *standing_at(const struct elect *elect, int slot)
{
    return &elect->members[slot].standing;
}

static inline usec_t time_of(const struct elect *elect, enum failover_time time)
{
    return failover_time(elect->timeout, time);
}

static inline const struct topology *view_of(const struct elect *elect)
{
    return elect->env.hooks.view(elect->env.hooks.context);
}

static inline void doubt(struct elect *elect, const char *reason)
{
    elect->env.hooks.doubt(elect->env.hooks.context, reason);
}

static inline const struct policy *policy_of(const struct elect *elect)
{
    return elect->env.fabric->policy;
}

static inline bool is_leased(const struct elect *elect)
{
    return elect->now < replica_lease_end(elect->env.replica);
}

/* Whether the time has come. If not, the next step is no later than that. */
static inline bool reached(struct elect *elect, usec_t time)
{
    if (elect->now < time)
        elect->deadline = MIN(elect->deadline, time);
    return elect->now >= time;
}
