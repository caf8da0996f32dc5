#include "smd/route/graph.h"

#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

uint32_t route_graph_add_switch(struct route_graph *graph, uint64_t guid, uint8_t port_count,
                                uint32_t lft_capacity)
{
    struct route_link *links = xcalloc(port_count + 1U, sizeof *links);
    for (unsigned port = 0; port <= port_count; port++)
        links[port].peer = ROUTE_NO_SWITCH;

    graph->switches = grow(graph->switches, &graph->switch_capacity, graph->switch_count + 1,
                           sizeof *graph->switches);
    graph->switches[graph->switch_count] = (struct route_switch){
        .guid = guid, .port_count = port_count, .lft_capacity = lft_capacity, .links = links};
    return (uint32_t)graph->switch_count++;
}

void route_graph_connect(struct route_graph *graph, uint32_t a, uint8_t a_port, uint32_t b,
                         uint8_t b_port, uint32_t mbps, bool avoid)
{
    assert(a < graph->switch_count && a_port <= graph->switches[a].port_count);
    assert(b < graph->switch_count && b_port <= graph->switches[b].port_count);
    graph->switches[a].links[a_port] =
        (struct route_link){.peer = b, .peer_port = b_port, .mbps = mbps, .avoid = avoid};
    graph->switches[b].links[b_port] =
        (struct route_link){.peer = a, .peer_port = a_port, .mbps = mbps, .avoid = avoid};
}

void route_graph_add_destination(struct route_graph *graph, struct route_destination destination)
{
    graph->destinations = grow(graph->destinations, &graph->destination_capacity,
                               graph->destination_count + 1, sizeof *graph->destinations);
    graph->destinations[graph->destination_count++] = destination;
}

void route_graph_free(struct route_graph *graph)
{
    for (size_t i = 0; i < graph->switch_count; i++)
        free(graph->switches[i].links);
    free(graph->switches);
    free(graph->destinations);
    *graph = (struct route_graph){0};
}

struct route_tables route_tables_allocate(size_t switch_count, size_t lid_count)
{
    size_t size = switch_count * lid_count;
    uint8_t *ports = xreallocarray(NULL, switch_count, lid_count);

    /* One LID's entries lie on as many small pages as there are switches. This is only a hint. */
    if (size >= 2 * HUGE_PAGE) {
        size_t skipped = -(uintptr_t)ports % HUGE_PAGE;
        madvise(ports + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return (struct route_tables){ports, switch_count, lid_count};
}
