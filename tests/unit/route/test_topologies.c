/* The default engine, from cold, on fabrics of every kind. */
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/route/route_checks.h"

static uint64_t route_and_finish(struct test_graph *fabric)
{
    struct route_result result = {0};

    advance(fabric, &result, DEFAULTS);
    uint64_t pairs = busiest(fabric, &result);
    finish(fabric, &result);
    return pairs;
}

/* Toward the LID at that offset of each host. */
static void assert_shifts_are_free_at(const struct route_graph *graph,
                                      const struct route_tables *tables, unsigned offset)
{
    const struct route_destination *hosts = graph->destinations + graph->switch_count;
    size_t count = graph->destination_count - graph->switch_count;
    size_t(*last_shift)[256] = xcalloc(graph->switch_count, sizeof *last_shift);

    for (size_t shift = 1; shift < count; shift++) {
        for (size_t i = 0; i < count; i++) {
            const struct route_destination *to = &hosts[(i + shift) % count];
            for (uint32_t at = hosts[i].at; at != to->at;) {
                uint8_t port = route_table(tables, at)[to->lid + offset];
                assert_int_not_equal(last_shift[at][port], shift);
                last_shift[at][port] = shift;
                at = graph->switches[at].links[port].peer;
            }
        }
    }
    free(last_shift);
}

static void assert_shifts_are_free(struct test_graph *fabric)
{
    struct route_result result = graph_reroute(fabric, NULL, DEFAULTS);

    for (unsigned offset = 0; offset < 1U << fabric->lmc; offset++)
        assert_shifts_are_free_at(&fabric->graph, &result.tables, offset);
    finish(fabric, &result);
}

static void scramble_guids(struct test_graph *fabric)
{
    for (size_t at = 0; at < fabric->graph.switch_count; at++)
        fabric->graph.switches[at].guid = random_next(&fabric->random);
}

static void shifts_meet_no_congestion_on_complete_trees(UNUSED void **state)
{
    struct test_graph fabrics[6] = {0};

    graph_two_levels(&fabrics[0], 12, 6, 1, 6);
    graph_two_levels(&fabrics[1], 4, 2, 3, 6);
    graph_three_levels(&fabrics[2], 8, 8);
    graph_three_levels(&fabrics[3], 8, 4);
    graph_three_levels(&fabrics[4], 10, 7);
    graph_three_levels(&fabrics[5], 8, 8);
    scramble_guids(&fabrics[5]);
    for (size_t i = 0; i < COUNT_OF(fabrics); i++)
        assert_shifts_are_free(&fabrics[i]);
}

static unsigned from_one_to(struct test_graph *fabric, unsigned most)
{
    return 1 + random_next(&fabric->random) % most;
}

/* Of two to four levels, each with as many links up as down. */
static void build_any_complete_tree(struct test_graph *fabric)
{
    struct tree_level levels[4];
    unsigned top = from_one_to(fabric, 3), cables_down = 1;

    for (unsigned i = 0; i < top; i++) {
        unsigned children = 1 + from_one_to(fabric, top < 3 ? 5 : 2);
        unsigned links = children * cables_down, cables = from_one_to(fabric, 3);

        while (links % cables)
            cables--;
        levels[i] = (struct tree_level){children, links / cables, cables};
        cables_down = cables;
    }
    levels[top] = (struct tree_level){.children = 1 + from_one_to(fabric, 4)};
    graph_tree(fabric, levels);
}

static void shifts_meet_no_congestion_with_parallel_links_or_lmc(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct test_graph fabric = {.random = seed, .lmc = seed % 3};

        build_any_complete_tree(&fabric);
        scramble_guids(&fabric);
        assert_shifts_are_free(&fabric);
    }
}

static void shifts_meet_no_congestion_where_every_spine_meets_every_core(UNUSED void **state)
{
    for (unsigned i = 0; i < 6; i++) {
        struct test_graph fabric = {.random = i, .lmc = i / 2};
        unsigned cables = 1 + i % 2;

        graph_open_core(&fabric, 3, 4, 4 / cables, cables);
        scramble_guids(&fabric);
        assert_shifts_are_free(&fabric);
    }
}

static void adapters_on_spines_reach_each_other(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 12, 7);
    for (uint32_t at = 42; at < fabric.graph.switch_count; at += 13)
        graph_add_hosts(&fabric, at, 1);
    /* 258 hosts, and a leaf has as many links as hosts. */
    assert_in_range(route_and_finish(&fabric), 252, 290);
}

static void a_tree_with_no_whole_leaf_uses_all_its_spines(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 12, 6, 1, 6);
    for (uint32_t leaf = 0; leaf < 12; leaf++)
        graph_cut(&fabric, leaf, 1 + leaf % 6);
    /* Five links carry a leaf's 6 * 66 pairs: 80 each at best, and 99 if a spine lay idle. */
    assert_in_range(route_and_finish(&fabric), 80, 90);
}

static void uneven_leaves_are_balanced_across_the_fabric(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 8, 4, 1, 0);
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        graph_add_hosts(&fabric, leaf, leaf + 2);
    /* The fullest leaf has 9 of the 44 hosts, and four links. */
    assert_in_range(route_and_finish(&fabric), 9 * 35 / 4, 9 * 35 / 4 * 11 / 10);
}

static void directors_are_routed_at_full_width(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_directors(&fabric, 12, 3);
    assert_in_range(route_and_finish(&fabric), 66, 72);
}

/* Three chassis, each with `spare` line boards that have no cable. */
static void build_scattered_directors(struct test_graph *fabric, unsigned spare)
{
    enum {
        EDGES = 36,
        LINES = 12,
        BOARDS = 6,
        CABLES = 4 * EDGES
    };

    for (uint32_t edge = 0; edge < EDGES; edge++)
        graph_add_hosts(fabric, graph_add_switch(fabric, 24), 12);
    for (unsigned chassis = 0; chassis < 3; chassis++) {
        uint32_t boards = fabric->graph.switch_count, sockets[CABLES];

        for (unsigned i = 0; i < BOARDS + LINES + spare; i++)
            graph_add_switch(fabric, 36);
        for (unsigned i = 0; i < (LINES + spare) * 2 * BOARDS; i++)
            graph_join(fabric, boards + BOARDS + i / (2 * BOARDS), boards + i % BOARDS);
        for (unsigned i = 0; i < CABLES; i++) {
            size_t other = random_next(&fabric->random) % (i + 1);
            sockets[i] = other < i ? sockets[other] : 0;
            sockets[other] = boards + BOARDS + i % LINES;
        }
        for (unsigned i = 0; i < CABLES; i++)
            graph_join(fabric, i % EDGES, sockets[i]);
    }
}

static void edge_switches_may_be_cabled_to_any_line_boards(UNUSED void **state)
{
    for (unsigned spare = 0; spare < 2; spare++) {
        struct test_graph fabric = {.random = spare};

        build_scattered_directors(&fabric, spare);
        /* An edge switch has as many links as hosts, and there are 420 other hosts. */
        assert_in_range(route_and_finish(&fabric), 420, 462);
    }
}

static void a_director_stays_balanced_when_an_inner_link_fails(UNUSED void **state)
{
    struct test_graph fabric = {0};

    build_scattered_directors(&fabric, 0);
    struct route_result whole = graph_reroute(&fabric, NULL, DEFAULTS);
    for (unsigned i = 0; i < 36; i++) {
        uint32_t board = 36 + i / 12 * 18;
        struct cable one = graph_cut(&fabric, board, i % 12 * 2 + 1);
        struct cable other = graph_cut(&fabric, board, i % 12 * 2 + 2);
        struct route_result result = graph_reroute(&fabric, &whole, DEFAULTS);

        assert_true(result.usable);
        assert_in_range(busiest(&fabric, &result), 420, 480);
        graph_mend(&fabric, one);
        graph_mend(&fabric, other);
        route_result_free(&result);
    }
    finish(&fabric, &whole);
}

static void a_thin_shortcut_is_relieved_by_longer_paths(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 3, 4, 2, 16);
    graph_join(&fabric, 0, 1);
    /* The third leaf's 512 pairs have eight links. Shortest paths would put 256 on the shortcut. */
    assert_in_range(route_and_finish(&fabric), 64, 80);
}

static void fabrics_with_cycles_have_no_credit_loop(UNUSED void **state)
{
    struct test_graph fabrics[6] = {0};

    graph_torus(&fabrics[0], 9, 1, 1, 2);
    graph_torus(&fabrics[1], 40, 1, 1, 1);
    graph_torus(&fabrics[2], 5, 4, 1, 2);
    graph_torus(&fabrics[3], 3, 3, 4, 1);
    graph_torus(&fabrics[4], 2, 2, 2, 3);
    graph_dragonfly(&fabrics[5], 4, 2);
    for (size_t i = 0; i < COUNT_OF(fabrics); i++)
        assert_true(route_and_finish(&fabrics[i]) > 0);
}

static void fabrics_with_next_to_nothing_are_routed(UNUSED void **state)
{
    struct test_graph empty = {0}, lone = {0}, hostless = {0};

    graph_add_switch(&lone, 8);
    graph_join(&lone, 0, 0);
    graph_add_hosts(&lone, 0, 2);
    graph_three_levels(&hostless, 4, 4);
    hostless.graph.destination_count = hostless.graph.switch_count;
    assert_int_equal(route_and_finish(&empty), 0);
    assert_int_equal(route_and_finish(&lone), 0);
    assert_int_equal(route_and_finish(&hostless), 0);
}

static void a_slow_link_carries_less(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 6, 2, 1, 10);
    route_graph_connect(&fabric.graph, 3, 1, 6, 4, GRAPH_MBPS / 4, false);
    /* The leaf's 500 pairs share 1.25 links' worth. An even split would come to 1,000. */
    assert_in_range(route_and_finish(&fabric), 400, 440);
}

static void the_lids_of_one_port_take_different_links(UNUSED void **state)
{
    struct test_graph fabric = {.lmc = 2};
    struct route_result result = {0};

    graph_two_levels(&fabric, 5, 3, 2, 3);
    for (int round = 0; round < 2; round++) {
        advance(&fabric, &result, DEFAULTS);
        for (size_t i = 8; i < fabric.graph.destination_count; i++) {
            const struct route_destination *to = &fabric.graph.destinations[i];
            const uint8_t *ports = route_table(&result.tables, (to->at + 1) % 5) + to->lid;
            unsigned used = 1U << ports[0] | 1U << ports[1] | 1U << ports[2] | 1U << ports[3];
            assert_int_equal(__builtin_popcount(used), 4);
        }
        graph_cut(&fabric, 1, 1 + round);
    }
    finish(&fabric, &result);
}

static void the_lids_of_one_port_take_different_spines(UNUSED void **state)
{
    struct test_graph fabric = {.lmc = 2};
    struct route_result result = {0};

    graph_two_levels(&fabric, 5, 4, 3, 5);
    for (int round = 0; round < 2; round++) {
        advance(&fabric, &result, DEFAULTS);
        for (size_t i = 9; i < fabric.graph.destination_count; i++) {
            const struct route_destination *to = &fabric.graph.destinations[i];
            uint32_t from = (to->at + 1) % 5, spines = 0;

            for (unsigned lid = to->lid; lid < to->lid + 4U; lid++)
                spines |= 1U << fabric.graph.switches[from]
                                    .links[route_table(&result.tables, from)[lid]]
                                    .peer;
            assert_int_equal(__builtin_popcount(spines), 4);
        }
        graph_cut(&fabric, 1, 1 + round);
    }
    finish(&fabric, &result);
}

/* The same fabric, with switches and destinations listed backward. */
static struct route_graph reversed(const struct route_graph *graph)
{
    struct route_graph copy = {0};
    uint32_t last = graph->switch_count - 1;

    for (uint32_t at = 0; at <= last; at++) {
        const struct route_switch *entry = &graph->switches[last - at];
        route_graph_add_switch(&copy, entry->guid, entry->port_count, entry->lft_capacity);
        for (unsigned port = 1; port <= entry->port_count; port++) {
            copy.switches[at].links[port] = entry->links[port];
            if (entry->links[port].peer != ROUTE_NO_SWITCH)
                copy.switches[at].links[port].peer = last - entry->links[port].peer;
        }
    }
    for (size_t i = graph->destination_count; i-- > 0;) {
        struct route_destination destination = graph->destinations[i];
        destination.at = last - destination.at;
        route_graph_add_destination(&copy, destination);
    }
    return copy;
}

static void tables_depend_neither_on_threads_nor_on_listing_order(UNUSED void **state)
{
    struct test_graph fabric = {.lmc = 4};

    graph_three_levels(&fabric, 8, 8);
    for (int i = 0; i < 9; i++)
        graph_cut_any(&fabric);
    struct test_graph mirror = {.graph = reversed(&fabric.graph)};
    struct route_result one = graph_reroute(&fabric, NULL, DEFAULTS);
    struct route_result other = graph_reroute(&mirror, NULL, (struct route_options){.threads = 4});

    for (size_t at = 0, count = fabric.graph.switch_count; at < count; at++)
        assert_memory_equal(route_table(&one.tables, at),
                            route_table(&other.tables, count - 1 - at), one.tables.lid_count);
    assert_int_equal(one.memory_size, other.memory_size);
    assert_memory_equal(one.memory, other.memory, one.memory_size);
    finish(&fabric, &one);
    finish(&mirror, &other);
}

static void real_fabrics_are_as_balanced_as_under_nue(UNUSED void **state)
{
    /* OpenSM 3.3.23 on one VL, by tests/ibsim/compare_routing.py. */
    static const struct {
        const char *name;
        uint64_t nue;
    } dumps[] = {{"ufm-lab-mixed", 20},
                 {"loginoff-qdr-fdr10", 472},
                 {"plafrim-ddr-qdr", 2646},
                 {"topograph-ndr", 967}};

    if (access(SOURCE_DIR "/../shared/fabrics", R_OK) != 0) {
        puts("../shared/fabrics is absent");
        skip();
    }
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        char *path = xasprintf("%s/../shared/fabrics/%s.topo", SOURCE_DIR, dumps[i].name);
        struct test_graph fabric = {0};
        struct route_result result = {0};
        struct error error;

        assert_true(graph_load(&fabric, path, &error));
        advance(&fabric, &result, DEFAULTS);
        assert_in_range(graph_measure(&fabric.graph, &result.tables, 1).busiest_pairs, 1,
                        dumps[i].nue);
        finish(&fabric, &result);
        free(path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shifts_meet_no_congestion_on_complete_trees),
        cmocka_unit_test(shifts_meet_no_congestion_with_parallel_links_or_lmc),
        cmocka_unit_test(shifts_meet_no_congestion_where_every_spine_meets_every_core),
        cmocka_unit_test(adapters_on_spines_reach_each_other),
        cmocka_unit_test(a_tree_with_no_whole_leaf_uses_all_its_spines),
        cmocka_unit_test(uneven_leaves_are_balanced_across_the_fabric),
        cmocka_unit_test(directors_are_routed_at_full_width),
        cmocka_unit_test(edge_switches_may_be_cabled_to_any_line_boards),
        cmocka_unit_test(a_director_stays_balanced_when_an_inner_link_fails),
        cmocka_unit_test(a_thin_shortcut_is_relieved_by_longer_paths),
        cmocka_unit_test(fabrics_with_cycles_have_no_credit_loop),
        cmocka_unit_test(fabrics_with_next_to_nothing_are_routed),
        cmocka_unit_test(a_slow_link_carries_less),
        cmocka_unit_test(the_lids_of_one_port_take_different_links),
        cmocka_unit_test(the_lids_of_one_port_take_different_spines),
        cmocka_unit_test(tables_depend_neither_on_threads_nor_on_listing_order),
        cmocka_unit_test(real_fabrics_are_as_balanced_as_under_nue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
