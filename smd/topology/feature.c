#include "smd/features/feature.h"
#include "smd/topology/topology.h"

const struct feature topology_feature = {
    .tables = LIST_OF(table, &topology_nodes_table),
};
