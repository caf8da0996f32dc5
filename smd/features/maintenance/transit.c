#include "smd/features/maintenance/transit.h"

#include "base/bits.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/trees.h"
#include "smd/features/maintenance/drains.h"

/* NULL unless the port leads to a switch. */
static const struct node *switch_beyond(const struct node *node, unsigned number)
{
    const struct port *peer = number <= node->port_count ? node->ports[number].peer : NULL;

    return peer && peer->node->type == NODE_SWITCH ? peer->node : NULL;
}

bool is_out_of_use(const struct fabric *fabric, const struct node *node)
{
    if (!drain_of(fabric, node->guid))
        return false;
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        if (port->peer && node_is_host(port->peer->node))
            return false;
    return true;
}

/* Whether the LID's route from this switch leads on to another that is in use. */
static bool leads_on(const struct fabric *fabric, const struct node *start, uint16_t lid)
{
    const struct node *node = start;

    for (unsigned hops = 0; hops < SMP_HOPS_MAX; hops++) {
        const struct node *next =
            switch_beyond(node, lft_port(forwarding_table(fabric, node->guid), lid));

        if (!next)
            break;
        node = next;
    }
    return node != start && !is_out_of_use(fabric, node);
}

bool carries_transit(const struct fabric *fabric, const struct node *node)
{
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct node *neighbour = switch_beyond(node, number);

        if (!neighbour || drain_of(fabric, neighbour->guid))
            continue;

        const struct lft *table = forwarding_table(fabric, neighbour->guid);
        uint8_t toward = node->ports[number].peer->number;
        for (uint32_t lid = 1; lid < table->lid_count; lid++)
            if (table->ports[lid] == toward && leads_on(fabric, node, (uint16_t)lid))
                return true;
    }
    return false;
}

static bool holds_its_tables(const struct fabric *fabric, uint64_t guid)
{
    const struct lft_record *record = forwarding_record(fabric, guid);
    const struct unsettled_trees *trees = trees_unsettled(fabric);

    for (size_t i = 0; i < trees->switch_count; i++)
        if (trees->switches[i] == guid)
            return false;
    return record && !BITS_ANY(record->unsettled);
}

const struct node *unconfirmed_neighbour(const struct fabric *fabric, const struct node *node)
{
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct node *neighbour = switch_beyond(node, number);

        if (neighbour && neighbour != node && !holds_its_tables(fabric, neighbour->guid))
            return neighbour;
    }
    return NULL;
}
