/*
 * The sweep's state, by how long it lasts. An event only records what is owed; a round then works
 * out what is wanted of the devices concerned, and writes the difference.
 */
#pragma once

#include "smd/program/hooks.h"
#include "smd/program/sweep.h"
#include "smd/topology/ask.h"

#define ATTRIBUTES_MAX 14
#define PHASES_MAX 80

/* What the sweep keeps with each port of the view. */
struct port_work {
    struct blocks *job;
    uint32_t failed_in;         /* the pass in which it could not be programmed */
    uint16_t unknown;           /* a bit for each attribute that must be read again */
    uint8_t next_state;         /* that it is being read for */
    bool armed_here;            /* by this master, since it last fell */
    bool unexamined;            /* for hazards, so all that are not accepted are held back */
    hazard_set hazards_counted; /* in this tenure */
};

/* And with each device. */
struct device_work {
    struct lid_range lids; /* that it is being given */
    uint32_t doubts;       /* one more than the tenure's, when it was last told to reregister */
    bool unsettled;        /* as in its node */
    bool owes_signal;      /* its host may not have read MasterSMLID */
    bool refusals_changed; /* its alarm is out of date */
};

/* Work that is owed. Whoever does it clears its bit. */
enum owed {
    OWED_START = 1, /* the tenure has had no step yet, and does not know the time */
    OWED_LOAD = 2,
    OWED_ROUND = 4, /* for a phase that has work of its own */
    OWED_FULL_LOOK = 8,
    OWED_PLAN = 16, /* of every device */
    OWED_ROUTES = 32,
    OWED_REBALANCE = 64,
    OWED_PUT_OFF = 128, /* a plan, after the takeover or the doubt, for what could wait */
    /* Announcements. */
    OWED_HOSTS_MOVED = 256,
    OWED_SUBNET_UP = 512,
    /* A round that neither looks nor routes, and has no rate limit: see `for_tables` in a phase. */
    OWED_TABLES = 1024,
};

/* Starts as zeros. */
struct round {
    const struct phase *phase; /* NULL between rounds */
    bool begun;
    size_t cursor;

    bool tables_only;  /* it is for OWED_TABLES alone */
    bool full;         /* it looks at everything */
    bool eventful;     /* there is something to publish or to write */
    bool outdated;     /* what is wanted changed: it ends as soon as it can, and is run again */
    bool writes_ports; /* other than those of cluster members that are running */
    bool moves_lids;   /* of ports in service */
    uint64_t mark;     /* of what it has published */
    usec_t late_at;    /* if that is not committed by then */
};

/* Records that ports get to see, which must be on disk first. */
struct promises {
    bool unmarked; /* one has changed since `mark` */
    uint64_t mark;
    uint64_t put_off_mark; /* of the first round that was broken off while it waited; or 0 */
};

struct timers {
    usec_t watch_at, swept_at, audit_at;
    size_t audit_cursor;
    size_t audit_left;   /* devices */
    bool audit_features; /* too, once those are done */
    struct backoff refusals;
};

struct hazards {
    bool inheriting;      /* the fabric has never been this cluster's */
    bool resetting_links; /* an operator has changed the number of VLs */
    hazard_set released;  /* by a change of policy, for the next round */
    hazard_set incurred;
    uint64_t causes[HAZARD_COUNT];
    struct finding found[HAZARD_COUNT];
};

/* Zeroed whole when the sweep stops. A survey has one too. */
struct sweep_tenure {
    unsigned owed;
    usec_t began_at;
    bool doubting;
    uint32_t doubts;  /* how often it has begun to */
    unsigned sequels; /* rounds in a row that left work for the next */
    uint16_t sm_lid, linear_top;
    uint16_t further_top; /* the highest LID that a feature has given to a further GUID */
    uint32_t modes;       /* stands for the policy's speeds and widths */
    struct promises promises;
    struct timers timers;
    struct hazards hazards;
};

/* Whether the view is a plain copy of the published topology, in which nothing was observed yet. */
enum copy_state {
    COPY_NONE,
    COPY_BEHIND,    /* nodes have changed since, and their copies are condemned */
    COPY_FOLLOWING, /* it lacks only the nodes in `missing` */
    COPY_WHOLE,     /* and has stayed so for a while */
    COPY_PLANNED,   /* also, nothing is left unfinished, and every device has its directed route */
};

struct sweep {
    struct sm *sm;
    struct fabric *fabric;
    struct sweep_hooks owner;
    struct view *view;
    struct round round;
    struct sweep_tenure tenure;
    void *parts[FEATURE_COUNT]; /* the features' tenures */

    /* What features have declared. Each list ends with NULL or zeros. */
    const struct program_hooks *hooks[FEATURE_COUNT + 1];
    const struct attribute *attributes[ATTRIBUTES_MAX + 1];
    struct phase phases[PHASES_MAX + 1];

    struct fabric_watcher watcher;
    const struct policy *policy_seen;
    hazard_set accepted;
    bool held;
    enum copy_state copy;
    uint64_t *missing; /* published nodes that the view lacks: to be copied, or withdrawn */
    size_t missing_count;
    usec_t surveyed_at; /* NEVER unless the view is still that survey's */
    usec_t allowed_at;  /* a leaky bucket, against storms of rounds */
    uint64_t sweeps;
};

#define FOR_EACH_PROGRAM_HOOK(each, sweep, member)                                                 \
    for (const struct program_hooks *const *each##_at = (sweep)->hooks, *(each);                   \
         ((each) = *each##_at); each##_at++)                                                       \
        if ((each)->member)

static inline struct sweep *sweep_of(const struct device *device)
{
    return device->view->sm->sweep;
}

static inline struct port_work *port_work(const struct port *port)
{
    return port_part(port, FEATURE_PROGRAM);
}

static inline struct device_work *device_work(const struct device *device)
{
    return device_part(device, FEATURE_PROGRAM);
}

static inline void *sweep_part(const struct sweep *sweep, enum feature_id feature)
{
    return sweep->parts[feature];
}

static inline bool sweep_is_leading(const struct sweep *sweep)
{
    return sweep->view->duty > DUTY_SURVEY;
}

static inline uint16_t highest_lid(const struct sweep *sweep)
{
    return MAX(sweep->tenure.linear_top, sweep->tenure.further_top);
}

static inline bool subnet_is_up(const struct sweep *sweep)
{
    return sweep->view->duty >= DUTY_TAKEOVER;
}

/* Whether what can wait should, so that hosts move to this master sooner. */
static inline bool hosts_come_first(const struct sweep *sweep)
{
    return sweep->view->duty == DUTY_TAKEOVER || sweep->tenure.doubting;
}

/* Whether only the clock has asked for the present or the next round. */
static inline bool round_is_routine(const struct sweep *sweep)
{
    return !(sweep->view->news & NEWS_EVENT);
}

/* Whether the round is a takeover's, and trusts the replica. */
bool takeover_inherits(const struct sweep *sweep);

/* For an event: a set of enum owed. */
void sweep_owe(struct sweep *sweep, unsigned work);
/* Returns whether the work was owed, which it is no longer. */
bool sweep_take_owed(struct sweep *sweep, enum owed work);
/* What a round has planned on is no longer what is wanted. */
void sweep_replan(struct sweep *sweep);

bool round_is_eventful(const struct sweep *sweep);
bool round_is_past_looking(const struct sweep *sweep);
bool round_has_sequel(const struct sweep *sweep);

/* As ask_set, but an outdated round sends nothing, and calls no handler. */
void round_set(struct port *port, uint16_t attribute, uint32_t modifier, const uint8_t *data,
               answer_handler *handler);
