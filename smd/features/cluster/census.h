/* What status counts of the subnet. It is asked often, and a count looks at every link. */
#pragma once

#include "smd/control/state.h"

/* The feature's state in the control. */
struct census {
    uint64_t version; /* of the topology that was counted */
    size_t switches, adapters, links, degraded_links;
};

const struct census *census_of(const struct control *control);
