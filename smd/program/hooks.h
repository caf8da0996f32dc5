/*
 * A feature's part in programming the fabric. Bring-up, repair, a change of policy and a takeover
 * all take their devices through the same stages, and differ only in which devices those are.
 */
#pragma once

#include "smd/config/hazards.h"
#include "smd/topology/view.h"

struct attribute;
struct sweep;

/*
 * The stages of a round, in order. In each, the core's phases come first (phases.c), then those of
 * the features in the order of their list, and then the stage's attributes are written.
 */
enum stage {
    STAGE_LOAD = 1, /* a new master takes its view from the replica */
    STAGE_MARK,     /* what else must be read */
    STAGE_LOOK,     /* what is marked is read, and each new link is followed */
    STAGE_CLAIM,    /* a takeover points the fabric here; the election hears what was found */
    /* From here on, a round is broken off when what is wanted changes. */
    STAGE_ENROL,     /* which other devices are concerned */
    STAGE_ASSIGN,    /* each gets its LIDs */
    STAGE_EXAMINE,   /* what the plan depends on is read and judged */
    STAGE_PLAN,      /* a device that differs from what is wanted becomes unsettled */
    STAGE_PUBLISH,   /* the topology, with what is about to be written */
    STAGE_REPLICATE, /* standbys know of it */
    STAGE_COMMIT,    /* its promises are on disk; only now is any port written */
    STAGE_ADDRESS,   /* SwitchInfo, and the PortInfo of end ports; routing begins */
    STAGE_TABLES,    /* the tables of ports */
    STAGE_LINKS,     /* the parameters of links */
    STAGE_ARM,       /* ports are armed, and the routes are written */
    STAGE_ACTIVATE,  /* the switches' ports, and then the hosts' */
    STAGE_POINT,     /* running hosts get our LID, and are told to reregister */
    STAGE_SETTLE,    /* the outcome is published and reported */
    STAGE_END,
};

/* Each phase waits for the one before, and for all its requests. The functions are optional. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of a table's rows */
struct phase {
    enum stage stage;
    const char *name; /* for a person */
    bool (*applies)(const struct sweep *sweep);
    void (*begin)(struct sweep *sweep);
    void (*visit)(struct device *device); /* each enrolled device */
    bool (*step)(struct sweep *sweep);    /* until it returns true */
    void (*end)(struct sweep *sweep);     /* once no request is outstanding */
    bool everyone;                        /* visit every device of the view */
    bool reads_only;                      /* goes on while the sweep is held */
    bool waits;                           /* `step` depends on events, not on being called */
    bool for_tables;                      /* also runs in a round that is for OWED_TABLES alone */
};

/* Of a GUID's P_Key, as against what it is granted. Each outweighs those before it. */
enum pkey_progress {
    PKEY_ABSENT, /* no port has the GUID */
    PKEY_IN_FORCE,
    PKEY_UNREACHABLE,
    PKEY_NO_ROOM,
    PKEY_REFUSED,
    PKEY_PENDING,
};

/* Every member is optional. */
struct program_hooks {
    const struct attribute *const *attributes; /* attributes.h; ends with NULL */
    const struct phase *phases;                /* ends with {0} */

    /* Bytes that it keeps for a tenure, as sweep_part(). They start as zeros. */
    size_t tenure_size;
    void (*begin)(struct sweep *sweep);
    /* Frees what those bytes point to. Called whenever the sweep stops, even if it never led. */
    void (*end)(struct sweep *sweep);

    /*
     * On a standby whose view is ready for a takeover: does a slice of what would shorten that, and
     * returns whether nothing is left. It is called again from time to time.
     */
    bool (*get_ready)(struct sweep *sweep);

    /* Work beside the rounds, unless the sweep is held or isolated. Returns when it is next due. */
    usec_t (*step)(struct sweep *sweep);
    bool (*is_busy)(const struct sweep *sweep);
    /* An operator, or a takeover at its leisure, wants what the feature wrote read back. */
    void (*audit)(struct sweep *sweep);

    /* Set the feature's own fields, in a copy of what the device holds. */
    void (*want_port_info)(const struct port *port, uint8_t *wanted);
    void (*want_switch_info)(const struct device *device, uint8_t *wanted);
    /* The LID that an end port is to point at, or 0 for the master's. */
    uint16_t (*choose_sm_lid)(const struct device *device);
    /* Changes the copy of a port that is about to be published. Its new `pkeys` are freed after. */
    void (*present)(const struct port *port, struct port *shown);
    /* Stands for the feature's keys that cause the hazard. A change of them releases it. */
    uint64_t (*hazard_cause)(const struct policy *policy, enum hazard hazard);

    /* A record has changed the P_Keys that any GUID is granted. It is not committed yet. */
    void (*grants_changed)(struct sweep *sweep, uint64_t guid);
    /* For a GUID that is no end port's own: whether it holds the P_Key, or lacks it, as granted. */
    enum pkey_progress (*pkey_progress)(const struct sweep *sweep, uint64_t guid, uint16_t pkey);

    /*
     * A way to have a running host read MasterSMLID again, which it gets in place of
     * ClientReregister. The second function ends in ports_signal_ended, unless the round is
     * outdated.
     */
    bool (*can_signal)(const struct device *device);
    void (*send_signal)(struct device *device);

    /* While planning: whether the feature has a reason for the port to reregister. */
    bool (*needs_reregistration)(const struct device *device);
    /* ClientReregister is about to be sent to a port; it was answered. */
    void (*telling_to_reregister)(struct sm *sm, uint64_t port_guid);
    void (*told_to_reregister)(struct sm *sm, uint64_t port_guid);
    /* Whether the port has more to renew. If so, reregistration_is_done must follow. */
    bool (*is_renewing)(const struct sm *sm, uint64_t port_guid);
};
