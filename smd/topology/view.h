/*
 * The view: the fabric as the hardware last showed it, and what must be read again. Events only
 * mark devices. The view's owner decides when they are looked at (look.h), and takes up the news.
 */
#pragma once

#include "base/log.h"
#include "base/slice.h"
#include "smd/config/policy.h"
#include "smd/core/sm.h"
#include "smd/mad/requests.h"
#include "smd/topology/topology.h"

/* In order of strictness. */
enum link_use {
    LINK_USE_FREELY,
    LINK_USE_IF_ONLY_WAY, /* otherwise it stays in Init, and out of the routes */
    LINK_USE_NEVER,       /* it is cut off, with all that lies behind it alone */
};

struct device;

/* A feature's part in discovery. Every member is optional. */
struct discovery_hooks {
    /* Bytes that it keeps with each port and device of the view. They start as zeros. */
    size_t port_size, device_size;

    /* The device has entered the view: it was found, or copied from the replica. */
    void (*attached)(struct device *device);
    /* A look has come to the port, whose PortInfo is current. The feature may ask it more. */
    void (*port_read)(struct port *port);
    /* The port may no longer hold what was read or written, other than its PortInfo. */
    void (*port_doubted)(struct port *port);
    /* The port went down or was reset. Both ends tell of that, but only one tells of the link. */
    void (*port_fell)(struct port *port);
    void (*link_fell)(struct port *port);
    /* The strictest of all features' answers holds. */
    enum link_use (*link_use)(const struct port *port);
    /* Whether routes are to cross the switch only where there is no other way. Its links stay up.
     */
    bool (*bars_transit)(const struct device *device);
};

/* What must be read again. */
enum mark {
    /* Of a port. */
    MARK_PORT_INFO = 1, /* before anything is decided by it */
    MARK_PEER = 2,      /* what is at the far end must be probed */
    MARK_CONFIRM = 4, /* PortInfo is believed right, so a look passes it by; any reading will do */
    /* Of a device. */
    MARK_STATE_CHANGE = 8, /* whether a switch's PortStateChange is set */
    MARK_SWITCH_INFO = 16,
    MARK_DESCRIPTION = 32,
};

/* Of a port that requests may leave by. */
enum link_state {
    LINK_PLAIN,      /* down, not probed yet, or leading to its peer */
    LINK_SUSPECT,    /* a switch did not answer by it */
    LINK_UNANSWERED, /* up, but nothing usable answered the probe */
    LINK_HELD_OUT,   /* what answered has another node's GUID */
};

/* What discovery knows of a port, beside the model. */
struct seen_port {
    struct device *device; /* NULL only for an adapter's unused port 0 */
    uint32_t read_in;      /* the pass in which PortInfo was last seen */
    uint8_t marks;
    bool fall_told; /* this end saw the link reset, and the other has not yet */
    enum link_state link;
    uint64_t held_out_guid;
    struct port *claimed; /* what answered the probe, while it is being told from a duplicate */
};

enum enrolment {
    NOT_ENROLLED,
    ENROLLED_TO_CHECK, /* for nothing but a look at its PortStateChange */
    ENROLLED,
};

enum look_state {
    LOOK_JUDGED,
    LOOK_UNANSWERED, /* so far */
    LOOK_ANSWERED,
};

/* The unit of work: an end port, which on a switch brings the external ports with it. */
struct device {
    struct view *view;
    struct port *end;
    uint64_t m_key; /* what it is believed to hold */

    struct port *uplink; /* of a switch: the port, nearer to us, that SMPs to it leave by */
    uint8_t hops;

    /* Reading. */
    enum enrolment enrolment;
    enum look_state look;
    uint8_t marks;
    bool due, queued;
    uint8_t looks, misses; /* in this pass */
    unsigned asking;       /* requests without a result yet */
    uint32_t confirmed_in; /* the pass in which its route was seen to lead to it */
    uint32_t looked_by;    /* a hash of that route */

    /* News of it, which the view's owner clears. */
    bool dirty;      /* its part of the model has changed */
    bool has_change; /* PortStateChange was seen */
    bool distrusted; /* a switch that is new or was reset: its forwarding tables are unknown */

    /* Trouble. */
    const char *failure; /* what failed in this look, or later in this pass; or NULL */
    uint8_t failures;    /* passes in a row */
    bool reported, gone;

    _Alignas(8) uint8_t parts[]; /* the features': first the device's, then each port's */
};

struct device_list {
    struct device **items;
    size_t count, capacity;
};

/* The list may grow meanwhile. `break` does not end the loop. */
#define FOR_EACH_LISTED(each, list)                                                                \
    for (size_t each##_at = 0; each##_at < (list)->count; each##_at++)                             \
        for (struct device * (each) = (list)->items[each##_at]; (each); (each) = NULL)

/* What the view is kept for, which also decides what is worth telling. */
enum view_duty {
    DUTY_NONE,
    DUTY_SURVEY,    /* no master's: it only looks, and raises no alarm */
    DUTY_DISCOVERY, /* a master in doubt from the start, which has published nothing yet */
    DUTY_BRING_UP,  /* up to here, the fall of a link is not logged */
    DUTY_TAKEOVER,  /* the first round of a master that trusts the replica */
    DUTY_SERVICE,
};

/* Discovery sets these, and whoever acts on one clears it. */
enum news {
    NEWS_EVENT = 1,     /* something other than the clock has asked for work */
    NEWS_MANAGERS = 2,  /* another SM may have come into reach, or changed */
    NEWS_LINKS = 4,     /* something may have become unreachable */
    NEWS_DEPARTURE = 8, /* a port has left the view */
    NEWS_SWITCHES = 16, /* a switch was reset, or a link between two has changed */
    NEWS_STRANGER = 32, /* a trap came from a LID that we do not know */
};

/* Of the tree of uplinks. */
enum uplinks_state {
    UPLINKS_BEST,
    UPLINKS_AGED,   /* better ones may exist */
    UPLINKS_BROKEN, /* some switch has lost its own */
};

struct view {
    struct sm *sm;
    struct fabric *fabric;
    struct requests *requests;
    usec_t now;
    enum view_duty duty;
    unsigned news;

    struct topology *topology;
    struct device *own;          /* NULL until the local port has answered */
    struct device_list all;      /* a node's devices are consecutive */
    struct device_list enrolled; /* looked at or changed, and not judged since */
    enum uplinks_state uplinks;

    uint32_t pass; /* counts from 1: an answer of this pass is fresh */
    bool looking;
    bool isolated; /* as of the latest look: nothing answers beyond our own port */
    struct device_list queue;
    size_t queue_head;
    struct query *queries;

    usec_t silent_at;     /* no silent device is to be pinged before */
    struct backoff retry; /* of failing devices and unresolved links */
    unsigned retries;
    struct log_limit link_log, trap_log, trouble_log;

    const struct discovery_hooks *hooks[FEATURE_COUNT + 1]; /* ends with NULL */
    size_t port_size, port_offsets[FEATURE_COUNT];
    size_t device_size, device_offsets[FEATURE_COUNT];
};

#define FOR_EACH_DISCOVERY_HOOK(each, view, member)                                                \
    for (const struct discovery_hooks *const *each##_at = (view)->hooks, *(each);                  \
         ((each) = *each##_at); each##_at++)                                                       \
        if ((each)->member)

static inline struct seen_port *seen(const struct port *port)
{
    return &port->node->seen[port->number];
}

static inline bool is_marked(const struct port *port, unsigned marks)
{
    return seen(port)->marks & marks;
}

static inline struct device *device_of(const struct port *port)
{
    return seen(port)->device;
}

static inline struct view *view_of(const struct port *port)
{
    return device_of(port)->view;
}

static inline void *device_part(const struct device *device, enum feature_id feature)
{
    return (uint8_t *)device->parts + device->view->device_offsets[feature];
}

static inline void *port_part(const struct port *port, enum feature_id feature)
{
    struct device *device = device_of(port);
    const struct view *view = device->view;

    return device->parts + view->device_size + (size_t)(port - device->end) * view->port_size +
           view->port_offsets[feature];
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
    const struct health *health = &device->view->requests->health;

    return health->devices && health_of(health, id_of(device)) == HEALTH_SILENT;
}

static inline const struct policy *policy_of(const struct device *device)
{
    return device->view->fabric->policy;
}

struct view *view_new(struct sm *sm);
void view_free(struct view *view);
void view_begin_pass(struct view *view);
void view_age_uplinks(struct view *view);
void view_retry_soon(struct view *view);

void device_list_add(struct device_list *list, struct device *device);
/* For a node that was just added to the view's topology. */
void devices_attach(struct view *view, struct node *node);
void devices_reset(struct view *view);
/* The node stays in the view until devices_drop_gone. */
void devices_condemn(const struct node *node);
/* For as long as the slice lasts, if there is one. Returns whether none is left. */
bool devices_drop_gone(struct view *view, struct slice *slice);
/* Forgets an adapter's port that is out of reach, while another of its ports may be in reach. */
void device_blank(struct device *device);

enum {
    LOOK_CHECK = 1, /* a switch's PortStateChange, and its ports only if that is set */
    LOOK_PORTS = 2, /* every PortInfo, and SwitchInfo */
    LOOK_LINKS = 4, /* what is at the far end of each link, even one that stayed up */
    LOOK_DESCRIPTION = 8,
    LOOK_TABLES = 16, /* whatever features read: see port_doubted */
    LOOK_EVERYTHING = 31,
};

void device_mark(struct device *device, unsigned what);
void device_enqueue(struct device *device);
/* Both of those, by the clock or for an event. With 0, what is marked already is read. */
void device_inspect(struct device *device, unsigned what);
void device_want(struct device *device, unsigned what);
void port_want(struct port *port, unsigned marks);
void port_doubt(struct port *port);

void device_enrol(struct device *device);
void devices_enrol_all(struct view *view);
void devices_enrol_switches(struct view *view);

/* `what` follows "its" in a message. The device is looked at again. */
void device_fail(struct device *device, const char *what);
/* Whether it is silent, or has failed too often to be tried again at once. */
bool device_is_troubled(const struct device *device);
/*
 * Ends the device's enrolment; the caller takes it off the list. Reports trouble or its end, and
 * arranges another try. Returns whether trouble began or ended.
 */
bool device_judge(struct device *device);
/* For messages: the link by which its switch is reached, or else the port's own. */
struct place place_of(const struct port *port);

/* Whether enough was read for the device to be published. */
bool device_is_known(const struct device *device);
/* Whether others may be sending to the LID that the device holds. */
bool device_carries_traffic(const struct device *device);
/* Whether probes leave by the port. */
bool port_is_exit(const struct port *port);
/* Whether a member of the cluster manages the fabric through this end port. */
bool port_is_cluster_members(const struct port *port);
