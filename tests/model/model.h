/*
 * A strict InfiniBand fabric on a fake clock, which speaks raw MADs. It refuses what real devices
 * and the Linux kernel refuse, and counts each such mistake as a violation.
 *
 *     struct model *model = model_new(1);
 *     model_build_fat_tree(model, 2, 4, 3);                           (build.h)
 *     struct model_agent *sm = model_attach_sm(model_host_port(model, 0), receive, context);
 *     ... send through model_sender(sm) ...
 *     while (!done) { model_step(model, my_deadline); my_tick(model_now(model)); }
 *     assert_true(model_judge_all(model, port, &error));              (judge.h)
 *
 * The structures are open, so that tests can read anything and shape a device before it is used.
 */
#pragma once

#include "smd/ib/smp.h"
#include "smd/ib/speed.h"
#include "tests/model/clock.h"

#define MODEL_VL_ARBITRATION_BLOCKS 4

struct model_port {
    struct model_node *node;
    uint8_t number;
    uint64_t guid; /* end ports only: an adapter's, and a switch's port 0 */
    uint8_t info[PORT_INFO_SIZE];
    uint8_t fdr10;           /* VENDOR_SPEED_SUPPORTED and so on */
    uint16_t sharp_and_sls;  /* stands for all else in the vendor's attribute */
    struct model_port *peer; /* the cable's other end, even while it is cut */
    bool cut;

    /* See vports.h. A port has at most one of these. */
    struct model_virtualization *virtualization;
    struct model_port *physical; /* that this virtual port belongs to */

    /* NULL until used: read them with the accessors below. */
    uint16_t *pkeys;
    uint64_t *alias_guids;
    uint8_t (*sl_to_vl)[SL_TO_VL_SIZE]; /* of this exit, by entry port */
    uint8_t (*vl_arbitration)[SMP_DATA_SIZE];

    unsigned sets;            /* of any attribute that names this port */
    unsigned reregistrations; /* ClientReregister events */
    unsigned link_downs;
    uint64_t *counts; /* see pma.h */

    struct model_agent *agents;
    const struct model_driver *driver; /* in place of the agents: see driver.h */
    struct model_port_timers *timers;
};

/* What a device does with the Sets of one attribute. Only the first changes anything. */
enum model_sets {
    MODEL_TAKES_SETS,
    MODEL_DROPS_SETS,   /* no answer */
    MODEL_REFUSES_SETS, /* an answer with a status, and what it holds */
    MODEL_IGNORES_SETS, /* the same answer, but with no status */
};

struct model_node {
    struct model *model;
    size_t index;
    enum node_type type;
    uint64_t guid; /* to duplicate one, see model_set_guid */
    uint64_t system_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    uint16_t partition_cap; /* of end ports; SI_PARTITION_CAP covers a switch's others */
    char description[NODE_DESCRIPTION_SIZE + 1];
    uint8_t port_count;
    struct model_port *ports; /* by number; an adapter's [0] is unused */

    uint8_t switch_info[SWITCH_INFO_SIZE]; /* with the capacities, which tests may lower */
    uint8_t *lft;
    size_t lft_size;
    uint16_t *mft; /* [mlid - LID_MULTICAST_MIN][position] */
    size_t mft_size;

    bool adaptive_routing;
    struct model_pma *pma; /* see pma.h */

    /* Firmware that refuses a whole Set for using something that it advertises. */
    bool refuses_multicast_top, refuses_modes, refuses_optimized_mapping;

    uint16_t faulty_attribute; /* see model_fail_sets */
    enum model_sets faulty_sets;

    bool off;              /* see model_power */
    bool silent;           /* forwards, but answers nothing */
    unsigned loss_percent; /* of SMPs addressed to it: half before they act, half after */
    unsigned smp_buffers;  /* more SMPs than this at once are dropped; 2 */
    usec_t smp_time;       /* to serve one; 20 us */
    usec_t slow_smp_time;  /* on top, for port 0's PortInfo and the optimized SL to VL */
    usec_t busy_until;
    usec_t smp_sent_at; /* of the one that it serves */
    unsigned queued;
    unsigned gets, sets;
};

/* Zero it at will. Attributes are indexed by MODEL_SLOT. */
#define MODEL_SLOT(attribute) ((attribute) == ATTR_VENDOR_PORT_INFO ? 0 : MIN(attribute, 0x3f))
struct model_counters {
    uint64_t gets[64], sets[64];
    uint64_t all_gets, all_sets;
    uint64_t overflows; /* SMPs dropped for want of a buffer */
    uint64_t timeouts;
    uint64_t m_key_refusals;
    uint64_t refused_transitions; /* PortState Sets that a retry or a lost link can explain */
    uint64_t traps_sent, traps_repressed;
    uint64_t reregistrations;
};

/* An SMP about to be served, or just served. */
struct model_smp {
    struct model_node *node;
    struct model_port *origin;
    const struct model_port *entry; /* only for `before_smp` */
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *data;
};

enum model_fate {
    MODEL_DELIVER,
    MODEL_LOSE_REQUEST,
    MODEL_LOSE_ANSWER, /* a Set still acts */
};

struct model {
    struct fake_clock clock;
    uint64_t random;
    struct model_node **nodes;
    size_t node_count, node_capacity;
    usec_t hop_time;       /* 1 us */
    usec_t training_time;  /* from Polling to Init; 10 ms */
    usec_t trap_interval;  /* between repeats until repressed; 200 ms */
    unsigned loss_percent; /* of all SMPs, as in a node */
    bool lose_traps;

    struct model_counters counters;
    unsigned violations; /* what no correct SM ever does: tests assert that it is 0 */
    struct error first_violation;

    /* Optional. Both may inject faults. `after_set` follows every accepted Set, tables included. */
    enum model_fate (*before_smp)(void *context, const struct model_smp *smp);
    void (*after_set)(void *context, const struct model_smp *smp);
    void *hook_context;

    struct model_packet *packets, *spare_packets;
    uint32_t agent_serial;
};

/* Making one. Devices start as 4x EDR, with a 4K MTU and 8 VLs. A `guid` of 0 picks one. */

struct model *model_new(uint64_t seed);
void model_free(struct model *model);
struct model_node *model_add_switch(struct model *model, uint64_t guid, uint8_t ports);
/* Port N's GUID is the node's plus N. */
struct model_node *model_add_adapter(struct model *model, uint64_t guid, uint8_t ports);
/* Gives a switch a port 0 that must be armed and activated, as managed switches have. */
void model_enhance_port0(struct model_node *node);
/* The link is in Init at once. */
void model_connect(struct model_port *a, struct model_port *b);
/* The most that the port supports, with all below it and the capability bits that go with it. */
void model_port_support(struct model_port *port, struct link_mode best);
void model_node_support(struct model_node *node, struct link_mode best);

/* Time. */

static inline usec_t model_now(const struct model *model)
{
    return model->clock.now;
}

/* Handles one event due by `limit`. If none is, moves to `limit` and returns false. */
bool model_step(struct model *model, usec_t limit);
void model_run_for(struct model *model, usec_t duration);

/* Programs on a port. `receive` is only ever called from model_step. */

typedef void model_receiver(void *context, const struct mad_in *mad);

/* Gets SMInfo, traps and SA requests, and sets IsSM. One to a port. */
struct model_agent *model_attach_sm(struct model_port *port, model_receiver *receive,
                                    void *context);
/* Gets the answers to its own requests, and SA Reports. It sends with QP 1 and P_Key index 0. */
struct model_agent *model_attach_client(struct model_port *port, model_receiver *receive,
                                        void *context);
/* As when the process ends. model_free detaches the rest. */
void model_detach(struct model_agent *agent);
struct mad_sender model_sender(struct model_agent *agent);
/* The port that really sent the MAD being delivered; NULL for a timeout. */
const struct model_port *model_last_sender(const struct model_agent *agent);
struct local_port model_local_port(const struct model_port *port);

/* What an adapter's firmware tells Linux on mlx5. A new MasterSMLID alone raises nothing. */
enum model_port_event {
    MODEL_PORT_ACTIVE,
    MODEL_PORT_DOWN,
    MODEL_LID_CHANGE,
    MODEL_GID_CHANGE,
    MODEL_PKEY_CHANGE,
    MODEL_REREGISTER,
};

/* `notify` is called from inside the change, and must only take note or set a timer. */
void model_watch_port(struct model_agent *agent,
                      void (*notify)(void *context, enum model_port_event event));

/* Faults. Switches raise PortStateChange and trap 128 as real ones do. */

void model_cut(struct model_port *port);
void model_mend(struct model_port *port);
/* Cuts and mends the link `times` times, a change every `interval`. */
void model_flap(struct model_port *port, unsigned times, usec_t interval);
/* Pulls the cable out for good, so that both ports can be connected anew. */
void model_disconnect(struct model_port *port);
/* A node that is switched off loses its links and everything that it was told. */
void model_power(struct model_node *node, bool on);
void model_reboot(struct model_node *node);
/*
 * The node fails every Set of the attribute, and serves all else, until this is called again or
 * with MODEL_TAKES_SETS. A reboot does not mend it.
 */
void model_fail_sets(struct model_node *node, uint16_t attribute, enum model_sets how);
/* Changes the GUIDs of a node and its ports, to those of another for example. */
void model_set_guid(struct model_node *node, uint64_t guid);
/* Sends a trap, with 64 bytes of Notice, from an end port. It repeats until repressed. */
void model_send_trap(struct model_port *port, const uint8_t *notice);

/* Looking. */

/* The first port of the Nth adapter, and the Nth switch, in order of creation; or NULL. */
struct model_port *model_host_port(const struct model *model, size_t n);
struct model_node *model_switch(const struct model *model, size_t n);
/* End ports; NULL if there is none. These search the whole fabric. */
struct model_port *model_port_by_guid(const struct model *model, uint64_t guid);
struct model_port *model_port_by_lid(const struct model *model, uint16_t lid);

/* The port that holds this one's LID and keys: itself, or a switch's port 0. */
struct model_port *model_end_port(const struct model_port *port);
/* The same, but of a virtual port, the port that has the cable. */
struct model_port *model_physical_port(const struct model_port *port);
uint16_t model_lid(const struct model_port *port);
enum port_state model_state(const struct model_port *port);
struct link_mode model_link_mode(const struct model_port *port);
uint16_t model_pkey(const struct model_port *port, unsigned index);
uint64_t model_alias_guid(const struct model_port *port, unsigned index);
unsigned model_vl(const struct model_port *exit, uint8_t entry, unsigned sl);
/* As packets see the tables: nothing is forwarded above LinearFDBTop or MulticastFDBTop. */
uint8_t model_route(const struct model_node *node, uint16_t lid);
bool model_forwards(const struct model_node *node, uint16_t mlid, uint8_t port);
/* Where a data packet ends up by the real tables, over active links; NULL if it is lost. */
struct model_port *model_trace(const struct model_port *from, uint16_t lid);
