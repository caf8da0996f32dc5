/* A plan of the cabling, as its file has it. Nothing here is looked up in the fabric yet. */
#pragma once

#include <jansson.h>

#include "smd/features/cabling/port_label.h"
#include "smd/ib/speed.h"

#define CABLE_PLAN_SIZE_MAX ((size_t)64 << 20)

struct planned_node {
    char *name;     /* printable ASCII */
    uint64_t guid;  /* or 0 */
    bool is_switch; /* only ibnetdiscover tells */
    bool is_split;  /* some label names half of a port */
};

struct planned_cable {
    size_t nodes[2];
    uint8_t ports[2];            /* 0: not given */
    struct port_label labels[2]; /* instead of those */
    struct link_mode mode;       /* either member may be 0: not given */
    unsigned line;
};

/* Starts as zeros, but for `path`. */
struct cable_plan {
    const char *path;
    struct planned_node *nodes;
    size_t node_count, node_capacity;
    struct planned_cable *cables; /* one may be listed from both its ends */
    size_t cable_count, cable_capacity;
    json_t *index; /* of the nodes, by what the file calls them */
};

void cable_plan_free(struct cable_plan *plan);

/* For the readers. The index of the node that the file calls so, which is added if it is new. */
size_t cable_plan_node(struct cable_plan *plan, const char *called);
void cable_plan_add(struct cable_plan *plan, struct planned_cable cable);

/* Names the file and the line, and returns false. */
PRINTF_LIKE(4, 5)
bool cable_plan_fail(const struct cable_plan *plan, unsigned line, struct error *error,
                     const char *format, ...);

/* "4x HDR", "HDR100", "400G", or only "EDR" or "2x". A blank gives zeros. */
bool link_mode_parse(const char *text, struct link_mode *mode);
