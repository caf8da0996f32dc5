/*
 * What the parts of the sweep share. Events only mark what must be read again. A round then reads
 * it, works out what is wanted of the devices concerned, and writes the difference (round.c).
 */
#pragma once

#include "base/log.h"
#include "base/slice.h"
#include "smd/config/policy.h"
#include "smd/features/forwarding/forward.h"
#include "smd/features/lids/lids.h"
#include "smd/features/partitions/found_tables.h"
#include "smd/features/partitions/partitions.h"
#include "smd/program/sweep.h"

/* What the sweep knows of a port of the view, beside what is published. */
struct notes {
    struct port *port;
    struct device *device; /* NULL only for an adapter's unused port 0 */

    uint32_t read_in;   /* the round in which PortInfo was last seen */
    uint32_t failed_in; /* the round in which it could not be programmed */
    bool stale;         /* must be read before anything is decided by it */
    bool recheck;       /* believed right, but must be seen once more before it is settled */
    bool pkeys_stale, guids_stale;
    bool no_pkeys;        /* it refused to show a P_Key table */
    bool aliases_pending; /* they changed after this round's commit */
    bool fdr10_asked;
    uint32_t refused_modes; /* the policy's speeds and widths, if it would not take them */
    uint8_t fdr10_told;     /* the policy value that it was last given */

    /* Of a port that probes leave by. */
    bool unprobed;          /* what is at the far end must be asked */
    bool unresolved;        /* it is up, but nothing usable answered */
    bool suspect;           /* a switch did not answer by this link */
    uint64_t rejected_guid; /* what answered and was held out */
    uint64_t claim_guid;    /* what answered, while it is being told from a duplicate */
    uint8_t claim_port;

    bool shunned;  /* routes keep off its link, if its switch is bypassed */
    bool fell;     /* this end saw the link reset, and the other has not yet */
    uint8_t falls; /* of the link, since `first_fall` */
    usec_t first_fall, last_fall;
    uint64_t flapping_peer; /* to name it while the link is down */
    uint8_t flapping_port;

    bool unexamined;            /* for hazards, so all that are not accepted are held back */
    hazard_set hazards_counted; /* in this tenure */
    uint64_t grant_hash;        /* of the P_Keys that it was last found to be granted, or 0 */

    uint16_t cursor, qos_cursor; /* how far a job of several requests has come */
    uint8_t qos_refused;         /* so far in that job */
    struct port_qos *qos_held;   /* likewise: what the port holds instead */
};

/* The unit of work: an end port, which on a switch brings the external ports with it. */
struct device {
    struct sweep *sweep;
    struct port *end;
    struct lid_range lids;
    uint32_t seat;  /* scratch, for seating_arrange */
    uint64_t m_key; /* what it is believed to hold */

    struct port *uplink; /* of a switch: the port, nearer to us, that SMPs to it leave by */
    uint8_t hops;
    struct dr_path path; /* to it, as last traced: ask reach_path */
    uint64_t path_version;

    /* Reading. */
    bool due, queued;
    bool check_due; /* see whether PortStateChange is set */
    bool switch_stale, description_stale;
    bool vendor_due;
    unsigned asking;       /* requests without a result yet */
    uint32_t confirmed_in; /* the round in which its route was seen to lead to it */
    uint32_t looked_by;    /* a hash of that route */
    uint8_t looks, misses; /* in this round */
    bool unjudged;         /* the latest look has not been weighed yet */
    bool heard;            /* during the latest look */

    /* Writing. */
    bool in_round;
    bool only_checked; /* it is in the round for nothing but a look at its PortStateChange */
    bool dirty;        /* differs from what is published */
    bool unsettled;    /* as in its node */
    bool has_change;   /* PortStateChange was seen, and is ours to clear */
    bool distrusted;   /* the forwarder must be told */
    bool gone;
    bool no_multicast_top, no_optimized_mapping; /* it advertises them, but has refused them */
    uint32_t doubts; /* one more than the sweep's count, when it was last told to reregister */

    /* Trouble. */
    bool failed; /* in this look, or later in this round */
    bool reported;
    uint8_t failures; /* rounds in a row */
    const char *failed_at;
    bool refusals_changed; /* its alarm is out of date */
    bool bypassed;         /* a switch that does not take its routes, and that they go round */
    struct device *part;   /* scratch, for refusals_plan_detours */
};

struct device_list {
    struct device **items;
    size_t count, capacity;
};

enum sweep_mode {
    MODE_STOPPED,
    MODE_SURVEY,
    MODE_LEAD,
};

/* Whether the view is a plain copy of the published topology, in which nothing was observed yet. */
enum copy_state {
    COPY_NONE,
    COPY_BEHIND,    /* nodes have changed since, and their copies are condemned */
    COPY_FOLLOWING, /* it lacks only the nodes in `guids` */
};

/* What a round has published, and must wait for before it writes. */
struct intent {
    uint64_t mark;
    bool promised;         /* a record that ports get to see has changed since `promise_mark` */
    uint64_t promise_mark; /* it must be on disk */
    uint64_t put_off_mark; /* of the first round that was broken off while it waited; or 0 */
    usec_t late_at;
    bool writes_ports;  /* other than those of members that are running */
    bool moves_lids;    /* of ports in service */
    bool routing_ahead; /* of the commit, and so of the links that it will bring up */
};

struct round {
    const struct phase *phase; /* NULL between rounds */
    bool begun;
    size_t cursor;
    uint32_t number;
    struct device_list devices;

    bool routine;  /* started by a timer, and nothing was found so far */
    bool eventful; /* there is something to publish or to write */
    bool outdated; /* what is wanted changed: it ends as soon as it can, and is run again */
    struct intent intent;
    unsigned sequels;  /* rounds in a row that left work for the next */
    usec_t allowed_at; /* a leaky bucket, against storms */
};

struct patrol {
    usec_t watch_at, swept_at, retry_at, audit_at, calm_at;
    usec_t retry_interval;
    usec_t silent_at; /* no silent device is to be asked again before */
    usec_t refusals_at, refusals_interval;
    unsigned retries;
    bool stranger; /* a trap came from a LID that we do not know */
    size_t audit_cursor;
    size_t audit_left; /* devices */
    bool audit_tables; /* of switches too, once those are done */
};

/* All but `accepted` last for a tenure. */
struct hazards {
    hazard_set accepted;
    bool inheriting;      /* the fabric has never been this cluster's */
    bool resetting_links; /* an operator has changed the number of VLs */
    hazard_set released;  /* by a change of policy, for the next round */
    hazard_set incurred;
    bool any_unread; /* as of this round: */
    uint32_t unread_round;
    uint64_t causes[HAZARD_COUNT];
    struct finding found[HAZARD_COUNT];
    struct route_adoption adoption;
};

/* It lasts for one round. */
struct reclaim {
    unsigned noted_lids;
    struct absentee *absentees; /* longest absent first; NULL until a port finds no LID free */
    size_t count, next[LMC_MAX + 1];
};

/* P_Key tables on their way into the policy. */
struct isolation {
    bool shown;
    struct found_tables tables;
    struct found_parsing *parsing;
};

struct sweep {
    struct sweep_env env;
    struct fabric *fabric;
    struct requests *requests;
    struct forward *forward;
    struct fabric_watcher watcher;
    const struct policy *policy_seen;
    enum sweep_mode mode;
    usec_t now;
    bool held;

    struct topology *view;
    enum copy_state copy;
    struct device *own; /* NULL until the local port has answered */
    struct device_list all, queue;
    size_t queue_head;
    struct query *queries;
    bool routes_broken; /* some switch lost its uplink */
    bool routes_aged;   /* better ones may exist */
    uint64_t uplink_resets;
    uint64_t *guids; /* the nodes to load or to withdraw */
    size_t guid_count;
    usec_t surveyed_at, led_at;

    struct round round;
    struct patrol patrol;
    struct hazards hazards;
    struct isolation isolation;
    struct reclaim reclaim;

    /* Owed to the next round, or to the one that is running. */
    bool load, full, replan, rebalance, reroute, quarantines_changed, multicast_top_due;
    bool view_changed;   /* the election has not been told */
    bool links_changed;  /* something may have become unreachable */
    bool lids_changed;   /* `sm_lid` and `linear_top` may be out of date */
    bool departed;       /* some published node may have left the view */
    bool routes_changed; /* since the takeover, or its predecessor left them unsettled */
    bool taking_over, doubting, distrust_all, owes_hosts_moved, owes_subnet_up;

    bool starting, forwarding, serving, subnet_up, isolated;
    uint16_t sm_lid, linear_top, multicast_top;
    uint32_t next_lid[LMC_MAX + 1];
    uint64_t sweeps;
    uint32_t doubts;
    struct log_limit link_log, trap_log, lid_log, trouble_log;
    struct pkey_set pkey_set; /* scratch */
};

static inline struct notes *notes_of(const struct port *port)
{
    return &port->node->notes[port->number];
}

static inline struct device *device_of(const struct port *port)
{
    return notes_of(port)->device;
}

static inline bool is_switch(const struct port *port)
{
    return port->node->type == NODE_SWITCH;
}

/* A device's ports are consecutive, from its end port on. */
static inline struct port *device_ports_end(const struct device *device)
{
    return device->end + 1 + (is_switch(device->end) ? device->end->node->port_count : 0);
}

#define FOR_EACH_PORT(each, device)                                                                \
    for (struct port * (each) = (device)->end; (each) < device_ports_end(device); (each)++)

static inline struct device_id id_of(const struct device *device)
{
    return (struct device_id){device->end->node->guid, device->end->number};
}

static inline bool device_is_silent(const struct device *device)
{
    const struct health *health = &device->sweep->requests->health;

    return health->devices && health_of(health, id_of(device)) == HEALTH_SILENT;
}

static inline const struct policy *policy_of(const struct device *device)
{
    return device->sweep->fabric->policy;
}

/* device.c: the devices of the view, and what is owed to each. */

enum {
    LOOK_CHECK = 1, /* a switch's PortStateChange, and its ports only if that is set */
    LOOK_PORTS = 2, /* every PortInfo, and SwitchInfo */
    LOOK_LINKS = 4, /* what is at the far end of each link, even one that stayed up */
    LOOK_DESCRIPTION = 8,
    LOOK_PKEYS = 16,
    LOOK_TABLES = 32, /* QoS and GUIDInfo */
    LOOK_EVERYTHING = 63,
};

void device_list_add(struct device_list *list, struct device *device);
void devices_attach(struct sweep *sweep, struct node *node);
void devices_reset(struct sweep *sweep);
/* The node stays in the view until devices_drop_gone. */
void devices_condemn(const struct node *node);
void devices_drop_gone(struct sweep *sweep);
/* The same for as long as the slice lasts. Returns whether none is left. */
bool devices_drop_some_gone(struct sweep *sweep, struct slice *slice);
/* Takes what is unreachable out of the view. No request may be outstanding. */
void devices_prune(struct sweep *sweep);
void device_mark(struct device *device, unsigned what);
/* Marks it, and queues it for a look. With 0, what is marked already is read. */
void device_want(struct device *device, unsigned what);
void device_enqueue(struct device *device);
void device_enrol(struct device *device);
void devices_enrol_all(struct sweep *sweep);
/* After looking: switches that had nothing to tell leave the round. */
void devices_dismiss_unchanged(struct sweep *sweep);
/* Enough was read for it to be published. */
bool device_is_known(const struct device *device);
/* Whether others may be sending to the LID that it holds. */
bool device_carries_traffic(const struct device *device);
/* Whether a member of the cluster manages the fabric through this end port. */
bool port_is_members(const struct port *port);
/* It is silent, or has failed too often to be tried again at once. */
bool device_is_troubled(const struct device *device);
void device_fail(struct device *device, const char *what);
/* For messages: the link by which its switch is reached, or else the port's own. */
struct place place_of(const struct port *port);
/* At the end of a round: reports trouble or its end, and arranges another try. */
void device_judge(struct device *device);

/* reach.c: directed routes. */

bool reach_path(struct device *device, struct dr_path *path);
bool reach_beyond(const struct port *exit, struct dr_path *path);
bool is_reachable(struct device *device);
void reach_forget(struct sweep *sweep);
void reach_recompute(struct sweep *sweep);
/* The device next to it on the way to us, or NULL. */
struct device *reach_parent(const struct device *device);
bool reach_is_isolated(const struct sweep *sweep);

/* ask.c: requests, with the right M_Key. A handler may be called at once, if there is no route. */

typedef void answer_handler(struct notes *notes, const struct mad_result *result);
void ask_get(struct notes *notes, uint16_t attribute, uint32_t modifier, answer_handler *handler);
void ask_set(struct notes *notes, uint16_t attribute, uint32_t modifier, const uint8_t *data,
             answer_handler *handler);
/* NodeInfo of whatever is at the end of `path`; `expected` may be NULL. */
void ask_who(struct notes *notes, const struct dr_path *path, const struct device *expected,
             answer_handler *handler);
void ask_local_node(struct sweep *sweep,
                    void (*handler)(struct sweep *, const struct mad_result *));
void ask_cancel(struct sweep *sweep);
uint64_t ask_key(const struct sweep *sweep, const struct device *device);

/* look.c: reading devices. */

/* Wants every device on the way to this one. */
void look_at_ancestors(const struct device *device, unsigned of_switches, unsigned of_adapter);
void look_begin(struct sweep *sweep);
/* Returns whether all has been read. */
bool look_step(struct sweep *sweep);
void look_take_switch_info(struct device *device, const uint8_t *data, bool after_set);

/* observe.c: what a PortInfo says of the link. */

uint32_t port_info_modifier(const struct port *port);
void observe_port(struct notes *notes, const struct mad_result *result);
void observe_restart(struct device *device);
void link_drop(struct port *port);
void link_make(struct port *exit, struct port *entry);

/* probe.c: who is at the far end. */

void probe(struct notes *exit);
void probe_local_node(struct sweep *sweep);
void probe_forget_trouble(struct notes *exit);

/* flaps.c: quarantines. */

void flaps_count_fall(struct port *port);
void flaps_judge(struct device *device);
/* Lifts the quarantines that are over. Returns when to look again. */
usec_t flaps_lift_calm(struct sweep *sweep);
void flaps_apply_quarantines(struct sweep *sweep);
bool link_is_cut_off(const struct port *port);
bool link_is_held(const struct port *port);
bool link_is_sound(const struct port *port);

/* refusals.c: tables that a port would not take. */

/* Of `tables`, it now refuses just `refused`. */
void refusal_note(struct port *port, uint8_t tables, uint8_t refused);
void refusals_from_forwarder(struct device *device, uint8_t refused);
void refusals_judge(struct device *device);
void refusals_retry(struct sweep *sweep);
/* Before routing: decides what link_is_usable says of the links of refusing switches. */
void refusals_plan_detours(struct sweep *sweep);
bool link_is_usable(const struct port *port);

/* addresses.c, seating.c and reclaim.c: LIDs. */

/* Sorts the round's devices, if several need a LID. */
void seating_arrange(struct sweep *sweep);
uint8_t addresses_policy_lmc(const struct device *device);
void addresses_begin(struct sweep *sweep);
void addresses_adopt(struct device *device);
void addresses_assign(struct device *device);
void addresses_finish(struct sweep *sweep);
bool addresses_may_have(const struct device *device, struct lid_range range);
bool addresses_put_off(const struct device *device);
void reclaim_reset(struct sweep *sweep);
/* Records which ports have left. Works in slices. */
bool reclaim_note_departures(struct sweep *sweep);
/* Frees a range for the device. LID 0 if all are in use. */
struct lid_range reclaim_for(struct device *device, uint8_t lmc);

/* wanted.c: what the policy asks of a port or a switch. */

void granted_port_info(const struct port *port, uint8_t *wanted);
/* The same, without what is held back as a hazard. */
void wanted_port_info(const struct port *port, uint8_t *wanted);
/* Turns a PortInfo into a Set that changes only what differs from the port's own. */
void wanted_to_wire(const struct port *port, uint8_t *data);
void wanted_switch_info(const struct device *device, uint8_t *wanted);
/* Stands for the policy's speeds and widths; 0 if it leaves them all alone. */
uint32_t wanted_modes(const struct policy *policy);
/* Whether a Set of PortInfo asks for other speeds or widths. */
bool changes_modes(const uint8_t *data);
uint8_t wanted_vls(const struct port *port);
enum port_kind port_kind_of(const struct port *port);
bool is_base_port0(const struct port *port);
/* 0 if they are equal, else a hash of the bits that differ. */
uint32_t difference(const uint8_t *wanted, const uint8_t *actual, size_t size);

/* ports.c: writing PortInfo. */

/* Its own state and its peer's are known well enough for it to be written to. */
bool port_is_ready(const struct port *port);
void port_fail(struct notes *notes, const char *what);
bool port_differs(const struct port *port);
bool device_needs_pointing(const struct device *device);
void ports_configure_end(struct device *device);
void ports_configure_links(struct device *device);
/* Once the writes are over. */
void ports_judge(struct device *device);
void ports_arm(struct device *device);
void ports_activate_near(struct device *device);
void ports_activate_host(struct device *device);
void ports_point(struct device *device);

/* reregistration.c: who must be told to join again. */

bool reregistration_follows_prefix(const struct port *end);
void reregistration_plan(struct device *device);
/* Before and after the Set. */
void reregistration_begin(const struct device *device);
void reregistration_confirm(const struct device *device);
/* What is published as `owes_reregistration`. */
bool reregistration_is_unfinished(const struct device *device);
bool reregistration_has_altered_groups(const struct sweep *sweep);
/* Once their members' debts are published. Works in slices. */
bool reregistration_unmark_groups(struct sweep *sweep);

/* switches.c, pkeys.c, qos.c, guids.c and fdr10.c: the other attributes. */

bool switch_differs(const struct device *device);
void switch_configure(struct device *device);
/* The table that the policy gives the port, to be freed; NULL if it is not to be written now. */
uint16_t *pkeys_by_policy(const struct port *port);
/* The same, but NULL if the port is to keep what it holds. */
uint16_t *pkeys_wanted(const struct port *port);
/* Whether a switch port has room for all its host's partitions. */
bool pkeys_can_be_enforced(const struct port *port);
bool pkeys_differ(const struct port *port);
void pkeys_read(struct device *device);
void pkeys_write(struct notes *notes);
bool qos_differs(const struct port *port);
void qos_write(struct notes *notes);
bool guids_differ(const struct port *port);
void guids_write(struct notes *notes);
/* Once the writes are over. */
void guids_judge(struct device *device);
void fdr10_read(struct notes *notes);
bool fdr10_differs(const struct port *port);
void fdr10_write(struct notes *notes);

/* hazards.c, harm.c, isolation.c and vendor.c: taking over from another manager. */

void hazards_begin_tenure(struct sweep *sweep, bool in_doubt);
void hazards_follow_policy(struct sweep *sweep);
/* Before LIDs are given out. */
void hazards_prepare(struct device *device);
bool hazard_holds_back(const struct port *port, enum hazard hazard);
/* `harm` follows the port's name in messages. With NULL, the hazard does not stand there. */
void hazard_judge(struct port *port, enum hazard hazard, const char *harm);
/* It stands, but is counted under another name. */
void hazard_mark(struct port *port, enum hazard hazard);
/* For harm that cannot be held back. */
void hazard_incur(struct port *port, enum hazard hazard, const char *harm);
void hazards_forget(struct port *port);
void hazards_note_routes(struct sweep *sweep, const struct route_adoption *adoption);
/* Raises and clears the alarms. */
void hazards_review(struct sweep *sweep);
void harm_examine(struct device *device);
/* Takes what is held back out of a wanted PortInfo. */
void harm_undo(const struct port *port, uint8_t *wanted);
bool isolation_may_be_inherited(const struct sweep *sweep);
void isolation_forget(struct sweep *sweep);
void isolation_note(struct device *device);
bool isolation_inherit(struct sweep *sweep); /* false while it waits for a job */
void vendor_read(struct device *device);

/* publish.c: between the view and the replica. Those that return bool work in slices. */

void copy_note_change(struct sweep *sweep, uint64_t guid);
bool copy_step(struct sweep *sweep);
bool load_step(struct sweep *sweep);
void withdraw_begin(struct sweep *sweep);
bool withdraw_step(struct sweep *sweep);
void publish_device(struct device *device);

/* round_run.c */

void round_start(struct sweep *sweep);
/* Goes on from a survey that has only just finished. */
void round_resume_survey(struct sweep *sweep);
/* Returns whether it stopped only to let others run. */
bool round_step(struct sweep *sweep);
const char *round_phase_name(const struct sweep *sweep);
bool round_is_looking(const struct sweep *sweep);
bool round_is_past_looking(const struct sweep *sweep);

/* patrol.c */

void patrol_start(struct sweep *sweep, bool audit);
/* Between rounds. Returns when it is next due. */
usec_t patrol_step(struct sweep *sweep);
void patrol_retry_soon(struct sweep *sweep);
