/* What the feature keeps for a tenure. */
#pragma once

#include "base/guid_table.h"
#include "smd/program/state.h"

struct partitions_tenure {
    struct found_tables *found; /* while isolation may be inherited */
    struct guid_table waiting;  /* end ports whose new P_Keys no round has taken up */
};

static inline struct partitions_tenure *partitions_tenure(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_PARTITIONS);
}
