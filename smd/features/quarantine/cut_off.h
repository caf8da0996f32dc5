/* What the loss of one link would part from the master. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct cut_off {
    const struct port *near; /* the link's end that stays; NULL if nothing would be cut off */
    size_t switches, hosts;
    const struct port *host, *member; /* one of each that would be cut off, or NULL */
};

/* `end` is either end of the link, and `own` the master's port. */
struct cut_off cut_off_find(const struct fabric *fabric, const struct port *own,
                            const struct port *end);
