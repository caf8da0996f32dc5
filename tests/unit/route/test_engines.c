/* The engines that an operator can name, and the checker that judges them. */
#include "tests/unit/route/route_checks.h"

static struct route_options naming(enum route_engine engine)
{
    return (struct route_options){.engines = {engine}, .engine_count = 1};
}

static void minhop_takes_shortest_paths_and_owns_up_to_the_credit_loop(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_torus(&fabric, 7, 1, 1, 1);
    struct route_result result = graph_reroute(&fabric, NULL, naming(ROUTE_MINHOP));
    assert_true(result.usable);
    assert_string_equal(result.engine, "minhop");
    assert_true(result.verdict.credit_loop);
    assert_non_null(strstr(result.verdict.problem, "credit loop"));
    for (uint32_t at = 0; at < 7; at++)
        assert_int_equal(walk(&fabric.graph, &result.tables, at, &fabric.graph.destinations[7], 0),
                         MIN(at, 7 - at));

    struct cable cable = graph_cut(&fabric, 2, 1);
    advance(&fabric, &result, naming(ROUTE_MINHOP));
    graph_mend(&fabric, cable);
    advance(&fabric, &result, DEFAULTS);
    finish(&fabric, &result);
}

static void updn_never_turns_upward_at_the_switch_furthest_from_its_root(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};
    struct route_options options = naming(ROUTE_UPDN);

    graph_torus(&fabric, 6, 1, 1, 1);
    for (uint32_t root = 0; root < 6; root++) {
        /* By the switch's GUID, or by its host's. */
        options.roots =
            (struct route_roots){&fabric.graph.destinations[root + root % 2 * 6].guid, 1};
        advance(&fabric, &result, options);
        assert_string_equal(result.engine, "updn");
        assert_int_equal(walk(&fabric.graph, &result.tables, (root + 2) % 6,
                              &fabric.graph.destinations[(root + 4) % 6], 0),
                         4);
    }
    finish(&fabric, &result);
}

static void updn_from_the_cores_also_joins_the_cores(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};
    struct route_options options = naming(ROUTE_UPDN);
    uint64_t cores[9];

    graph_three_levels(&fabric, 6, 6);
    for (size_t i = 0; i < 9; i++)
        cores[i] = fabric.graph.switches[44 - i].guid;
    options.roots = (struct route_roots){cores, 9};
    advance(&fabric, &result, options);
    assert_string_equal(result.engine, "updn");
    assert_int_equal(busiest(&fabric, &result), 51);
    finish(&fabric, &result);
}

static void a_list_passes_over_the_engines_that_cannot_serve(UNUSED void **state)
{
    struct test_graph ring = {0}, tree = {0};
    struct route_result result = {0};
    struct route_options options = {.engines = {ROUTE_FILE, ROUTE_FTREE, ROUTE_UPDN},
                                    .engine_count = 3,
                                    .roots = {&(uint64_t){7}, 1}};

    graph_torus(&ring, 5, 1, 1, 1);
    advance(&ring, &result, options);
    assert_string_equal(result.engine, "auto");
    assert_string_equal(result.warning, "file: lfts_file is not set or holds no table; "
                                        "ftree: the fabric is not a fat tree; "
                                        "updn: nothing in root_guid_file is in the fabric");
    route_result_free(&result);
    options.no_fallback = true;
    result = graph_reroute(&ring, NULL, options);
    assert_false(result.usable);
    finish(&ring, &result);

    graph_two_levels(&tree, 4, 2, 1, 2);
    advance(&tree, &result, options);
    assert_string_equal(result.engine, "ftree");
    finish(&tree, &result);
}

/* For a ring whose last destinations are one host on each switch: everything goes one way round. */
static struct route_dump one_way_dump(const struct route_graph *graph,
                                      struct route_dump_entry *entries)
{
    size_t count = 0, size = graph->switch_count;

    for (uint32_t at = 0; at < size; at++) {
        for (size_t i = size; i < 2 * size; i++) {
            const struct route_destination *to = &graph->destinations[i];
            entries[count++] =
                (struct route_dump_entry){.switch_guid = graph->switches[at].guid,
                                          .port_guid = to->guid,
                                          .lid = 100 + i,
                                          .port = to->at == at ? to->port : 1 + (at > 0)};
        }
    }
    return (struct route_dump){entries, count};
}

static void a_file_is_followed_to_the_present_lids_and_completed(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_options options = naming(ROUTE_FILE);
    struct route_dump_entry entries[16];

    graph_torus(&fabric, 4, 1, 1, 1);
    options.dump = one_way_dump(&fabric.graph, entries);
    struct route_result result = graph_reroute(&fabric, NULL, options);
    assert_true(result.usable);
    assert_string_equal(result.engine, "file");
    assert_true(result.verdict.credit_loop);
    assert_int_equal(walk(&fabric.graph, &result.tables, 1, &fabric.graph.destinations[4], 0), 3);
    assert_int_equal(walk(&fabric.graph, &result.tables, 1, &fabric.graph.destinations[0], 0), 1);

    graph_add_hosts(&fabric, 2, 1);
    struct route_result grown = graph_reroute(&fabric, &result, options);
    assert_string_equal(grown.engine, "file");
    assert_int_equal(count_needless_moves(&fabric.graph, &result.tables, &grown.tables), 0);
    assert_int_equal(walk(&fabric.graph, &grown.tables, 0, &fabric.graph.destinations[8], 0), 2);
    route_result_free(&grown);

    entries[8].port = 1; /* switch 2 sends host 0's packets back */
    advance(&fabric, &result, options);
    assert_string_equal(result.engine, "auto");
    assert_non_null(strstr(result.warning, "file: lfts_file has no route to LID 5"));

    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i].switch_guid = ~entries[i].switch_guid;
    advance(&fabric, &result, options);
    assert_string_equal(result.warning, "file: lfts_file has no route to any host of this fabric");
    finish(&fabric, &result);
}

static struct route_verdict verdict_with(struct test_graph *fabric, struct route_tables *tables,
                                         uint32_t at, uint16_t lid, uint8_t port)
{
    uint8_t right = route_table(tables, at)[lid];
    struct route_verdict verdict;

    route_table(tables, at)[lid] = port;
    assert_int_equal(route_check(&fabric->graph, tables, 1, &verdict), port == right);
    route_table(tables, at)[lid] = right;
    return verdict;
}

static void the_checker_names_each_kind_of_fault(UNUSED void **state)
{
    struct test_graph fabric = {0};

    /* LID 5 is the host at port 2 of leaf 0; switch 3 is the spine. */
    graph_two_levels(&fabric, 3, 1, 1, 2);
    struct route_result result = graph_reroute(&fabric, NULL, DEFAULTS);
    struct route_tables *tables = &result.tables;

    assert_string_equal(verdict_with(&fabric, tables, 0, 5, 2).problem, "");
    assert_string_equal(verdict_with(&fabric, tables, 2, 5, ROUTE_NO_PORT).problem,
                        "LID 5 is unreachable from switch 0x0002c90300000002");
    assert_int_equal(verdict_with(&fabric, tables, 0, 5, 3).unreachable, 1);
    assert_int_equal(verdict_with(&fabric, tables, 3, 5, 0).unreachable, 1);
    assert_int_equal(verdict_with(&fabric, tables, 3, 5, 200).unreachable, 1);
    assert_int_equal(verdict_with(&fabric, tables, 3, 5, 2).looping, 1);
    assert_int_equal(verdict_with(&fabric, tables, 0, 5, 1).looping, 1);

    struct route_verdict verdict;
    assert_false(route_check(&fabric.graph,
                             &(struct route_tables){.ports = tables->ports, .switch_count = 4}, 1,
                             &verdict));
    assert_int_equal(verdict.unreachable, 10);
    finish(&fabric, &result);
}

static void impossible_destinations_and_half_cables_are_left_out(UNUSED void **state)
{
    static const struct route_destination impossible[] = {{.lid = 0, .port = 9},
                                                          {.lid = 0xC000, .port = 9},
                                                          {.lid = 0xBFFF, .lmc = 1},
                                                          {.lid = 20, .lmc = 200},
                                                          {.lid = 21, .at = 77},
                                                          {.lid = 22, .port = 81},
                                                          {.lid = 23, .port = 1 /* a link */},
                                                          {.lid = 1, .at = 2, .port = 9}};
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 3, 2, 1, 2);
    struct route_result clean = graph_reroute(&fabric, NULL, DEFAULTS);
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        route_graph_add_destination(&fabric.graph, impossible[i]);
    fabric.graph.switches[0].links[20] = (struct route_link){.peer = 1, .peer_port = 20};
    fabric.graph.switches[0].links[21] = (struct route_link){.peer = 1, .peer_port = 250};
    fabric.graph.switches[0].links[22] = (struct route_link){.peer = 500, .peer_port = 1};

    struct route_result result = graph_reroute(&fabric, NULL, DEFAULTS);
    assert_true(result.usable);
    assert_true(same_tables(&result.tables, &clean.tables));
    route_result_free(&clean);
    finish(&fabric, &result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(minhop_takes_shortest_paths_and_owns_up_to_the_credit_loop),
        cmocka_unit_test(updn_never_turns_upward_at_the_switch_furthest_from_its_root),
        cmocka_unit_test(updn_from_the_cores_also_joins_the_cores),
        cmocka_unit_test(a_list_passes_over_the_engines_that_cannot_serve),
        cmocka_unit_test(a_file_is_followed_to_the_present_lids_and_completed),
        cmocka_unit_test(the_checker_names_each_kind_of_fault),
        cmocka_unit_test(impossible_destinations_and_half_cables_are_left_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
