/*
 * Switches that an operator has drained. Their links stay up, but routes cross them only where
 * there is no other way. A drain lasts until it is lifted, even while the switch is absent.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

#define DRAINS_MAX 1024

struct drain {
    uint8_t key[KEY_GUID_SIZE];
    uint64_t switch_guid;
    struct name name; /* when it was drained */
    char reason[256]; /* printable ASCII */
};

/* In order of GUID. NULL past the last. */
const struct drain *drain_at(const struct fabric *fabric, size_t index);

/* NULL if the switch is not drained. */
const struct drain *drain_of(const struct fabric *fabric, uint64_t switch_guid);

/* Whether the port has a link between two switches, and either is drained. */
bool link_is_drained(const struct fabric *fabric, const struct port *port);

/* The switch's present name, or else the one that it had. */
struct name drain_name(const struct fabric *fabric, const struct drain *drain);

/* `switch "NAME" is drained: REASON`, and the GUID where the name does not lead to it. */
struct error drain_summary(const struct fabric *fabric, const struct drain *drain);

/* Whether drain_set may be called. If not, why. */
bool drain_is_allowed(const struct fabric *fabric, const struct node *node, struct error *why);

/* On the master. Lifting frees the drain. */
void drain_set(struct fabric *fabric, const struct node *node, const char *reason);
void drain_lift(struct fabric *fabric, const struct drain *drain);

#define TABLE_DRAINS 104
extern const struct table drains_table;
