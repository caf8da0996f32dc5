/* What became of another manager's routes. */
#pragma once

#include "base/base.h"

#define ADOPTION_EXAMPLES 3

struct route_adoption {
    size_t entries;      /* that delivered; 0 if there was nothing to adopt */
    size_t host_entries; /* those of them on paths from host to host */
    size_t moved, host_moved;
    struct route_move {
        uint64_t switch_guid;
        uint16_t lid;
        uint8_t from, to;
    } examples[ADOPTION_EXAMPLES]; /* of `host_moved` */

    bool credit_loop;      /* the routes had one */
    bool host_credit_loop; /* even without the traffic of switches and aggregation nodes */
    /* Pairs of hosts on the busiest link, weighed by its speed. */
    uint64_t found_load, kept_load, fresh_load;
};
