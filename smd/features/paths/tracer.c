#include "smd/features/paths/tracer.h"

void tracer_clear(struct tracer *tracer)
{
    switch_graph_clear(&tracer->graph);
    bottlenecks_forget(&tracer->bottlenecks);
}

static void note_hop(struct path *trace, const struct port *from)
{
    if (!trace || !from->peer || trace->hop_count == COUNT_OF(trace->hops))
        return;

    struct capacity capacity = link_capacity(from);
    trace->hops[trace->hop_count++] =
        (struct path_hop){from, from->peer, capacity.rate, capacity.mtu};
}

/* One direction of a way between two switches. */
struct leg {
    struct vertex *from, *to;
    uint16_t lid;
    struct capacity capacity;
    struct path *trace;
};

static bool follow_tables(struct switch_graph *graph, struct leg *leg)
{
    struct vertex *at = leg->from;
    struct capacity capacity = leg->capacity;

    for (unsigned hops = 0; at != leg->to; hops++) {
        const struct exit *exit = exit_toward(graph, at, leg->lid);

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
static bool follow_topology(struct switch_graph *graph, struct leg *leg)
{
    uint64_t search = ++graph->searches;
    struct vertex *last = leg->to;

    last->reached_in = search;
    last->queue_next = NULL;
    for (struct vertex *at = leg->to; at && leg->from->reached_in != search; at = at->queue_next) {
        for (unsigned number = 1; number <= at->port_count; number++) {
            struct vertex *next = exit_of(graph, at, number)->next;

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
    for (const struct vertex *at = leg->from; at != leg->to; at = at->came_from) {
        capacity_narrow(&leg->capacity, at->came_from->exits[at->came_by].capacity);
        if (leg->trace)
            note_hop(leg->trace, at->came_from->node->ports[at->came_by].peer);
    }
    return true;
}

static bool follow(struct switch_graph *graph, struct leg *leg)
{
    size_t hops_before = leg->trace ? leg->trace->hop_count : 0;

    if (follow_tables(graph, leg))
        return true;
    if (leg->trace) {
        leg->trace->hop_count = hops_before;
        leg->trace->unrouted = true;
    }
    return follow_topology(graph, leg);
}

static bool follow_both_ways(struct tracer *tracer, struct way *way, struct path *trace)
{
    struct switch_graph *graph = &tracer->graph;
    struct vertex *from = vertex_of(graph, way->source->edge);
    struct vertex *to = vertex_of(graph, way->destination->edge);
    struct leg out = {from, to, way->dlid, way->out, trace};
    struct leg back = {to, from, way->slid, way->back, NULL};

    bottlenecks_scan(&tracer->bottlenecks, graph, from);
    if (!follow(graph, &out) || !follow(graph, &back))
        return false;
    if (trace && way->destination->port->peer)
        note_hop(trace, way->destination->port->peer);
    way->out = out.capacity;
    way->back = back.capacity;
    return true;
}

bool tracer_follow(struct tracer *tracer, const struct fabric *fabric, struct way *way,
                   struct path *trace)
{
    const struct endport *source = way->source, *destination = way->destination;
    uint64_t version = topology_version(fabric->topology) + forwarding_version(fabric);

    if (tracer->version != version)
        tracer_clear(tracer);
    tracer->version = version;
    tracer->graph.fabric = fabric;

    way->out = source->capacity;
    capacity_narrow(&way->out, destination->capacity);
    way->back = way->out;
    if (source->port == destination->port)
        return true;
    note_hop(trace, source->port);
    if (!source->edge || !destination->edge)
        return source->port->peer == destination->port;
    if (trace || source->edge == destination->edge ||
        !bottlenecks_decide(&tracer->bottlenecks, &tracer->graph,
                            (struct way_out){source->edge_guid, way->dlid},
                            (struct way_out){destination->edge_guid, way->slid}, &way->out))
        return follow_both_ways(tracer, way, trace);
    way->back = way->out;
    return true;
}
