#include "tests/unit/route/route_checks.h"

#include "base/bits.h"

#define PORTS 96 /* more than any switch of these tests has */
#define GROUPS 6

static uint32_t peer_of(const struct route_graph *graph, uint32_t at, unsigned port)
{
    const struct route_switch *entry = &graph->switches[at];

    return port <= entry->port_count ? entry->links[port].peer : ROUTE_NO_SWITCH;
}

int walk(const struct route_graph *graph, const struct route_tables *tables, uint32_t from,
         const struct route_destination *to, unsigned offset)
{
    for (int hops = 0; (size_t)hops < graph->switch_count && from != ROUTE_NO_SWITCH; hops++) {
        if (from >= tables->switch_count || to->lid + offset >= tables->lid_count)
            return -1;
        uint8_t port = route_table(tables, from)[to->lid + offset];
        if (from == to->at && port == to->port)
            return hops;
        from = peer_of(graph, from, port);
    }
    return -1;
}

/* Gives connected switches the same number. */
static uint32_t *label_parts(const struct route_graph *graph)
{
    uint32_t *part = xcalloc(graph->switch_count, sizeof *part);

    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            part[at] = MAX(part[at], at);
            for (unsigned port = 1; port < PORTS; port++) {
                uint32_t peer = peer_of(graph, at, port);
                if (peer != ROUTE_NO_SWITCH && part[peer] < part[at]) {
                    part[peer] = part[at];
                    changed = true;
                }
            }
        }
    }
    return part;
}

struct evidence {
    const struct route_graph *graph;
    uint32_t *part;
    bool (*waits)[PORTS]; /* [switch * PORTS + exit][the next switch's exit] */
};

static void follow_unicast(struct evidence *evidence, const struct route_tables *tables,
                           const struct route_destination *to, unsigned offset)
{
    const struct route_graph *graph = evidence->graph;

    for (uint32_t at = 0; at < graph->switch_count; at++) {
        int hops = walk(graph, tables, at, to, offset);
        uint8_t port = route_table(tables, at)[to->lid + offset];

        if ((hops >= 0) != (evidence->part[at] == evidence->part[to->at]))
            fail_msg("LID %u from switch %u: %d hops", to->lid + offset, at, hops);
        if (hops > 1) {
            uint8_t next = route_table(tables, peer_of(graph, at, port))[to->lid + offset];
            evidence->waits[at * PORTS + port][next] = true;
        }
    }
}

static bool copies_to(const struct route_tree *tree, uint32_t at, unsigned port)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->branches[i].at == at)
            return bit_test(tree->branches[i].ports, port);
    return false;
}

/* Counts in `copies`, by switch and port, what is delivered of a packet that enters here. */
static void flood(struct evidence *evidence, const struct route_tree *tree, uint32_t at,
                  uint8_t entry, unsigned *copies, size_t depth)
{
    const struct route_switch *here = &evidence->graph->switches[at];
    const struct route_link *back = &here->links[entry];
    bool useful = false;

    assert_true(depth < evidence->graph->switch_count);
    for (unsigned port = 0; port <= here->port_count; port++) {
        if (port == entry || !copies_to(tree, at, port))
            continue;
        useful = true;
        if (here->links[port].peer == ROUTE_NO_SWITCH) {
            copies[at * PORTS + port]++;
            continue;
        }
        if (depth > 0)
            evidence->waits[back->peer * PORTS + back->peer_port][port] = true;
        flood(evidence, tree, here->links[port].peer, here->links[port].peer_port, copies,
              depth + 1);
    }
    assert_true(useful || depth == 0);
}

static void follow_group(struct evidence *evidence, struct route_forest *forest, uint16_t mlid,
                         uint64_t *random)
{
    const struct route_graph *graph = evidence->graph;
    struct route_member *members = xcalloc(graph->destination_count, sizeof *members);
    uint64_t odds = 1 + random_next(random) % 8;
    size_t count = 0;

    for (size_t i = 0; i < graph->destination_count; i++)
        if (random_next(random) % odds == 0)
            members[count++] = (struct route_member){
                graph->destinations[i].at, graph->destinations[i].port, random_next(random) % 4};

    struct route_tree tree = route_tree_build(forest, mlid, members, count);
    for (size_t sender = 0; sender < count; sender += count / 6 + 1) {
        unsigned *copies = xcalloc(graph->switch_count * PORTS, sizeof *copies);

        flood(evidence, &tree, members[sender].at, members[sender].port, copies, 0);
        for (size_t i = 0; i < count; i++)
            copies[members[i].at * PORTS + members[i].port] -=
                i != sender && members[i].receives &&
                evidence->part[members[i].at] == evidence->part[members[sender].at];
        for (size_t i = 0; i < graph->switch_count * PORTS; i++)
            if (copies[i])
                fail_msg("switch %zu port %zu is off by %d", i / PORTS, i % PORTS, (int)copies[i]);
        free(copies);
    }
    free(tree.branches);
    free(members);
}

static void assert_no_circle(const struct evidence *evidence, size_t link, uint8_t *visits)
{
    if (visits[link] == 1)
        fail_msg("a credit loop at switch %zu port %zu", link / PORTS, link % PORTS);
    if (visits[link]++ == 0) {
        uint32_t peer = peer_of(evidence->graph, link / PORTS, link % PORTS);
        for (unsigned port = 0; peer != ROUTE_NO_SWITCH && port < PORTS; port++)
            if (evidence->waits[link][port])
                assert_no_circle(evidence, peer * PORTS + port, visits);
    }
    visits[link] = 2;
}

/* Whether the packet goes round a loop. */
static bool circles(const struct route_graph *graph, const struct route_tables *tables, uint32_t at,
                    size_t lid)
{
    for (size_t hops = 0; hops <= graph->switch_count && at != ROUTE_NO_SWITCH; hops++)
        at = peer_of(graph, at, route_table(tables, at)[lid]);
    return at != ROUTE_NO_SWITCH;
}

/* Whether this switch lies on a loop itself. */
static bool closes_loop(const struct route_graph *graph, const struct route_tables *tables,
                        uint32_t start, size_t lid)
{
    uint32_t at = start;

    for (size_t hops = circles(graph, tables, at, lid) ? graph->switch_count : 0; hops > 0; hops--)
        if ((at = peer_of(graph, at, route_table(tables, at)[lid])) == start)
            return true;
    return false;
}

static void apply_write(const struct route_graph *graph, const struct route_result *result,
                        const struct route_write *write, struct route_tables *live)
{
    uint8_t data[ROUTE_BLOCK];

    route_write_data(graph, &result->tables, write, data);
    for (size_t i = 0, lid = write->block * ROUTE_BLOCK; i < ROUTE_BLOCK; i++, lid++) {
        uint8_t *entry = &route_table(live, write->at)[lid];
        bool changes = *entry != data[i];

        *entry = data[i];
        if (changes && closes_loop(graph, live, write->at, lid))
            fail_msg("wave %u makes LID %zu loop at switch %u", write->wave, lid, write->at);
    }
}

static int by_wave(const void *a, const void *b)
{
    return ((const struct route_write *)a)->wave - ((const struct route_write *)b)->wave;
}

/* The writes of each wave land in a random order. */
static void replay_writes(const struct route_graph *graph, const struct route_result *result,
                          uint64_t *random)
{
    size_t count = result->writes.count;
    struct route_write *writes = xmemdup(result->writes.list, count * sizeof *writes);
    struct route_tables live = result->tables;

    qsort(writes, count, sizeof *writes, by_wave);
    live.ports = xcalloc(live.switch_count, live.lid_count);
    memset(live.ports, ROUTE_NO_PORT, live.switch_count * live.lid_count);
    for (size_t at = 0; at < live.switch_count; at++)
        if (graph->switches[at].previous)
            memcpy(route_table(&live, at), graph->switches[at].previous,
                   MIN(graph->switches[at].previous_size, live.lid_count));
    for (size_t i = 0, end = 0; i < count; i++) {
        while (end < count && writes[end].wave <= writes[i].wave)
            end++;
        struct route_write *pick = &writes[i + random_next(random) % (end - i)];
        assert_int_equal(pick->wave, writes[i].wave);
        apply_write(graph, result, pick, &live);
        *pick = writes[i];
    }
    assert_true(same_tables(&live, &result->tables));
    free(live.ports);
    free(writes);
}

static void assert_no_circles(const struct evidence *evidence, size_t links)
{
    uint8_t *visits = xcalloc(links, 1);

    for (size_t link = 0; link < links; link++)
        assert_no_circle(evidence, link, visits);
    free(visits);
}

void assert_sound(const struct route_graph *graph, struct route_result *result)
{
    size_t links = graph->switch_count * PORTS;
    struct evidence evidence = {graph, label_parts(graph), xcalloc(links, PORTS)};
    uint64_t random = result->writes.count;

    if (!result->usable)
        fail_msg("%s", result->warning);
    for (size_t i = 0; i < graph->destination_count; i++)
        for (unsigned offset = 0; offset < 1U << graph->destinations[i].lmc; offset++)
            follow_unicast(&evidence, &result->tables, &graph->destinations[i], offset);
    if (result->inherited) {
        assert_no_circles(&evidence, links);
        memset(evidence.waits, 0, links * PORTS);
    }
    for (unsigned group = 0; group < GROUPS; group++)
        follow_group(&evidence, result->forest, 0xC000 + random_next(&random) % 64, &random);
    assert_no_circles(&evidence, links);
    replay_writes(graph, result, &random);
    free(evidence.part);
    free(evidence.waits);
}

size_t count_needless_moves(const struct route_graph *graph, const struct route_tables *old,
                            const struct route_tables *new)
{
    size_t count = 0;

    for (size_t i = 0; i < graph->destination_count; i++) {
        const struct route_destination *to = &graph->destinations[i];
        for (uint32_t at = 0; at < graph->switch_count; at++)
            count += walk(graph, old, at, to, 0) >= 0 &&
                     route_table(old, at)[to->lid] != route_table(new, at)[to->lid];
    }
    return count;
}

bool same_tables(const struct route_tables *a, const struct route_tables *b)
{
    return a->switch_count == b->switch_count && a->lid_count == b->lid_count &&
           memcmp(a->ports, b->ports, a->switch_count * a->lid_count) == 0;
}

uint64_t busiest(const struct test_graph *fabric, const struct route_result *result)
{
    return graph_measure(&fabric->graph, &result->tables, 1).weighted_pairs;
}

void advance(struct test_graph *fabric, struct route_result *result, struct route_options options)
{
    struct route_result next = graph_reroute(fabric, result->usable ? result : NULL, options);

    assert_sound(&fabric->graph, &next);
    route_result_free(result);
    *result = next;
}

void finish(struct test_graph *fabric, struct route_result *result)
{
    route_result_free(result);
    route_graph_free(&fabric->graph);
}
