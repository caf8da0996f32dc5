#include "smd/features/maintenance/cut_off.h"

#include "base/guid_table.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/maintenance/transit.h"
#include "smd/features/quarantine/quarantines.h"

/* Switches, in the order in which they were reached. */
struct search {
    const struct fabric *fabric;
    const struct node *off; /* never entered */
    struct guid_table reached;
    const struct node **list;
    size_t count, capacity;
};

static bool has(const struct search *search, const struct node *node)
{
    return guid_table_find(&search->reached, node->guid) != NULL;
}

static void add(struct search *search, const struct node *node)
{
    guid_table_add(&search->reached, node->guid, (void *)node);
    search->list = grow(search->list, &search->capacity, search->count + 1, sizeof(struct node *));
    search->list[search->count++] = node;
}

/* Adds all that `start` leads to. It enters drained switches, and does not go on from them. */
static size_t count_hosts_from(struct search *search, const struct node *start)
{
    size_t hosts = 0, next = search->count;

    for (add(search, start); next < search->count; next++) {
        const struct node *node = search->list[next];

        if (node != start && drain_of(search->fabric, node->guid))
            continue;
        for (const struct port *port = node->ports; port <= node->ports + node->port_count;
             port++) {
            const struct node *peer = port->peer ? port->peer->node : NULL;

            if (peer && peer->type != NODE_SWITCH)
                hosts += node_is_host(peer);
            else if (peer && peer != search->off && !has(search, peer) &&
                     !quarantine_of(search->fabric, port))
                add(search, peer);
        }
    }
    return hosts;
}

static void search_free(struct search *search)
{
    guid_table_clear(&search->reached);
    free(search->list);
}

/* A switch of the part that keeps the most hosts, or NULL if no part keeps any. */
static const struct node *find_rest(const struct fabric *fabric, const struct node *off)
{
    struct search all = {.fabric = fabric, .off = off};
    const struct node *best = NULL;
    size_t count, most = 0;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->type != NODE_SWITCH || nodes[i] == off || has(&all, nodes[i]) ||
            drain_of(fabric, nodes[i]->guid))
            continue;

        size_t hosts = count_hosts_from(&all, nodes[i]);
        if (hosts > most) {
            most = hosts;
            best = nodes[i];
        }
    }
    search_free(&all);
    return best;
}

static void add_hosts(struct cut_off *cut, const struct node *node)
{
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++) {
        if (!port->peer || !node_is_host(port->peer->node))
            continue;
        cut->hosts =
            grow(cut->hosts, &cut->host_capacity, cut->host_count + 1, sizeof(struct port *));
        cut->hosts[cut->host_count++] = port->peer;
    }
}

struct cut_off cut_off_by(const struct fabric *fabric, const struct node *node)
{
    struct search before = {.fabric = fabric}, after = {.fabric = fabric, .off = node};
    const struct node *rest = find_rest(fabric, node);
    struct cut_off cut = {0};

    count_hosts_from(&before, node);
    if (rest)
        count_hosts_from(&after, rest);
    for (size_t i = 0; i < before.count; i++) {
        if (has(&after, before.list[i]))
            continue;
        add_hosts(&cut, before.list[i]);
        cut.switches += before.list[i] != node && !is_out_of_use(fabric, before.list[i]);
    }
    search_free(&before);
    search_free(&after);
    return cut;
}
