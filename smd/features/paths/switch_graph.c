#include "smd/features/paths/switch_graph.h"

void switch_graph_clear(struct switch_graph *graph)
{
    guid_table_free_all(&graph->index);
}

/* By the node's address, which saves reading it. */
struct vertex *vertex_of(struct switch_graph *graph, const struct node *node)
{
    if (!node)
        return NULL;

    struct vertex *vertex = guid_table_find(&graph->index, (uintptr_t)node);
    if (!vertex) {
        vertex = xcalloc(1, sizeof(*vertex) + (node->port_count + 1) * sizeof(struct exit));
        vertex->node = node;
        vertex->port_count = node->port_count;
        vertex->lft = *forwarding_table(graph->fabric, node->guid);
        guid_table_add(&graph->index, (uintptr_t)node, vertex);
    }
    return vertex;
}

const struct exit *exit_of(struct switch_graph *graph, struct vertex *vertex, unsigned number)
{
    struct exit *exit = &vertex->exits[number];

    if (!exit->capacity.mtu) {
        const struct port *port = &vertex->node->ports[number];

        exit->next = vertex_of(graph, switch_of(port->peer));
        exit->capacity = link_capacity(port);
    }
    return exit;
}

const struct exit *exit_toward(struct switch_graph *graph, struct vertex *vertex, uint16_t lid)
{
    unsigned number = lft_port(&vertex->lft, lid);
    const struct exit *exit = number <= vertex->port_count ? exit_of(graph, vertex, number) : NULL;

    return exit && exit->next ? exit : NULL;
}
