/*
 * Nodes, ports and links, with their attributes as the hardware last gave them. The fabric holds a
 * replicated topology. A sweep keeps another, its view, and publishes what differs.
 */
#pragma once

#include "smd/ib/smp.h"
#include "smd/ib/speed.h"

#define VL_ARBITRATION_BLOCKS 4
#define PORT_PKEYS_MAX 8192
#define PORT_GUIDS_MAX 256

#define LMC_MAX 7

/* 2^lmc LIDs from `lid` on. LID 0 means none. */
struct lid_range {
    uint16_t lid;
    uint8_t lmc;
};

static inline unsigned lid_range_end(struct lid_range range)
{
    return range.lid + (1U << range.lmc);
}

struct port_qos {
    uint8_t sl_to_vl[SL_TO_VL_SIZE]; /* of this exit: on a switch, the same for every entry port */
    uint8_t vl_arbitration[VL_ARBITRATION_BLOCKS][SMP_DATA_SIZE]; /* [0] is block 1 */
};

/*
 * What a port would not take. A switch's own tables count as its port 0's. The port lacks those of
 * REFUSALS_STORED, whose numbers are in its record. It does without the others, which only the view
 * has.
 */
enum refusal {
    REFUSED_SL_TO_VL = 1,
    REFUSED_VL_ARBITRATION = 2,
    REFUSED_GUIDS = 4,
    REFUSED_LFT = 8,
    REFUSED_MFT = 16,
    REFUSED_SWITCH_INFO = 32,
    REFUSED_PORT_INFO = 64,
    REFUSALS_STORED = 0xffff,
    REFUSED_MODES = 1 << 16, /* other enabled speeds or widths */
    REFUSED_MULTICAST_TOP = 1 << 17,
    REFUSED_FIRST_ATTRIBUTE = 1 << 18, /* from here on, one for each attribute */
};

struct port {
    struct node *node;
    struct port *peer; /* NULL without a link */
    uint64_t guid;     /* on a switch, that of port 0 */
    uint8_t number;
    bool known; /* `info` was read; an adapter's port without a link never is */
    /*
     * As published, an end port's LID, LMC and prefix are those that it is being given, and its
     * state lags: a host may use a port that is still shown as Init or Armed.
     */
    uint8_t info[PORT_INFO_SIZE];
    uint8_t vendor_speed; /* a set of VENDOR_SPEED_ bits */
    bool in_service;      /* an end port that was announced as usable */
    bool owes_reregistration;
    uint32_t refused;  /* a set of enum refusal */
    uint32_t conceded; /* a hash of the fields that it accepted but did not keep, or 0 */
    uint32_t hazards;  /* a hazard_set: those of the takeover that still stand here */

    /*
     * As confirmed in the port. Empty where there is no such table, or it was never read. An
     * unsettled node is published with the P_Keys that it is being given.
     */
    uint16_t pkey_count;
    uint16_t guid_count; /* whole blocks of GUIDInfo; only read once the port has an alias */
    uint16_t *pkeys;
    uint64_t *guids;
    struct port_qos *qos; /* only with `qos` on */

    /* What this end says of the link. `peer` is set while the other end agrees. */
    uint64_t peer_guid;
    uint8_t peer_number;
};

struct node {
    uint64_t guid;
    enum node_type type;
    uint8_t info[NODE_INFO_SIZE]; /* port GUID and local port are those it was first seen by */
    uint8_t description[NODE_DESCRIPTION_SIZE]; /* raw: show it only through node_name */
    uint8_t switch_info[SWITCH_INFO_SIZE];
    uint8_t port_count;
    struct port *ports; /* indexed by port number, 0 to port_count */

    bool unsettled;         /* it is being written to: a successor must read it again */
    uint32_t conceded;      /* as in a port, for SwitchInfo */
    struct seen_port *seen; /* in a view, for each port */
};

struct topology;

/* Nodes in order of GUID, so that every replica lists them alike. Valid until the next change. */
struct node *const *topology_nodes(const struct topology *topology, size_t *count);

/*
 * Differs after any change of nodes, links, link modes, MTU capabilities or LIDs, but not of port
 * states or tables. Pointers to nodes and ports stay valid while it is the same.
 */
uint64_t topology_version(const struct topology *topology);

struct node *topology_node(const struct topology *topology, uint64_t guid);

/* The first node whose GUID is not below this one, or NULL. A walk by it outlasts changes. */
struct node *topology_node_from(const struct topology *topology, uint64_t guid);

/* Any port, by its node's GUID and its number. NULL if there is none. */
struct port *topology_port_at(const struct topology *topology, uint64_t node_guid, unsigned number);

/* End ports: an adapter's or router's, or port 0 of a switch. Both take constant time. */
struct port *topology_port(const struct topology *topology, uint64_t guid);
struct port *topology_port_by_lid(const struct topology *topology, uint16_t lid);

/*
 * Finds a shortest directed route between two end ports. With `avoid`, an earlier result, it finds
 * one that shares as few links with that as it can.
 */
bool topology_find_path(const struct topology *topology, const struct port *from,
                        const struct port *to, const struct dr_path *avoid, struct dr_path *path);

/* The port that holds the LID and the capability masks: port 0 on a switch, else itself. */
static inline const struct port *port_end(const struct port *port)
{
    return port->node->type == NODE_SWITCH ? &port->node->ports[0] : port;
}

static inline uint16_t port_lid(const struct port *port)
{
    return (uint16_t)ib_get(port_end(port)->info, PI_LID);
}

static inline uint32_t port_capabilities(const struct port *port)
{
    return (uint32_t)ib_get(port_end(port)->info, PI_CAPABILITIES);
}

static inline bool port_is_end(const struct port *port)
{
    return (port->node->type == NODE_SWITCH) == (port->number == 0);
}

static inline enum port_state port_state(const struct port *port)
{
    return (enum port_state)ib_get(port->info, PI_STATE);
}

static inline bool is_base_port0(const struct port *port)
{
    return port->number == 0 && !ib_get(port->node->switch_info, SI_ENHANCED_PORT0);
}

#define AGGREGATION_NODE_DEVICE 0xcf09

/* SHARP's node inside a switch is an adapter that carries no data. */
static inline bool node_is_host(const struct node *node)
{
    static const char mark[] = "Aggregation Node";

    return node->type != NODE_SWITCH &&
           ib_get(node->info, NI_DEVICE_ID) != AGGREGATION_NODE_DEVICE &&
           !memmem(node->description, sizeof(node->description), mark, sizeof(mark) - 1);
}

/* SilverStorm's and PathScale's devices have attributes of their own under NVIDIA's numbers. */
static inline bool node_may_be_nvidias(const struct node *node)
{
    uint64_t maker = ib_get(node->info, NI_VENDOR_ID);

    return maker != 0x00066a && maker != 0x001175;
}

/* Names a port in the subject of an alarm. */
static inline uint64_t subject_of(uint64_t node_guid, uint8_t number)
{
    return node_guid ^ (uint64_t)number << 56;
}

static inline uint64_t port_subject(const struct port *port)
{
    return subject_of(port->node->guid, port->number);
}

struct speed_source port_speed_source(const struct port *port);

/* The width and speed that the port runs at. */
struct link_mode port_link_mode(const struct port *port);

/* What a link's two ends can both do, of the MTU or the VLs, up to `highest`. */
uint8_t link_common_cap(const struct port *port, ib_field cap, unsigned highest);

/* Whether the port keeps another manager's P_Keys, which the policy would harm. */
bool port_keeps_found_pkeys(const struct port *port);

/* Where a manager's port holds the default partition's full P_Key. 0 for NULL, or if unknown. */
uint16_t port_default_pkey_index(const struct port *port);

/* The name map's name, or else the description, as printable ASCII; or else the GUID. */
struct name {
    char text[160];
};
struct policy;
struct name node_name(const struct policy *policy, const struct node *node);

/* For messages: the same, followed by the GUID if many nodes may have that name. */
struct name node_label(const struct policy *policy, const struct node *node);

/* `"leaf-3" port 7`, and the same followed by ` (to "spine-1" port 2)` if it has a link. */
struct place {
    char text[384];
};
struct place port_name(const struct policy *policy, const struct port *port);
struct place link_name(const struct policy *policy, const struct port *port);

/* Building a topology of one's own. The fabric's changes only through topology_publish. */

struct topology *topology_new(void);
void topology_free(struct topology *topology);

/* Fills in NodeInfo's GUID, type and port count. The GUID must be new. */
struct node *topology_add(struct topology *topology, uint64_t guid, enum node_type type,
                          uint8_t port_count);
void topology_remove(struct topology *topology, struct node *node);

/* Of an end port; 0 takes it away. */
void topology_set_guid(struct topology *topology, struct port *port, uint64_t guid);

/* Sets `known` too, or with NULL clears both. Only LIDs given in this way can be looked up. */
void topology_set_info(struct topology *topology, struct port *port, const uint8_t *info);
void topology_set_vendor_speed(struct topology *topology, struct port *port, uint8_t speed);

/* Says where one end leads; GUID 0 is nowhere. The other two functions do it for both ends. */
void topology_set_peer(struct topology *topology, struct port *port, uint64_t guid, uint8_t number);
void topology_link(struct topology *topology, struct port *a, struct port *b);
void topology_unlink(struct topology *topology, struct port *port);

/* Frees `pkeys`, `guids` and `qos`. */
void port_forget_tables(struct port *port);

/* Adds a copy of another topology's node. The GUID must be new. */
struct node *topology_copy_node(struct topology *topology, const struct node *from);

/* On the master: writes the record of a node of another topology, or erases one. */
struct fabric;
void topology_publish(struct fabric *fabric, const struct node *node);
void topology_withdraw(struct fabric *fabric, uint64_t guid);

#define TABLE_NODES 17
extern const struct table topology_nodes_table;
