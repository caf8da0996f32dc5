/* Counts links by mode, and judges which run below their best. */
#pragma once

#include "smd/topology/capacity.h"

/* Whether this is the end of its link that stands for both. */
bool is_first_end(const struct port *port);

/* Whether the link runs below what both its ends support. */
bool link_is_degraded(const struct port *port, struct link_mode *active, struct link_mode *best);

struct link_count {
    int links, degraded;
};

struct link_tally {
    struct link_count all, modes[SPEED_XDR + 1][LANES_MAX + 1];
};

void link_tally_add(struct link_tally *tally, const struct port *port);
