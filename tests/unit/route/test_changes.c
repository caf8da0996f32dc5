/* What moves, and what stays, when the fabric changes. */
#include "tests/unit/route/route_checks.h"

static void assert_settled(struct test_graph *fabric, const struct route_result *result)
{
    struct route_result again = graph_reroute(fabric, result, DEFAULTS);

    assert_true(again.usable);
    assert_int_equal(again.writes.count, 0);
    assert_int_equal(again.memory_size, result->memory_size);
    assert_memory_equal(again.memory, result->memory, result->memory_size);
    route_result_free(&again);
}

static struct route_result repair_in_place(struct test_graph *fabric,
                                           const struct route_result *last)
{
    struct route_result result = graph_reroute(fabric, last, DEFAULTS);

    assert_sound(&fabric->graph, &result);
    assert_int_equal(count_needless_moves(&fabric->graph, &last->tables, &result.tables), 0);
    return result;
}

static void fail_each_cable(struct test_graph *fabric)
{
    struct route_result whole = graph_reroute(fabric, NULL, DEFAULTS);

    for (uint32_t at = 0; at < fabric->graph.switch_count; at++) {
        for (unsigned port = 1; port <= fabric->graph.switches[at].port_count; port++) {
            if (fabric->graph.switches[at].links[port].peer >= at)
                continue;
            struct cable cable = graph_cut(fabric, at, port);
            struct route_result result = repair_in_place(fabric, &whole);

            graph_mend(fabric, cable);
            advance(fabric, &result, DEFAULTS);
            assert_true(same_tables(&result.tables, &whole.tables));
            route_result_free(&result);
        }
    }
    finish(fabric, &whole);
}

/* Those of the root included, whose failure would turn part of a plain up/down tree over. */
static void any_cable_of_a_tree_moves_only_its_routes_and_gets_them_back(UNUSED void **state)
{
    struct test_graph two = {0}, three = {0};

    graph_two_levels(&two, 6, 3, 1, 3);
    graph_three_levels(&three, 6, 4);
    fail_each_cable(&two);
    fail_each_cable(&three);
}

static void any_switch_of_a_tree_may_fail_and_return(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 6, 4);
    struct route_result whole = graph_reroute(&fabric, NULL, DEFAULTS);
    for (uint32_t at = 0; at < fabric.graph.switch_count; at++) {
        struct cable cables[8];
        size_t count = 0;

        for (unsigned port = 1; port <= 8; port++)
            if (fabric.graph.switches[at].links[port].peer != ROUTE_NO_SWITCH)
                cables[count++] = graph_cut(&fabric, at, port);
        struct route_result result = repair_in_place(&fabric, &whole);
        while (count > 0)
            graph_mend(&fabric, cables[--count]);
        advance(&fabric, &result, DEFAULTS);
        assert_int_equal(busiest(&fabric, &result), busiest(&fabric, &whole));
        route_result_free(&result);
    }
    finish(&fabric, &whole);
}

/* Here a failure can leave a switch no allowed way on, unless a route that works moves too. */
static void few_working_routes_move_on_a_fabric_with_no_shape(UNUSED void **state)
{
    size_t moves = 0;

    for (uint64_t seed = 0; seed < 8; seed++) {
        struct test_graph fabric = {.random = seed};

        graph_random(&fabric, 30, 40);
        struct route_result whole = graph_reroute(&fabric, NULL, DEFAULTS);
        for (unsigned i = 0; i < 20; i++) {
            struct cable cable = graph_cut_any(&fabric);
            struct route_result result = graph_reroute(&fabric, &whole, DEFAULTS);

            assert_true(result.usable);
            moves += count_needless_moves(&fabric.graph, &whole.tables, &result.tables);
            graph_mend(&fabric, cable);
            route_result_free(&result);
        }
        finish(&fabric, &whole);
    }
    /* About one entry in a thousand. */
    assert_in_range(moves, 0, 360);
}

static void a_failed_uplink_costs_few_writes_at_two_thousand_hosts(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 20, 20);
    struct route_result whole = graph_reroute(&fabric, NULL, DEFAULTS);
    for (uint32_t leaf = 0; leaf < 200; leaf += 199) {
        struct cable cable = graph_cut(&fabric, leaf, 1);
        struct route_result result = graph_reroute(&fabric, &whole, DEFAULTS);

        assert_in_range(result.writes.count, 1, 1200);
        /* Nine links now carry the leaf's 19,900 pairs. */
        assert_in_range(busiest(&fabric, &result), 2211, 2400);
        graph_mend(&fabric, cable);
        route_result_free(&result);
    }
    finish(&fabric, &whole);
}

/* Then a lower destination_count takes hosts away at random. */
static void shuffle_hosts(struct test_graph *fabric)
{
    struct route_destination *hosts = fabric->graph.destinations + fabric->graph.switch_count;

    for (size_t i = fabric->graph.destination_count - fabric->graph.switch_count; i > 1; i--) {
        size_t other = random_next(&fabric->random) % i;
        struct route_destination host = hosts[other];
        hosts[other] = hosts[i - 1];
        hosts[i - 1] = host;
    }
}

static size_t count_changed_entries(const struct route_tables *a, const struct route_tables *b)
{
    size_t count = 0;

    assert_int_equal(a->lid_count, b->lid_count);
    for (size_t i = 0; i < a->switch_count * a->lid_count; i++)
        count += a->ports[i] != b->ports[i];
    return count;
}

/* With 6 hosts on a leaf the tree is full. With 4, one that goes changes the count of all. */
static void a_link_that_returns_moves_little_though_hosts_are_down(UNUSED void **state)
{
    for (unsigned hosts = 4; hosts <= 6; hosts += 2) {
        struct test_graph fabric = {0};
        struct route_result result = {0};

        graph_tree(&fabric, (struct tree_level[]){{hosts, 6, 1}, {6, 6, 1}, {6, 0, 0}});
        shuffle_hosts(&fabric);
        advance(&fabric, &result, DEFAULTS);
        fabric.graph.destination_count -= 3;
        struct cable cable = graph_cut(&fabric, 7, 2);
        advance(&fabric, &result, DEFAULTS);

        graph_mend(&fabric, cable);
        struct route_result back = graph_reroute(&fabric, &result, DEFAULTS);
        assert_sound(&fabric.graph, &back);
        struct route_result fresh = graph_reroute(&fabric, NULL, DEFAULTS);
        assert_in_range(count_changed_entries(&result.tables, &back.tables), 1,
                        fabric.graph.switch_count * fabric.last_lid / 100);
        assert_in_range(busiest(&fabric, &back), 1, busiest(&fabric, &fresh) * 11 / 10);
        route_result_free(&result);
        route_result_free(&fresh);
        finish(&fabric, &back);
    }
}

static void a_tree_whose_hosts_come_after_its_manager_ends_as_if_routed_whole(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_three_levels(&fabric, 12, 12);
    shuffle_hosts(&fabric);
    struct route_result whole = graph_reroute(&fabric, NULL, DEFAULTS);
    size_t all = fabric.graph.destination_count;
    for (fabric.graph.destination_count -= 430; fabric.graph.destination_count <= all;
         fabric.graph.destination_count += 43) {
        struct route_result next = graph_reroute(&fabric, result.usable ? &result : NULL, DEFAULTS);

        route_result_free(&result);
        result = next;
    }
    fabric.graph.destination_count = all;
    assert_in_range(busiest(&fabric, &result), 426, 426 * 105 / 100);
    assert_in_range(count_changed_entries(&result.tables, &whole.tables), 0,
                    fabric.graph.switch_count * fabric.last_lid / 100);
    route_result_free(&whole);
    finish(&fabric, &result);
}

static void hosts_that_come_one_by_one_add_only_their_routes(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_three_levels(&fabric, 6, 5);
    shuffle_hosts(&fabric);
    fabric.graph.destination_count -= 44;
    advance(&fabric, &result, DEFAULTS);
    for (size_t i = 1; i < 45; i++) {
        fabric.graph.destination_count++;
        struct route_result next = repair_in_place(&fabric, &result);
        route_result_free(&result);
        result = next;
    }
    assert_in_range(busiest(&fabric, &result), 42, 51);
    advance(&fabric, &result, (struct route_options){.rebalance = true});
    assert_int_equal(busiest(&fabric, &result), 42);
    finish(&fabric, &result);
}

static void a_root_chosen_before_the_hosts_came_up_is_given_up(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_two_levels(&fabric, 8, 4, 1, 0);
    graph_add_hosts(&fabric, 9, 1);
    advance(&fabric, &result, DEFAULTS);
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        graph_add_hosts(&fabric, leaf, 8);
    advance(&fabric, &result, DEFAULTS);
    assert_in_range(busiest(&fabric, &result), 114, 125);
    finish(&fabric, &result);
}

static void a_root_is_given_up_though_no_further_switch_gets_a_host(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_two_levels(&fabric, 8, 4, 1, 1);
    graph_add_hosts(&fabric, 9, 12);
    advance(&fabric, &result, DEFAULTS);
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        graph_add_hosts(&fabric, leaf, 31);
    advance(&fabric, &result, DEFAULTS);

    struct route_result fresh = graph_reroute(&fabric, NULL, DEFAULTS);
    assert_in_range(busiest(&fabric, &result), 1, busiest(&fabric, &fresh) * 11 / 10);
    route_result_free(&fresh);
    finish(&fabric, &result);
}

static void a_new_leaf_adds_only_its_routes(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 6, 4, 1, 4);
    struct route_result before = graph_reroute(&fabric, NULL, DEFAULTS);
    uint32_t leaf = graph_add_switch(&fabric, 8);
    for (uint32_t spine = 6; spine < 10; spine++)
        graph_join(&fabric, leaf, spine);
    graph_add_hosts(&fabric, leaf, 4);
    struct route_result after = repair_in_place(&fabric, &before);
    assert_int_equal(busiest(&fabric, &after), 24);
    route_result_free(&before);
    finish(&fabric, &after);
}

/* It comes before others in the count of hosts, so fresh tables would differ everywhere. */
static void a_leaf_in_the_middle_of_a_tree_adds_only_its_routes(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct cable cables[4];

    graph_three_levels(&fabric, 8, 8);
    for (unsigned i = 0; i < COUNT_OF(cables); i++)
        cables[i] = graph_cut(&fabric, 9, 1 + i);
    for (size_t i = fabric.graph.switch_count, last = fabric.graph.destination_count; i < last; i++)
        if (fabric.graph.destinations[i].at == 9)
            fabric.graph.destinations[i].host = false;
    struct route_result before = graph_reroute(&fabric, NULL, DEFAULTS);

    for (unsigned i = 0; i < COUNT_OF(cables); i++)
        graph_mend(&fabric, cables[i]);
    for (size_t i = fabric.graph.switch_count; i < fabric.graph.destination_count; i++)
        fabric.graph.destinations[i].host = true;
    struct route_result after = repair_in_place(&fabric, &before);
    assert_in_range(busiest(&fabric, &after), 124, 124 * 11 / 10);
    route_result_free(&before);
    finish(&fabric, &after);
}

static void a_lid_that_moves_or_goes_touches_no_other(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 6, 6);
    struct route_result before = graph_reroute(&fabric, NULL, DEFAULTS);
    struct route_destination *gone = &fabric.graph.destinations[--fabric.graph.destination_count];
    fabric.graph.destinations[50].at = gone->at;
    fabric.graph.destinations[50].port = gone->port;
    struct route_result after = repair_in_place(&fabric, &before);
    for (uint32_t at = 0; at < fabric.graph.switch_count; at++)
        assert_int_equal(route_table(&after.tables, at)[gone->lid], ROUTE_NO_PORT);
    route_result_free(&before);
    finish(&fabric, &after);
}

static void a_block_is_cleared_before_the_tables_shrink(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_two_levels(&fabric, 4, 4, 1, 14);
    assert_int_equal(fabric.last_lid, ROUTE_BLOCK);
    advance(&fabric, &result, DEFAULTS);
    fabric.graph.destination_count--;
    advance(&fabric, &result, DEFAULTS);
    assert_int_equal(result.writes.count, 8);
    assert_int_equal(result.writes.list[0].block, 1);
    advance(&fabric, &result, DEFAULTS);
    assert_int_equal(result.writes.count, 0);
    assert_int_equal(result.tables.lid_count, ROUTE_BLOCK);
    finish(&fabric, &result);
}

static void an_avoided_link_is_used_only_to_keep_the_fabric_whole(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};

    graph_two_levels(&fabric, 4, 2, 1, 2);
    advance(&fabric, &result, DEFAULTS);
    fabric.graph.switches[2].links[1].avoid = true;
    advance(&fabric, &result, DEFAULTS);
    assert_null(memchr(route_table(&result.tables, 2), 1, result.tables.lid_count));
    assert_null(memchr(route_table(&result.tables, 4), 3, result.tables.lid_count));
    graph_cut(&fabric, 2, 2);
    advance(&fabric, &result, DEFAULTS);
    assert_non_null(memchr(route_table(&result.tables, 2), 1, result.tables.lid_count));
    finish(&fabric, &result);
}

static void lids_go_round_a_switch_that_is_too_small(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 6, 3, 1, 12);
    fabric.graph.switches[7].lft_capacity = 64;
    struct route_result result = graph_reroute(&fabric, NULL, DEFAULTS);

    assert_true(result.usable);
    assert_int_equal(result.verdict.beyond_capacity, fabric.last_lid - 63);
    for (size_t i = 0; i < fabric.graph.destination_count; i++)
        for (uint32_t leaf = 0; leaf < 6; leaf++)
            assert_in_range(
                walk(&fabric.graph, &result.tables, leaf, &fabric.graph.destinations[i], 0), 0, 2);
    for (size_t i = 0; i < result.writes.count; i++)
        assert_false(result.writes.list[i].at == 7 && result.writes.list[i].block > 0);
    assert_settled(&fabric, &result);
    finish(&fabric, &result);
}

static void good_tables_are_kept_though_the_memory_is_lost_or_damaged(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 6, 3, 1, 3);
    struct route_result first = graph_reroute(&fabric, NULL, DEFAULTS);
    /* As another manager might have it: two hosts of a leaf change spines. */
    for (uint32_t leaf = 1; leaf < 6; leaf++) {
        uint8_t *ports = route_table(&first.tables, leaf) + 10, port = ports[0];
        ports[0] = ports[1];
        ports[1] = port;
    }
    while (first.memory_size-- > 0) {
        struct route_result result = graph_reroute(&fabric, &first, DEFAULTS);
        assert_true(result.usable);
        assert_int_equal(result.writes.count, 0);
        route_result_free(&result);
    }
    finish(&fabric, &first);
}

static void build_some_fabric(struct test_graph *fabric, unsigned kind)
{
    if (kind == 0)
        graph_three_levels(fabric, 6, 3);
    else if (kind == 1)
        graph_two_levels(fabric, 6, 4, 1, 2);
    else if (kind == 2)
        graph_torus(fabric, 4, 3, 1, 1);
    else if (kind == 3)
        graph_dragonfly(fabric, 3, 1);
    else
        graph_random(fabric, 5 + random_next(&fabric->random) % 16, 14);
}

static void spoil(struct route_result *result, uint64_t *random)
{
    size_t size = result->tables.switch_count * result->tables.lid_count;

    for (size_t i = 0; i < size / 8; i++)
        result->tables.ports[random_next(random) % size] = random_next(random) % 10;
    result->memory[random_next(random) % result->memory_size] ^= 1 << random_next(random) % 8;
}

/* ROUTE_SEEDS=N in the environment runs more of them. */
static void random_changes_always_leave_sound_tables(UNUSED void **state)
{
    const char *wanted = getenv("ROUTE_SEEDS");

    for (uint64_t seed = 0; seed < (wanted ? strtoull(wanted, NULL, 10) : 12); seed++) {
        struct test_graph fabric = {.random = seed, .lmc = seed % 7 == 0};
        struct route_result result = {0};
        struct cable cut[12];
        size_t cut_count = 0;

        build_some_fabric(&fabric, seed % 6);
        advance(&fabric, &result, DEFAULTS);
        for (unsigned step = 0; step < 16; step++) {
            uint64_t event = random_next(&fabric.random) % 10;

            if (event < 6 && cut_count < COUNT_OF(cut))
                cut[cut_count++] = graph_cut_any(&fabric);
            else if (event < 8 && cut_count > 0)
                graph_mend(&fabric, cut[--cut_count]);
            else if (event == 8)
                spoil(&result, &fabric.random);
            advance(&fabric, &result, (struct route_options){.rebalance = event == 9});
            assert_settled(&fabric, &result);
        }
        finish(&fabric, &result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cable_of_a_tree_moves_only_its_routes_and_gets_them_back),
        cmocka_unit_test(any_switch_of_a_tree_may_fail_and_return),
        cmocka_unit_test(few_working_routes_move_on_a_fabric_with_no_shape),
        cmocka_unit_test(a_failed_uplink_costs_few_writes_at_two_thousand_hosts),
        cmocka_unit_test(a_link_that_returns_moves_little_though_hosts_are_down),
        cmocka_unit_test(a_tree_whose_hosts_come_after_its_manager_ends_as_if_routed_whole),
        cmocka_unit_test(a_leaf_in_the_middle_of_a_tree_adds_only_its_routes),
        cmocka_unit_test(hosts_that_come_one_by_one_add_only_their_routes),
        cmocka_unit_test(a_root_chosen_before_the_hosts_came_up_is_given_up),
        cmocka_unit_test(a_root_is_given_up_though_no_further_switch_gets_a_host),
        cmocka_unit_test(a_new_leaf_adds_only_its_routes),
        cmocka_unit_test(a_lid_that_moves_or_goes_touches_no_other),
        cmocka_unit_test(a_block_is_cleared_before_the_tables_shrink),
        cmocka_unit_test(an_avoided_link_is_used_only_to_keep_the_fabric_whole),
        cmocka_unit_test(lids_go_round_a_switch_that_is_too_small),
        cmocka_unit_test(good_tables_are_kept_though_the_memory_is_lost_or_damaged),
        cmocka_unit_test(random_changes_always_leave_sound_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
