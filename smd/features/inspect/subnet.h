/* The daemon's topology and tables, indexed in smctl, which does whatever takes long. */
#pragma once

#include "smd/control/command.h"
#include "smd/route/graph.h"

/* A port with a link, or port 0 of a switch. */
struct device_port {
    const json_t *json;
    struct device *device;
    struct device_port *peer; /* NULL on port 0 */
    uint64_t guid;            /* these three are port 0's on a switch */
    uint16_t lid;
    uint8_t lmc;
    uint8_t number;
    const json_t *manager; /* the subnet manager on this port, or NULL */
};

struct device {
    const json_t *json;
    const char *name; /* printable ASCII, but otherwise whatever the node says */
    uint64_t guid;
    bool is_switch, is_router;
    bool is_host;   /* an adapter or router, but not the aggregation node inside a switch */
    uint32_t index; /* a switch's, in `switches` */
    unsigned tier;  /* a switch's level: the leaves are tier 0 */
    struct device_port *ports;
    size_t port_count; /* of `ports` */
};

struct subnet {
    json_t *json; /* `nodes` and `managers` */
    json_t *version;
    struct device *devices; /* both in order of GUID */
    struct device **switches;
    size_t device_count, switch_count;

    /* From subnet_find_tiers, as is each `tier`. */
    uint32_t *hosts;             /* by a switch's index: how many are cabled to it */
    const struct device **order; /* the switches by tier, and then by name */
    bool is_tree;                /* nearly every link between switches joins a tier to the next */

    json_t *faults; /* optional: those of the command "cabling" */

    /* From subnet_fetch_with_tables. */
    struct route_tables tables;
    json_t **reports; /* what else the daemon said of each switch; NULL if nothing */
    bool changed;     /* the tables may not belong to this topology */
    bool busy;        /* the master was at work meanwhile */
};

#define FOR_EACH_DEVICE(each, subnet)                                                              \
    for (const struct device *(each) = (subnet)->devices;                                          \
         (each) < (subnet)->devices + (subnet)->device_count; (each)++)
#define FOR_EACH_LINK(each, device)                                                                \
    for (const struct device_port *(each) = (device)->ports + (device)->is_switch;                 \
         (each) < (device)->ports + (device)->port_count; (each)++)

/* The topology at one moment. On failure it says why, and returns NULL. */
struct subnet *subnet_fetch(struct cli *cli);
void subnet_free(struct subnet *subnet);

/* The same, with the tables that the daemon's `command` gives for a few switches at a time. */
struct subnet *subnet_fetch_with_tables(struct cli *cli, const char *command);

/* For routing's functions. A switch has the same index in both. */
struct route_graph subnet_graph(const struct subnet *subnet);

void subnet_find_tiers(struct subnet *subnet);

/* The switch at the other end, or NULL for an adapter or a cable from a switch to itself. */
const struct device *neighbour_switch(const struct device_port *port);

/* After subnet_find_tiers: whether the link joins two switches, and is no part of the tree. */
bool is_stray(const struct subnet *subnet, const struct device_port *port);

/* Whether this end stands for its link. */
bool is_first_device_port(const struct device_port *port);

/* Waits a little for a changing subnet. Returns false once there have been enough attempts. */
bool subnet_try_again(const struct cli *cli, unsigned *attempts);

struct device *subnet_device(const struct subnet *subnet, uint64_t guid);

/* Decodes a member that holds two digits a byte, as far as fits. Returns how many bytes. */
size_t bytes_of(const json_t *object, const char *key, uint8_t *bytes, size_t room);

/* The device's name, with '_' for each of the `unfit` characters. */
struct phrase device_name_without(const struct device *device, const char *unfit);
