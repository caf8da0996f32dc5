#include "smd/features/quarantine/cut_off.h"

#include <uthash.h>

#include "smd/core/cluster.h"
#include "smd/topology/hosts.h"

/* An end port that was reached. The table's own order is the queue of the search. */
struct visit {
    const struct port *end;
    UT_hash_handle hh;
};

static bool has(const struct visit *visits, const struct port *end)
{
    const struct visit *visit;

    HASH_FIND_PTR(visits, &end, visit);
    return visit != NULL;
}

static void add(struct visit **visits, const struct port *end)
{
    if (has(*visits, end))
        return;

    struct visit *visit = xmemdup(&(struct visit){.end = end}, sizeof(*visit));
    HASH_ADD_PTR(*visits, end, visit);
}

/* All that is reached from one end of a link without crossing it. */
static struct visit *explore(const struct port *from)
{
    struct visit *visits = NULL;

    add(&visits, port_end(from));
    for (const struct visit *visit = visits; visit; visit = visit->hh.next) {
        const struct port *end = visit->end;
        unsigned count = end->node->type == NODE_SWITCH ? end->node->port_count + 1U : 1;

        for (const struct port *exit = end; exit < end + count; exit++)
            if (exit->peer && exit != from && exit->peer != from)
                add(&visits, port_end(exit->peer));
    }
    return visits;
}

static void discard(struct visit *visits)
{
    struct visit *visit = visits;

    HASH_CLEAR(hh, visits);
    while (visit) {
        struct visit *next = visit->hh.next;

        free(visit);
        visit = next;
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

    if (!end->peer)
        return cut;

    struct visit *side = explore(end);
    if (!has(side, port_end(end->peer)))
        cut.near = has(side, own) ? end : end->peer;
    if (cut.near == end) {
        discard(side);
        side = explore(end->peer);
    }
    for (const struct visit *each = side; cut.near && each; each = each->hh.next)
        tally(&cut, fabric, each->end);
    discard(side);
    return cut;
}
