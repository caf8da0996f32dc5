/* What the master keeps beside the records: for its tenure, for each port, and for one round. */
#pragma once

#include "base/guid_table.h"
#include "smd/features/vports/settings.h"
#include "smd/features/vports/vports.h"
#include "smd/features/vports/wire.h"
#include "smd/program/state.h"

struct vports_tenure {
    enum virt_mode mode;      /* as of this round; VIRT_IGNORE while a member cannot hold records */
    struct guid_table jobs;   /* of this round, by port GUID */
    struct guid_table claims; /* this round's running virtual ports whose GUID has no holder yet */
    size_t admitted;          /* how many this round's readings add */
    uint64_t top_version;     /* of the records, when the highest LID was worked out */
    struct sorted_pass departures;

    usec_t swept_at; /* of the light sweep that began the latest poll */
    uint32_t poll;   /* its number */
    bool poll_is_due;
};

/* Kept with each device of the view. */
struct vports_port {
    bool current;  /* nothing is known to have changed since it was read */
    bool doubted;  /* even running virtual ports must be read in full */
    bool has_room; /* for any virtual port */
    bool examined; /* what runs there is known, so the hazards of a takeover can be judged */
    bool may_be_hazard;
    bool just_enabled;
    bool owes_reregistration;
    uint64_t renamed; /* index_bit of each trap 1144 since it was read */
    uint32_t poll;    /* the latest that has come to it */
    uint32_t doubts;  /* the tenure's, when it was last taken up */
};

enum check {
    CHECK_NOT_MADE,
    CHECK_UNANSWERED, /* so far */
    CHECK_FAILED,
    CHECK_PASSED, /* in this round, which alone allows a Set */
};

/* The work on one physical port in one round. It has one request outstanding. */
struct vports_job {
    struct port *port; /* good only in that round */
    enum check check;
    bool in_full, finished;
    bool ignores_descriptions;
    uint64_t renamed; /* the port's, when the reading began */

    uint8_t info[SMP_DATA_SIZE]; /* VirtualizationInfo */
    struct vport_list read;      /* while it is being read */
    struct vport_list found;     /* what it holds: as recorded, unless the check has passed */
    struct vport_list wanted;
    bool any_live; /* or it will not tell */

    size_t at;       /* the virtual port in hand */
    unsigned block;  /* and its block */
    unsigned misses; /* readings or Sets that did not give what was expected */
};

/* Indexes that share a bit are only read more often. */
static inline uint64_t index_bit(uint16_t index)
{
    return UINT64_C(1) << index % 64;
}

static inline struct vports_tenure *vports_tenure(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_VPORTS);
}

static inline struct vports_port *vports_port(const struct port *port)
{
    return device_part(device_of(port), FEATURE_VPORTS);
}

static inline enum virt_mode vports_mode(const struct port *port)
{
    return vports_tenure(sweep_of(device_of(port)))->mode;
}

/* NULL if the port has none in this round. */
static inline struct vports_job *vports_job(const struct port *port)
{
    return guid_table_find(&vports_tenure(sweep_of(device_of(port)))->jobs, port->guid);
}

static inline const struct vport_list *vports_recorded(const struct port *port)
{
    return vports_of(view_of(port)->fabric, port->guid);
}

/* Virtual ports follow the physical one, so only a port that is Active is asked for them. */
static inline bool may_have_vports(const struct port *port)
{
    return !is_switch(port) && port->known && port_state(port) == PORT_ACTIVE &&
           port_speed_source(port).capabilities2 & CAP2_VIRTUALIZATION &&
           node_may_be_nvidias(port->node);
}

/* Whether VirtualizationInfo needs a Set: for Enable, or to clear VPortStateChange. */
static inline bool virtualization_differs(const struct port *port, const uint8_t *info)
{
    if (vports_mode(port) == VIRT_DISABLE)
        return ib_get(info, VI_ENABLED);
    return vports_mode(port) == VIRT_ENABLE &&
           (ib_get(info, VI_ENABLED) ? ib_get(info, VI_STATE_CHANGE) : ib_get(info, VI_CAP));
}

/* Follows "its" in the alarm of a device that keeps failing. */
#define VPORTS_FAILURE "virtual ports"
