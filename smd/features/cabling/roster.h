/* The nodes of a check: those of the fabric, and which of them a plan means. */
#pragma once

#include "base/guid_table.h"
#include "smd/features/cabling/plan.h"

struct roster {
    /* By GUID. A node that only the plan has lacks a "type", and may have a made-up GUID. */
    struct guid_table nodes;
    json_t *absent;
    json_t *by_name, *by_host_name; /* arrays of the fabric's nodes */

    /* By the plan's index: a GUID, or else the several nodes that its name fits. */
    uint64_t *guids;
    const json_t **namesakes;
    struct guid_table planned; /* the fabric's nodes among those */
};

/* `nodes` is borrowed. */
void roster_make(struct roster *roster, const struct cable_plan *plan, const json_t *nodes);
void roster_free(struct roster *roster);

/* NULL if the fabric has no such node. */
const json_t *roster_present(const struct roster *roster, uint64_t guid);

/* Gives a name to a GUID that the fabric does not have. */
json_t *roster_add_absent(struct roster *roster, uint64_t guid, const struct planned_node *node);

/* Takes the fabric's node for the one that the plan has at this index. */
void roster_assign(struct roster *roster, size_t index, const json_t *node);
