#include "tests/support/transit.h"

/* NULL unless the port has a working link to a switch. */
static const struct model_node *neighbour(const struct model_node *node, unsigned number)
{
    const struct model_port *port =
        number && number <= node->port_count ? &node->ports[number] : NULL;

    return port && port->peer && port->peer->node->type == NODE_SWITCH &&
                   model_state(port) == PORT_ACTIVE
               ? port->peer->node
               : NULL;
}

static bool crosses(const struct model_node *from, uint16_t lid, const struct model_node *node)
{
    for (size_t hops = 0; from && hops < node->model->node_count; hops++) {
        const struct model_node *next = neighbour(from, model_route(from, lid));

        if (from == node)
            return hops > 0 && next;
        from = next;
    }
    return false;
}

unsigned transit_routes(const struct model_node *node)
{
    const struct model_node *from;
    unsigned count = 0;

    for (size_t i = 0; (from = model_switch(node->model, i)); i++)
        for (uint64_t lid = 1; lid <= ib_get(from->switch_info, SI_LINEAR_TOP); lid++)
            count += crosses(from, (uint16_t)lid, node);
    return count;
}

static bool passes_on(const struct model_node *node, uint16_t mlid)
{
    for (unsigned in = 1; in <= node->port_count; in++) {
        if (!neighbour(node, in) ||
            !model_forwards(neighbour(node, in), mlid, node->ports[in].peer->number))
            continue;
        for (unsigned out = 1; out <= node->port_count; out++)
            if (out != in && neighbour(node, out) && model_forwards(node, mlid, (uint8_t)out))
                return true;
    }
    return false;
}

unsigned transit_trees(const struct model_node *node)
{
    unsigned count = 0;

    for (unsigned i = 0; i < ib_get(node->switch_info, SI_MULTICAST_CAP); i++)
        count += passes_on(node, (uint16_t)(LID_MULTICAST_MIN + i));
    return count;
}
