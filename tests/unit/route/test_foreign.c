/* Routes that another manager made, or that a file gives. */
#include "tests/unit/route/route_checks.h"

static struct route_options naming(enum route_engine engine)
{
    return (struct route_options){.engines = {engine}, .engine_count = 1};
}

/* As a successor from outside the cluster finds them: tables, and no memory. */
static struct route_result left_by(struct test_graph *fabric, struct route_options options)
{
    struct route_result result = graph_reroute(fabric, NULL, options);

    result.memory_size = 0;
    return result;
}

static struct route_options rooted_at(const struct test_graph *fabric, uint32_t at)
{
    struct route_options options = naming(ROUTE_UPDN);

    options.roots = (struct route_roots){&fabric->graph.switches[at].guid, 1};
    return options;
}

/* Returns how many working entries it moved. */
static size_t reroute(struct test_graph *fabric, struct route_result *result)
{
    struct route_result next = graph_reroute(fabric, result, DEFAULTS);
    struct route_verdict verdict;
    size_t moves = count_needless_moves(&fabric->graph, &result->tables, &next.tables);

    assert_true(route_check(&fabric->graph, &next.tables, 1, &verdict));
    route_result_free(result);
    *result = next;
    return moves;
}

/* Every leaf sends all that is not its own to the first spine. */
static struct route_result lopsided_tree(struct test_graph *fabric)
{
    graph_two_levels(fabric, 6, 4, 1, 4);

    struct route_result result = left_by(fabric, DEFAULTS);
    for (size_t i = 0; i < fabric->graph.destination_count; i++) {
        const struct route_destination *to = &fabric->graph.destinations[i];

        for (uint32_t leaf = 0; to->host && leaf < 6; leaf++)
            if (leaf != to->at)
                route_table(&result.tables, leaf)[to->lid] = 1;
    }
    return result;
}

static void sound_routes_stay_however_they_are_balanced(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = lopsided_tree(&fabric);

    assert_int_equal(reroute(&fabric, &result), 0);
    assert_true(result.inherited);
    assert_int_equal(result.writes.count, 0);
    assert_int_equal(result.adoption.kept_load, 4 * 20);
    assert_int_equal(result.adoption.fresh_load, 20);

    advance(&fabric, &result, (struct route_options){.rebalance = true});
    assert_false(result.inherited);
    assert_int_equal(busiest(&fabric, &result), 20);
    finish(&fabric, &result);
}

static void
inherited_routes_outlast_new_hosts_and_a_link_that_fails_and_returns(void **state UNUSED)
{
    struct test_graph fabric = {0};
    struct route_result result = lopsided_tree(&fabric);

    reroute(&fabric, &result);
    for (uint32_t leaf = 0; leaf < 6; leaf++)
        graph_add_hosts(&fabric, leaf, 1);
    assert_int_equal(reroute(&fabric, &result), 0);

    struct cable cable = graph_cut(&fabric, 0, 2);
    assert_int_equal(reroute(&fabric, &result), 0);
    graph_mend(&fabric, cable);
    /* The link's share: a quarter of what leaves its leaf, and of what goes there. */
    assert_in_range(reroute(&fabric, &result), 1, 2 * 25 / 4 + 6);
    assert_true(result.inherited);
    finish(&fabric, &result);
}

static void routes_that_obey_another_order_stay_on_any_fabric(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct test_graph fabric = {.random = seed};

        graph_random(&fabric, 8 + seed % 12, 4 + seed % 9);

        struct route_result result = left_by(&fabric, rooted_at(&fabric, seed % 8));
        assert_int_equal(reroute(&fabric, &result), 0);
        assert_false(result.adoption.credit_loop);
        graph_add_hosts(&fabric, seed % 5, 1);
        assert_int_equal(reroute(&fabric, &result), 0);
        finish(&fabric, &result);
    }
}

static void a_loop_in_the_routes_to_switches_moves_no_route_between_hosts(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 6, 4, 1, 4);

    struct route_result result = left_by(&fabric, naming(ROUTE_MINHOP));
    assert_true(result.verdict.credit_loop);

    size_t moves = reroute(&fabric, &result);
    assert_true(result.adoption.credit_loop && !result.adoption.host_credit_loop);
    assert_int_equal(result.adoption.moved, moves);
    assert_in_range(moves, 1, 4 * 3);
    assert_int_equal(result.adoption.host_moved, 0);
    finish(&fabric, &result);
}

static void a_loop_in_the_routes_between_hosts_moves_few_of_them(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_torus(&fabric, 7, 1, 1, 2);

    struct route_result result = left_by(&fabric, naming(ROUTE_MINHOP));
    reroute(&fabric, &result);
    assert_true(result.adoption.host_credit_loop);
    assert_in_range(result.adoption.host_moved, 1, result.adoption.host_entries / 5);
    assert_int_not_equal(result.adoption.examples[0].from, result.adoption.examples[0].to);
    finish(&fabric, &result);
}

static void smds_own_routes_become_its_own_again(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 4, 4);

    struct route_result result = left_by(&fabric, DEFAULTS);
    assert_int_equal(reroute(&fabric, &result), 0);
    assert_false(result.inherited);
    finish(&fabric, &result);
}

/* The file has only the routes to hosts. */
static void assert_completed_without_a_loop(struct test_graph *fabric, struct route_options maker)
{
    const struct route_graph *graph = &fabric->graph;
    struct route_result made = graph_reroute(fabric, NULL, maker);
    struct route_dump_entry *entries =
        xcalloc(graph->switch_count * graph->destination_count, sizeof *entries);
    struct route_options options = naming(ROUTE_FILE);
    size_t count = 0;

    for (size_t i = 0; i < graph->destination_count; i++)
        for (uint32_t at = 0; graph->destinations[i].host && at < graph->switch_count; at++) {
            uint16_t lid = graph->destinations[i].lid;

            entries[count++] = (struct route_dump_entry){graph->switches[at].guid, 0, lid,
                                                         route_table(&made.tables, at)[lid]};
        }
    options.dump = (struct route_dump){entries, count};

    struct route_result result = graph_reroute(fabric, NULL, options);
    assert_string_equal(result.engine, "file");
    assert_string_equal(result.verdict.problem, "");
    for (size_t i = 0, at = 0; i < count; i++, at = i % graph->switch_count)
        assert_int_equal(route_table(&result.tables, at)[entries[i].lid], entries[i].port);
    free(entries);
    route_result_free(&made);
    finish(fabric, &result);
}

static void what_is_added_to_a_file_closes_no_loop(UNUSED void **state)
{
    struct test_graph two = {0}, three = {0}, torus = {0};

    graph_two_levels(&two, 3, 2, 1, 2);
    assert_completed_without_a_loop(&two, naming(ROUTE_MINHOP));
    graph_three_levels(&three, 4, 4);
    assert_completed_without_a_loop(&three, naming(ROUTE_MINHOP));
    graph_torus(&torus, 4, 4, 1, 1);
    assert_completed_without_a_loop(&torus, rooted_at(&torus, 5));
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct test_graph fabric = {.random = seed};

        graph_random(&fabric, 8 + seed % 12, 4 + seed % 9);
        assert_completed_without_a_loop(&fabric, rooted_at(&fabric, seed % 8));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_routes_stay_however_they_are_balanced),
        cmocka_unit_test(inherited_routes_outlast_new_hosts_and_a_link_that_fails_and_returns),
        cmocka_unit_test(routes_that_obey_another_order_stay_on_any_fabric),
        cmocka_unit_test(a_loop_in_the_routes_to_switches_moves_no_route_between_hosts),
        cmocka_unit_test(a_loop_in_the_routes_between_hosts_moves_few_of_them),
        cmocka_unit_test(smds_own_routes_become_its_own_again),
        cmocka_unit_test(what_is_added_to_a_file_closes_no_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
