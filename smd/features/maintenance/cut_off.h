/* Who would lose the rest of the fabric, if a switch were switched off. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct cut_off {
    const struct port **hosts; /* their ports, the switch's own first; the caller frees the list */
    size_t host_count, host_capacity;
    size_t switches; /* behind it, and in use */
};

/*
 * The rest of the fabric is the part that keeps the most hosts. Drained switches and links in
 * quarantine count as no way, since they may go at any moment.
 */
struct cut_off cut_off_by(const struct fabric *fabric, const struct node *node);
