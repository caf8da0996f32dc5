#include "smd/features/paths/walker.h"

#include "smd/features/paths/bottlenecks.h"

struct walker {
    uint64_t version;
    struct crossings crossings;
    struct bottlenecks bottlenecks;
};

struct terminal terminal_of(const struct port *port)
{
    const struct node *edge = switch_of(port->number ? port->peer : port);

    return (struct terminal){
        .port = port,
        .edge = edge,
        .known_rates = (uint32_t)port_known_rates(port),
        .capacity = link_capacity(port),
        .lid = port_lid(port),
        .mark = edge ? bottlenecks_mark(edge) : 0,
    };
}

struct walker *walker_new(const struct fabric *fabric)
{
    return xmemdup(&(struct walker){.crossings.fabric = fabric}, sizeof(struct walker));
}

static void forget(struct walker *walker)
{
    crossings_forget(&walker->crossings);
    bottlenecks_forget(&walker->bottlenecks);
}

void walker_free(struct walker *walker)
{
    forget(walker);
    free(walker);
}

static void note_hop(struct path *trace, const struct port *from)
{
    if (!trace || !from->peer || trace->hop_count == COUNT_OF(trace->hops))
        return;

    struct capacity capacity = link_capacity(from);
    trace->hops[trace->hop_count++] =
        (struct path_hop){from, from->peer, capacity.rate, capacity.mtu};
}

/* One direction of a walk between two switches. */
struct leg {
    struct crossing *from, *to;
    uint16_t lid;
    struct capacity capacity;
    struct path *trace;
};

static bool follow_tables(struct crossings *crossings, struct leg *leg)
{
    struct crossing *at = leg->from;
    struct capacity capacity = leg->capacity;

    for (unsigned hops = 0; at != leg->to; hops++) {
        const struct exit *exit = exit_toward(crossings, at, leg->lid);

        if (!exit || hops == SMP_HOPS_MAX)
            return false;
        capacity_narrow(&capacity, exit->capacity);
        if (leg->trace)
            note_hop(leg->trace, &at->node->ports[exit - at->exits]);
        at = exit->next;
    }
    leg->capacity = capacity;
    return true;
}

/* Searches breadth first from the far end, so that `came_from` leads from the near one. */
static bool follow_topology(struct crossings *crossings, struct leg *leg)
{
    uint64_t search = ++crossings->searches;
    struct crossing *last = leg->to;

    last->reached_in = search;
    last->queue_next = NULL;
    for (struct crossing *at = leg->to; at && leg->from->reached_in != search;
         at = at->queue_next) {
        for (unsigned number = 1; number <= at->port_count; number++) {
            struct crossing *next = exit_of(crossings, at, number)->next;

            if (!next || next->reached_in == search)
                continue;
            next->reached_in = search;
            next->came_from = at;
            next->came_by = (uint8_t)number;
            next->queue_next = NULL;
            last = last->queue_next = next;
        }
    }
    if (leg->from->reached_in != search)
        return false;
    for (const struct crossing *at = leg->from; at != leg->to; at = at->came_from) {
        capacity_narrow(&leg->capacity, at->came_from->exits[at->came_by].capacity);
        if (leg->trace)
            note_hop(leg->trace, at->came_from->node->ports[at->came_by].peer);
    }
    return true;
}

static bool follow(struct crossings *crossings, struct leg *leg)
{
    size_t hops_before = leg->trace ? leg->trace->hop_count : 0;

    if (follow_tables(crossings, leg))
        return true;
    if (leg->trace) {
        leg->trace->hop_count = hops_before;
        leg->trace->unrouted = true;
    }
    return follow_topology(crossings, leg);
}

static bool walk_both_ways(struct walker *walker, const struct terminal *source,
                           const struct terminal *destination, struct walk *walk,
                           struct path *trace)
{
    struct crossings *crossings = &walker->crossings;
    struct crossing *from = crossing_of(crossings, source->edge);
    struct crossing *to = crossing_of(crossings, destination->edge);
    struct leg out = {from, to, destination->lid, walk->out, trace};
    struct leg back = {to, from, source->lid, walk->back, NULL};

    bottlenecks_survey(&walker->bottlenecks, crossings, from);
    if (!follow(crossings, &out) || !follow(crossings, &back))
        return false;
    if (trace && destination->port->peer)
        note_hop(trace, destination->port->peer);
    walk->out = out.capacity;
    walk->back = back.capacity;
    return true;
}

bool walker_walk(struct walker *walker, const struct terminal *source,
                 const struct terminal *destination, struct walk *walk, struct path *trace)
{
    const struct fabric *fabric = walker->crossings.fabric;
    uint64_t version = topology_version(fabric->topology) + forwarding_version(fabric);

    if (walker->version != version)
        forget(walker);
    walker->version = version;

    struct capacity ends = source->capacity;
    capacity_narrow(&ends, destination->capacity);
    *walk = (struct walk){ends, ends, source->known_rates, destination->known_rates};
    if (source->port == destination->port)
        return true;
    note_hop(trace, source->port);
    if (!source->edge || !destination->edge)
        return source->port->peer == destination->port;
    if (trace || source->edge == destination->edge ||
        !bottlenecks_decide(&walker->bottlenecks, &walker->crossings,
                            (struct way_out){source->mark, destination->lid},
                            (struct way_out){destination->mark, source->lid}, &walk->out))
        return walk_both_ways(walker, source, destination, walk, trace);
    walk->back = walk->out;
    return true;
}
