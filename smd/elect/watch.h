/*
 * Polls, by directed route, what the election must know: this node's port, the node at the other
 * end of its cable, every other SM's port, and the switch port that faces the master. Polls are
 * unqueued requests, so that none waits behind a sweep.
 */
#pragma once

#include "smd/core/sm.h"
#include "smd/elect/sminfo.h"
#include "smd/topology/topology.h"

#define WATCHED_SMS_MAX 48

struct poll {
    struct dr_path paths[2];
    unsigned path_count;
    unsigned sent_count;
    unsigned key_index; /* of the M_Key that last worked */
    usec_t timeout;     /* the failover timeout, as of the latest poll */
    usec_t next_at;
    bool hurry; /* poll much faster */

    usec_t since;           /* silence counts from here, or from the latest answer */
    usec_t answered_at;     /* LONG_AGO if it never did */
    usec_t asked_at;        /* when the poll that got the latest answer or refusal was sent */
    unsigned unanswered;    /* polls since then */
    bool refused;           /* the latest word was an error: nothing serves SMInfo there */
    unsigned undeliverable; /* polls in a row that came back at once */
};

struct cable_end {
    uint64_t node_guid; /* 0 if unknown */
    uint8_t port;
};

struct watched_sm {
    uint64_t port_guid; /* 0: a free slot */
    struct poll poll;
    struct sm_info info; /* as last answered */
    usec_t found_at;
    usec_t commanded_at;          /* when it last answered a Set */
    bool was_silent;              /* judged so since that answer */
    bool kept;                    /* by the watch_adopt that is running */
    struct cable_end switch_port; /* at the other end of its cable, if there is such a port */
};

struct watched_link {
    struct cable_end end;
    struct poll poll;
    usec_t interval; /* without an answer from the SM's own port, after which the link is read */
    usec_t sent_at;  /* the latest poll */
    usec_t up_at;    /* that port's latest answer. Without one, this may be the wrong link */
    bool has_fallen; /* it was up, and the switch that it belongs to now shows it down */
};

struct watch {
    struct requests *requests;
    const struct fabric *fabric;
    struct local_port port;

    struct poll local;
    uint8_t port_info[PORT_INFO_SIZE];
    struct poll neighbour;
    struct cable_end far_end; /* as the neighbour last answered */
    struct watched_link link;
    struct watched_sm sms[WATCHED_SMS_MAX];
    size_t sm_end; /* no slot from here on is in use */
};

#define FOR_EACH_SM(watch, sm)                                                                     \
    for (struct watched_sm * (sm) = watch_next(watch, NULL); (sm); (sm) = watch_next(watch, sm))

struct watched_sm *watch_next(const struct watch *watch, const struct watched_sm *after);
struct watched_sm *watch_find(const struct watch *watch, uint64_t port_guid);

void watch_init(struct watch *watch, usec_t now, const struct sm *sm);

/*
 * Watches the topology's ports that show IsSM, and those of `members`, if there is a route to them.
 * Without `new_routes`, ports that are watched already keep theirs.
 */
void watch_adopt(struct watch *watch, usec_t now, const struct topology *topology,
                 const uint64_t *members, size_t member_count, bool new_routes);

/* From now on `link` is that of this SM's port, as its switch shows it. With NULL, it is none. */
void watch_link_of(struct watch *watch, usec_t now, const struct watched_sm *sm);

/* Polls every other SM at once, and counts its silence anew. */
void watch_restart_sms(struct watch *watch, usec_t now);

/* Sends the polls that are due, marked with our name. Returns when more are. */
usec_t watch_step(struct watch *watch, usec_t now, usec_t timeout, uint64_t name_hash);

/* Sends an SMInfo Set. Its answer counts as a poll's. */
void watch_command(struct watch *watch, usec_t now, usec_t timeout, struct watched_sm *sm,
                   enum sm_command command, const struct sm_info *self);

/* Tells the master that our port points to, by trap 144, to look at our priority. */
void watch_send_priority_trap(struct watch *watch);

static inline usec_t poll_quiet_since(const struct poll *poll)
{
    return MAX(poll->since, poll->answered_at);
}
