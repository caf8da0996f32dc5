#include "smd/features/paths/bottlenecks.h"

#define MARKS 63
#define KNOWN (UINT64_C(1) << MARKS)

/* A few switches share each. */
static uint8_t bottlenecks_mark(uint64_t switch_guid)
{
    return random_next(&switch_guid) % MARKS;
}

void bottlenecks_forget(struct bottlenecks *bottlenecks)
{
    free(bottlenecks->behind);
    *bottlenecks = (struct bottlenecks){0};
}

static size_t count_switches(const struct topology *topology)
{
    size_t count, switches = 0;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++)
        switches += nodes[i]->type == NODE_SWITCH;
    return switches;
}

static bool is_narrow(const struct bottlenecks *bottlenecks, const struct exit *exit)
{
    return exit && exit->next && !capacity_equal(exit->capacity, bottlenecks->most);
}

static void list_bottlenecks(struct bottlenecks *bottlenecks)
{
    for (struct vertex *at = bottlenecks->first; at; at = at->scan_next) {
        bool any = false;

        for (unsigned number = 1; number <= at->port_count; number++)
            any |= is_narrow(bottlenecks, &at->exits[number]);
        if (any && bottlenecks->count == BOTTLENECKS_MAX)
            return;
        if (any)
            bottlenecks->list[bottlenecks->count++] = at;
    }
    bottlenecks->behind = xcalloc(LID_UNICAST_MAX + 1, sizeof(*bottlenecks->behind));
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

/* Of the switch, and of all that send the LID through it. If they are many, every mark. */
static uint64_t marks_behind(struct switch_graph *graph, struct vertex *start, uint16_t lid)
{
    uint64_t search = ++graph->searches, marks = 0;
    struct vertex *last = start;
    unsigned count = 0;

    start->reached_in = search;
    start->queue_next = NULL;
    for (struct vertex *at = start; at; at = at->queue_next) {
        if (++count > MARKS)
            return UINT64_MAX;
        marks |= UINT64_C(1) << bottlenecks_mark(at->node->guid);
        for (unsigned number = 1; number <= at->port_count; number++) {
            struct vertex *peer = at->exits[number].next;
            const struct exit *exit = peer ? exit_toward(graph, peer, lid) : NULL;

            if (exit && exit->next == at && peer->reached_in != search) {
                peer->reached_in = search;
                peer->queue_next = NULL;
                last = last->queue_next = peer;
            }
        }
    }
    return marks;
}

static bool may_be_narrow(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                          struct way_out way)
{
    uint64_t *marks = &bottlenecks->behind[way.lid];

    if (!*marks) {
        *marks = KNOWN;
        for (size_t i = 0; i < bottlenecks->count && *marks != UINT64_MAX; i++)
            if (is_narrow(bottlenecks, exit_toward(graph, bottlenecks->list[i], way.lid)))
                *marks |= marks_behind(graph, bottlenecks->list[i], way.lid);
    }
    return *marks >> bottlenecks_mark(way.from) & 1;
}

/* Tables that lag the topology do not tell which way a path will take. */
static bool tables_tell(const struct bottlenecks *bottlenecks, const struct fabric *fabric)
{
    return bottlenecks->behind && !(bottlenecks->unsettled && bottlenecks->unsettled->unsettled) &&
           forwarding_missing(fabric, NULL, 0) == 0;
}

bool bottlenecks_decide(struct bottlenecks *bottlenecks, struct switch_graph *graph,
                        struct way_out out, struct way_out back, struct capacity *capacity)
{
    struct capacity least = *capacity, most = *capacity;

    if (!bottlenecks->is_whole)
        return false;
    capacity_narrow(&least, bottlenecks->least);
    capacity_narrow(&most, bottlenecks->most);
    if (!capacity_equal(least, most) &&
        (!tables_tell(bottlenecks, graph->fabric) || may_be_narrow(bottlenecks, graph, out) ||
         may_be_narrow(bottlenecks, graph, back)))
        return false;
    *capacity = most;
    return true;
}
