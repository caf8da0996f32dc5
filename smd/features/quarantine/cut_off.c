#include "smd/features/quarantine/cut_off.h"

#include "base/guid_table.h"
#include "smd/core/cluster.h"
#include "smd/topology/hosts.h"

/* End ports, in the order in which a search reached them. */
struct side {
    struct guid_table reached; /* by their addresses, since a GUID may be missing or doubled */
    const struct port **ends;
    size_t count, capacity;
};

static bool has(const struct side *side, const struct port *end)
{
    return guid_table_find(&side->reached, (uintptr_t)end) != NULL;
}

static void add(struct side *side, const struct port *end)
{
    if (has(side, end))
        return;
    guid_table_add(&side->reached, (uintptr_t)end, (void *)end);
    side->ends = grow(side->ends, &side->capacity, side->count + 1, sizeof(struct port *));
    side->ends[side->count++] = end;
}

/* Makes the side all that is reached from one end of a link without crossing it. */
static void explore(struct side *side, const struct port *from)
{
    guid_table_clear(&side->reached);
    side->count = 0;
    add(side, port_end(from));
    for (size_t i = 0; i < side->count; i++) {
        const struct port *end = side->ends[i];
        unsigned count = end->node->type == NODE_SWITCH ? end->node->port_count + 1U : 1;

        for (const struct port *exit = end; exit < end + count; exit++)
            if (exit->peer && exit != from && exit->peer != from)
                add(side, port_end(exit->peer));
    }
}

static void tally(struct cut_off *cut, const struct fabric *fabric, const struct port *end)
{
    cut->switches += end->node->type == NODE_SWITCH;
    if (node_is_host(end->node) && cut->hosts++ == 0)
        cut->host = end;
    if (cluster_has_port(fabric, end->guid))
        cut->member = end;
}

struct cut_off cut_off_find(const struct fabric *fabric, const struct port *own,
                            const struct port *end)
{
    struct cut_off cut = {0};
    struct side side = {0};

    if (!end->peer)
        return cut;
    explore(&side, end);
    if (!has(&side, port_end(end->peer)))
        cut.near = has(&side, own) ? end : end->peer;
    if (cut.near == end)
        explore(&side, end->peer);
    for (size_t i = 0; cut.near && i < side.count; i++)
        tally(&cut, fabric, side.ends[i]);
    guid_table_clear(&side.reached);
    free(side.ends);
    return cut;
}
