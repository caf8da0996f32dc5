#include "smd/features/cluster/census.h"

#include "smd/core/fabric.h"
#include "smd/topology/link_tally.h"

static void count_node(struct census *census, const struct node *node)
{
    struct link_mode active, best;

    census->switches += node->type == NODE_SWITCH;
    census->adapters += node->type != NODE_SWITCH;
    for (unsigned number = 1; number <= node->port_count; number++) {
        if (is_first_end(&node->ports[number])) {
            census->links++;
            census->degraded_links += link_is_degraded(&node->ports[number], &active, &best);
        }
    }
}

const struct census *census_of(const struct control *control)
{
    const struct topology *topology = control->fabric->topology;
    struct census *census = control->state[FEATURE_CLUSTER];
    size_t count;

    if (census->version == topology_version(topology))
        return census;

    struct node *const *nodes = topology_nodes(topology, &count);
    *census = (struct census){.version = topology_version(topology)};
    for (size_t i = 0; i < count; i++)
        count_node(census, nodes[i]);
    return census;
}
