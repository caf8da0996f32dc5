/*
 * The order in which new ports get their LIDs: leaf by leaf, as seen from the top of the tree. It
 * is the same whichever node is master, and routing counts hosts that way too. A leaf's LIDs then
 * share blocks of the forwarding tables, so that a failure rewrites few.
 */
#include "base/compare.h"
#include "smd/core/hosts.h"
#include "smd/program/internal.h"

struct search {
    struct device_list switches;
    uint32_t seats;
};

static void visit(struct search *search, struct device *device)
{
    if (device->seat)
        return;
    device->seat = ++search->seats;
    if (is_switch(device->end))
        device_list_add(&search->switches, device);
}

static void start(struct search *search, const struct sweep *sweep)
{
    search->switches.count = search->seats = 0;
    for (size_t i = 0; i < sweep->all.count; i++)
        sweep->all.items[i]->seat = 0;
}

/* Breadth first, in order of port. */
static void spread(struct search *search)
{
    for (size_t i = 0; i < search->switches.count; i++) {
        const struct device *from = search->switches.items[i];

        FOR_EACH_PORT (port, from)
            if (port->peer)
                visit(search, device_of(port->peer));
    }
}

/* The switch that is farthest from all hosts, or NULL. */
static struct device *find_top(struct search *search, const struct sweep *sweep)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep->view, &count);

    start(search, sweep);
    for (size_t i = 0; i < count; i++)
        for (unsigned n = 1; nodes[i]->type == NODE_SWITCH && n <= nodes[i]->port_count; n++) {
            const struct port *peer = nodes[i]->ports[n].peer;

            if (peer && !is_switch(peer) && node_is_host(peer->node))
                visit(search, device_of(nodes[i]->ports));
        }
    spread(search);
    return search->switches.count ? search->switches.items[search->switches.count - 1] : NULL;
}

static int by_seat(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;

    return a->seat != b->seat ? COMPARE(a->seat, b->seat) : COMPARE(a->end->guid, b->end->guid);
}

void seating_arrange(struct sweep *sweep)
{
    struct device_list *list = &sweep->round.devices;
    struct search search = {0};
    size_t newcomers = 0;

    for (size_t i = 0; i < list->count; i++)
        newcomers += device_is_known(list->items[i]) &&
                     !lids_of(sweep->fabric, list->items[i]->end->guid).lid;

    struct device *top = newcomers > 1 ? find_top(&search, sweep) : NULL;
    if (top) {
        start(&search, sweep);
        visit(&search, top);
        spread(&search);
        qsort(list->items, list->count, sizeof(*list->items), by_seat);
    }
    free(search.switches.items);
}
