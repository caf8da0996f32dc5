/* A subnet's switches in tiers, which are routing's levels: the leaves are tier 0. */
#pragma once

#include "smd/features/inspect/subnet.h"

struct tiers {
    uint16_t *tier;              /* by a switch's index */
    uint32_t *hosts;             /* likewise: how many are cabled to it */
    const struct device **order; /* by tier, and then by name */
};

struct tiers tiers_find(const struct subnet *subnet);
void tiers_free(struct tiers *tiers);

/* The switch at the other end, or NULL for an adapter or a cable from a switch to itself. */
const struct device *neighbour_switch(const struct device_port *port);
