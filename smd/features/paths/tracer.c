#include "smd/features/paths/tracer.h"

#include "smd/features/forwarding/lfts.h"

struct exit {
    uint16_t next;            /* a vertex's index; 0 unless it leads to a switch */
    struct capacity capacity; /* zeros until the exit is first used */
};

/* A switch. */
struct vertex {
    const struct node *node;
    struct lft lft;
    struct exit *exits;
    uint8_t port_count;
};

/* One direction of a way between two switches. */
struct leg {
    uint16_t at, to; /* indexes of vertices */
    uint16_t lid;
    struct capacity capacity;
    struct path *trace;
};

void tracer_clear(struct tracer *tracer)
{
    guid_table_clear(&tracer->by_node);
    free(tracer->vertices);
    free(tracer->exits);
    *tracer = (struct tracer){0};
}

static void copy_switches(struct tracer *tracer, const struct fabric *fabric)
{
    size_t count, switches = 0, exits = 0;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type == NODE_SWITCH) {
            switches++;
            exits += nodes[i]->port_count + 1U;
        }

    struct vertex *vertex = tracer->vertices = xcalloc(switches + 1, sizeof(*vertex));
    struct exit *exit = tracer->exits = xcalloc(exits + 1, sizeof(*exit));
    /* No subnet has LIDs for more switches than an index can name. */
    for (size_t i = 0; i < count && tracer->by_node.count < UINT16_MAX; i++)
        if (nodes[i]->type == NODE_SWITCH) {
            *++vertex = (struct vertex){nodes[i], *forwarding_table(fabric, nodes[i]->guid), exit,
                                        nodes[i]->port_count};
            guid_table_add(&tracer->by_node, (uintptr_t)nodes[i], vertex);
            exit += nodes[i]->port_count + 1U;
        }
}

/* 0 for NULL. */
static uint16_t index_of(const struct tracer *tracer, const struct node *node)
{
    const struct vertex *vertex = guid_table_find(&tracer->by_node, (uintptr_t)node);

    return vertex ? (uint16_t)(vertex - tracer->vertices) : 0;
}

static inline struct exit exit_of(struct tracer *tracer, const struct vertex *at, unsigned number)
{
    struct exit *exit = &at->exits[number];

    if (!exit->capacity.mtu) {
        const struct port *port = &at->node->ports[number];

        *exit = (struct exit){index_of(tracer, switch_of(port->peer)), link_capacity(port)};
    }
    return *exit;
}

static void note_hop(struct path *trace, const struct port *from)
{
    if (!trace || !from || !from->peer || trace->hop_count == COUNT_OF(trace->hops))
        return;

    struct capacity capacity = link_capacity(from);
    trace->hops[trace->hop_count++] =
        (struct path_hop){from, from->peer, capacity.rate, capacity.mtu};
}

/* Takes one hop by the tables. False at the leg's end, or if they lead no further. */
static inline bool hop(struct tracer *tracer, struct leg *leg)
{
    if (leg->at == leg->to)
        return false;

    const struct vertex *at = &tracer->vertices[leg->at];
    unsigned number = lft_port(&at->lft, leg->lid);
    struct exit exit = number <= at->port_count ? exit_of(tracer, at, number) : (struct exit){0};
    if (!exit.next)
        return false;
    capacity_narrow(&leg->capacity, exit.capacity);
    if (leg->trace)
        note_hop(leg->trace, &at->node->ports[number]);
    leg->at = exit.next;
    return true;
}

/*
 * Breadth first, until it reaches `goal`; with 0, everywhere. Returns the port by which it came to
 * each vertex, for the caller to free.
 */
static const struct port **search(struct tracer *tracer, uint16_t start, uint16_t goal)
{
    uint16_t *queue = xcalloc(tracer->by_node.count, sizeof(*queue));
    const struct port **reached_by = xcalloc(tracer->by_node.count + 1, sizeof(void *));
    size_t count = 0;

    queue[count++] = start;
    for (size_t i = 0; i < count && !reached_by[goal]; i++) {
        const struct vertex *at = &tracer->vertices[queue[i]];

        for (unsigned number = 1; number <= at->port_count; number++) {
            uint16_t next = exit_of(tracer, at, number).next;

            if (next && next != start && !reached_by[next]) {
                reached_by[next] = &at->node->ports[number];
                queue[count++] = next;
            }
        }
    }
    free(queue);
    return reached_by;
}

static void take_shortest_way(struct tracer *tracer, struct leg *leg)
{
    const struct port **reached_by = search(tracer, leg->to, leg->at);

    for (const struct port *port; (port = reached_by[leg->at]);) {
        capacity_narrow(&leg->capacity, link_capacity(port));
        note_hop(leg->trace, port->peer);
        leg->at = index_of(tracer, port->node);
    }
    free(reached_by);
}

static struct capacity find_weakest(struct tracer *tracer)
{
    const struct port **reached_by = search(tracer, 1, 0);
    struct capacity weakest = {0};
    bool joined = true;

    for (size_t i = 1; i <= tracer->by_node.count; i++) {
        const struct vertex *at = &tracer->vertices[i];

        joined &= i == 1 || reached_by[i];
        for (const struct exit *exit = at->exits; exit <= at->exits + at->port_count; exit++) {
            if (exit->next && !weakest.mtu)
                weakest = exit->capacity;
            if (exit->next)
                capacity_narrow(&weakest, exit->capacity);
        }
    }
    free(reached_by);
    return joined ? weakest : (struct capacity){0};
}

/*
 * Usually no link between switches is weaker than the ends, so the way cannot matter. To find that
 * out costs about one walk for each switch, so it waits until it has seen as many.
 */
static bool ends_decide(struct tracer *tracer, struct capacity ends)
{
    if (++tracer->walks == tracer->by_node.count)
        tracer->weakest = find_weakest(tracer);
    return tracer->weakest.mtu >= ends.mtu && rate_compare(tracer->weakest.rate, ends.rate) >= 0;
}

/* The legs advance in turn, so that the processor awaits both tables' memory at once. */
static bool follow(struct tracer *tracer, struct leg legs[2])
{
    const struct leg starts[2] = {legs[0], legs[1]};
    size_t hops_before = legs[0].trace ? legs[0].trace->hop_count : 0;
    bool moved = true;

    for (unsigned hops = 0; moved && hops < SMP_HOPS_MAX; hops++) {
        moved = hop(tracer, &legs[0]);
        moved |= hop(tracer, &legs[1]);
    }
    for (size_t i = 0; i < 2; i++) {
        if (legs[i].at == legs[i].to)
            continue;
        legs[i] = starts[i];
        if (legs[i].trace) {
            legs[i].trace->hop_count = hops_before;
            legs[i].trace->unrouted = true;
        }
        take_shortest_way(tracer, &legs[i]);
    }
    return legs[0].at == legs[0].to && legs[1].at == legs[1].to;
}

bool tracer_follow(struct tracer *tracer, const struct fabric *fabric, struct way *way,
                   struct path *trace)
{
    const struct endport *source = way->source, *destination = way->destination;
    uint64_t version = topology_version(fabric->topology) + forwarding_version(fabric);

    if (!tracer->vertices || tracer->version != version) {
        tracer_clear(tracer);
        copy_switches(tracer, fabric);
        tracer->version = version;
    }
    way->out = source->capacity;
    capacity_narrow(&way->out, destination->capacity);
    way->back = way->out;
    if (source->port == destination->port)
        return true;
    note_hop(trace, source->port);

    uint16_t from = index_of(tracer, source->edge), to = index_of(tracer, destination->edge);
    if (!from || !to)
        return source->port->peer == destination->port;
    if (!trace && ends_decide(tracer, way->out))
        return true;

    struct leg legs[2] = {{from, to, way->dlid, way->out, trace},
                          {to, from, way->slid, way->back, NULL}};
    if (!follow(tracer, legs))
        return false;
    if (trace)
        note_hop(trace, destination->port->peer);
    way->out = legs[0].capacity;
    way->back = legs[1].capacity;
    return true;
}
