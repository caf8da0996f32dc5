#include "smd/route/column.h"

enum visit {
    UNSEEN,
    ON_PATH,
    KNOWN,
};

struct column column_new(const struct net *net)
{
    return (struct column){.net = net,
                           .port = BY_NODE(net, uint8_t),
                           .exit = BY_NODE(net, uint32_t),
                           .next = BY_NODE(net, uint32_t),
                           .hops = BY_NODE(net, uint16_t),
                           .sound = BY_NODE(net, uint32_t),
                           .stack = BY_NODE(net, uint32_t),
                           .state = BY_NODE(net, uint8_t)};
}

void column_read(struct column *column, const struct route_tables *tables, uint16_t lid)
{
    /* Copies, or each store of a port would make the compiler read all of them again. */
    const struct column to = *column;
    const struct net net = *column->net;
    const struct route_switch *switches = net.graph->switches;
    const struct route_tables from = tables ? *tables : (struct route_tables){0};

    for (uint32_t node = 0; node < net.node_count; node++) {
        const struct net_node *entry = &net.nodes[node];
        uint8_t port = ROUTE_NO_PORT;

        if (!tables && lid < entry->capacity)
            port = previous_port(&switches[entry->index], lid);
        else if (lid < MIN(entry->capacity, from.lid_count))
            port = route_table(&from, entry->index)[lid];
        struct outlet outlet = *net_outlet(&net, node, port);
        to.port[node] = port;
        to.exit[node] = outlet.channel;
        to.next[node] = outlet.to;
    }
}

static bool arrives(const struct column *column, uint32_t node, const struct turns *turns)
{
    uint32_t next = column->next[node];

    if (next == NO_NODE || column->hops[next] == FAR)
        return false;
    return !turns || column->hops[next] == 0 ||
           turns->stage[column->exit[node]] <= turns->stage[column->exit[next]];
}

static void trace_from(struct column *column, uint32_t node, const struct turns *turns)
{
    uint32_t depth = 0;

    while (column->state[node] == UNSEEN) {
        column->state[node] = ON_PATH;
        column->stack[depth++] = node;
        if (column->next[node] == NO_NODE)
            break;
        node = column->next[node];
        column->loops |= column->state[node] == ON_PATH;
    }
    while (depth > 0) {
        node = column->stack[--depth];
        column->state[node] = KNOWN;
        if (arrives(column, node, turns)) {
            column->hops[node] = column->hops[column->next[node]] + 1;
            column->sound[column->sound_count++] = node;
        }
    }
}

void column_trace(struct column *column, const struct target *target, const struct turns *turns)
{
    uint32_t count = column->net->node_count;

    memset(column->hops, 0xFF, count * sizeof *column->hops);
    memset(column->state, UNSEEN, count);
    column->sound_count = 0;
    column->loops = false;
    if (column->port[target->node] == target->port) {
        column->state[target->node] = KNOWN;
        column->hops[target->node] = 0;
        column->sound[column->sound_count++] = target->node;
    }
    for (uint32_t node = 0; node < count; node++)
        trace_from(column, node, turns);
}
