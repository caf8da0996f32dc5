/*
 * Directed routes between two end ports, as a standby needs them to poll other SMs. Every node
 * looks for them after each change of the fabric, so the search starts at both ends, and in a fat
 * tree sees only a few switches.
 */
#include <uthash.h>

#include "smd/topology/topology.h"

/* A switch's port 0, or one of the two ends. */
struct stop {
    const struct port *end;
    const struct port *exit; /* the port by which the previous stop leads here */
    const struct stop *previous;
    UT_hash_handle hh;
};

/* What has been reached from one end, in order of distance. */
struct side {
    const struct port *origin;
    struct stop *stops;
    struct stop *rim; /* the first of the farthest */
    size_t rim_count;
};

/* Links that a route may not use, each by one of its ports. */
struct barriers {
    const struct port *ports[SMP_HOPS_MAX];
    unsigned count;
};

static struct stop *find_stop(const struct side *side, const struct port *end)
{
    struct stop *stop;

    HASH_FIND_PTR(side->stops, &end, stop);
    return stop;
}

static void add_stop(struct side *side, struct stop wanted)
{
    struct stop *stop = xmemdup(&wanted, sizeof(wanted));

    HASH_ADD_PTR(side->stops, end, stop);
    if (side->rim_count++ == 0)
        side->rim = stop;
}

static void free_stops(struct side *side)
{
    struct stop *stop = side->stops;

    HASH_CLEAR(hh, side->stops);
    while (stop) {
        struct stop *next = stop->hh.next;

        free(stop);
        stop = next;
    }
}

static bool may_cross(const struct barriers *barriers, const struct port *exit)
{
    for (unsigned i = 0; i < barriers->count; i++)
        if (barriers->ports[i] == exit || barriers->ports[i] == exit->peer)
            return false;
    return exit->peer != NULL;
}

/* Goes one hop further. Returns the port at which the sides meet, if they do. */
static const struct port *widen(struct side *side, const struct side *other,
                                const struct barriers *barriers)
{
    const struct stop *stop = side->rim;
    size_t count = side->rim_count;

    for (side->rim_count = 0; count-- > 0; stop = stop->hh.next) {
        const struct node *node = stop->end->node;
        unsigned last = node->type == NODE_SWITCH ? node->port_count : stop->end->number;

        for (unsigned number = MAX(stop->end->number, 1); number <= last; number++) {
            const struct port *exit = &node->ports[number];
            const struct port *end = may_cross(barriers, exit) ? port_end(exit->peer) : NULL;

            if (!end || (end->node->type != NODE_SWITCH && end != other->origin) ||
                find_stop(side, end))
                continue;
            add_stop(side, (struct stop){.end = end, .exit = exit, .previous = stop});
            if (find_stop(other, end))
                return end;
        }
    }
    return NULL;
}

static void join_halves(const struct stop *first, const struct stop *second, struct dr_path *path)
{
    *path = (struct dr_path){0};
    for (const struct stop *stop = first; stop->previous; stop = stop->previous)
        path->hops++;
    for (unsigned hop = path->hops; first->previous; first = first->previous)
        path->port[hop--] = first->exit->number;
    for (; second->previous; second = second->previous)
        path->port[++path->hops] = second->exit->peer->number;
}

/* Leaves the path alone if there is none. */
static bool find_shortest(const struct port *from, const struct port *to,
                          const struct barriers *barriers, struct dr_path *path)
{
    struct side sides[2] = {{.origin = from}, {.origin = to}};
    const struct port *meeting = from == to ? from : NULL;

    for (size_t i = 0; i < COUNT_OF(sides); i++)
        add_stop(&sides[i], (struct stop){.end = sides[i].origin});
    for (unsigned hops = 0;
         !meeting && hops < SMP_HOPS_MAX && sides[0].rim_count && sides[1].rim_count; hops++) {
        size_t smaller = sides[1].rim_count < sides[0].rim_count;

        meeting = widen(&sides[smaller], &sides[!smaller], barriers);
    }
    if (meeting)
        join_halves(find_stop(&sides[0], meeting), find_stop(&sides[1], meeting), path);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        free_stops(&sides[i]);
    return meeting != NULL;
}

bool topology_find_path(const struct topology *topology UNUSED, const struct port *from,
                        const struct port *to, const struct dr_path *avoid, struct dr_path *path)
{
    struct barriers barriers = {0};
    const struct node *node = from->node;

    if (!find_shortest(port_end(from), port_end(to), &barriers, path))
        return false;
    /* Each link of the other route is barred in turn, unless no route is left without it. */
    for (unsigned hop = 1; avoid && hop <= avoid->hops && avoid->port[hop] <= node->port_count;
         hop++) {
        const struct port *exit = &node->ports[avoid->port[hop]];

        if (!exit->peer)
            break;
        barriers.ports[barriers.count++] = exit;
        if (!find_shortest(port_end(from), port_end(to), &barriers, path))
            barriers.count--;
        node = exit->peer->node;
    }
    return true;
}
