#include "smd/features/paths/bottlenecks.h"

static size_t count_switches(const struct topology *topology)
{
    size_t count, switches = 0;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++)
        switches += nodes[i]->type == NODE_SWITCH;
    return switches;
}

static void list_bottlenecks(struct bottlenecks *bottlenecks)
{
    for (const struct vertex *at = bottlenecks->first; at; at = at->scan_next)
        for (unsigned port = 1; port <= at->port_count; port++) {
            const struct exit *exit = &at->exits[port];

            if (exit->next && !capacity_equal(exit->capacity, bottlenecks->most) &&
                bottlenecks->count++ < BOTTLENECKS_MAX)
                bottlenecks->list[bottlenecks->count - 1] =
                    (struct bottleneck){at->lft, (uint8_t)port};
        }
}

static void scan_exit(struct bottlenecks *bottlenecks, const struct exit *exit)
{
    capacity_narrow(&bottlenecks->least, exit->capacity);
    if (rate_compare(exit->capacity.rate, bottlenecks->most.rate) > 0)
        bottlenecks->most.rate = exit->capacity.rate;
    bottlenecks->most.mtu = MAX(bottlenecks->most.mtu, exit->capacity.mtu);
    if (!exit->next->in_scan) {
        exit->next->in_scan = true;
        bottlenecks->last = bottlenecks->last->scan_next = exit->next;
    }
}

void bottlenecks_scan(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                      struct vertex *start)
{
    if (!bottlenecks->first) {
        bottlenecks->first = bottlenecks->next = bottlenecks->last = start;
        bottlenecks->least = (struct capacity){RATE_1600, MTU_4096};
        start->in_scan = true;
    }

    struct vertex *at = bottlenecks->next;
    if (!at)
        return;
    for (unsigned number = 1; number <= at->port_count; number++)
        if (exit_of(graph, at, number)->next)
            scan_exit(bottlenecks, &at->exits[number]);
    if (at->node->unsettled)
        bottlenecks->unsettled = at->node;
    bottlenecks->switches++;
    bottlenecks->next = at->scan_next;
    bottlenecks->is_whole =
        !bottlenecks->next && bottlenecks->switches == count_switches(graph->fabric->topology);
    if (bottlenecks->is_whole && !capacity_equal(bottlenecks->least, bottlenecks->most))
        list_bottlenecks(bottlenecks);
}

/* Tables that lag the topology do not tell which way a path will take. */
static bool may_cross_one(const struct bottlenecks *bottlenecks, const struct fabric *fabric,
                          uint16_t slid, uint16_t dlid)
{
    if (bottlenecks->count > BOTTLENECKS_MAX || forwarding_missing(fabric, NULL, 0) ||
        (bottlenecks->unsettled && bottlenecks->unsettled->unsettled))
        return true;
    for (size_t i = 0; i < bottlenecks->count; i++) {
        const struct bottleneck *exit = &bottlenecks->list[i];

        if (lft_port(&exit->lft, slid) == exit->port || lft_port(&exit->lft, dlid) == exit->port)
            return true;
    }
    return false;
}

bool bottlenecks_decide(const struct bottlenecks *bottlenecks, const struct fabric *fabric,
                        uint16_t slid, uint16_t dlid, struct capacity *capacity)
{
    struct capacity least = *capacity, most = *capacity;

    if (!bottlenecks->is_whole)
        return false;
    capacity_narrow(&least, bottlenecks->least);
    capacity_narrow(&most, bottlenecks->most);
    if (!capacity_equal(least, most) && may_cross_one(bottlenecks, fabric, slid, dlid))
        return false;
    *capacity = most;
    return true;
}
