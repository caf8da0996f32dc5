#include "smd/route/levels.h"
#include "tests/unit/route/route_checks.h"

/* The generators make a tree level by level, so a switch's level follows from its index. */
static void assert_levels(struct test_graph *fabric, uint32_t leaves, uint32_t spines)
{
    const struct route_graph *graph = &fabric->graph;
    uint32_t *hosts = xcalloc(graph->switch_count, sizeof *hosts);

    for (size_t i = 0; i < graph->destination_count; i++)
        hosts[graph->destinations[i].at] += graph->destinations[i].host;
    for (size_t i = 0; i < graph->switch_count; i++)
        graph->switches[i].guid = random_next(&fabric->random);

    struct levels levels = levels_find(graph, hosts);
    for (uint32_t i = 0; i < graph->switch_count; i++) {
        unsigned expected = (i >= leaves) + (i >= leaves + spines);

        assert_int_equal(levels.level[i], expected);
        assert_int_equal(levels.level[levels.rising[i]], expected);
    }
    levels_free(&levels);
    free(hosts);
    route_graph_free(&fabric->graph);
}

/* Every switch has ports to spare. */
static struct test_graph two_levels(uint32_t spines, const unsigned *hosts, uint32_t leaves)
{
    struct test_graph fabric = {0};

    for (uint32_t i = 0; i < leaves + spines; i++)
        graph_add_switch(&fabric, 36);
    for (uint32_t leaf = 0; leaf < leaves; leaf++) {
        for (uint32_t spine = 0; spine < spines; spine++)
            graph_join(&fabric, leaf, leaves + spine);
        graph_add_hosts(&fabric, leaf, hosts[leaf]);
    }
    return fabric;
}

static void a_full_tree_has_its_three_levels(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_three_levels(&fabric, 8, 8);
    assert_levels(&fabric, 32, 32);
}

/* Whichever two it joins: full, sparse or empty. */
static void a_stray_cable_between_leaves_changes_no_level(UNUSED void **state)
{
    static const unsigned hosts[] = {16, 16, 12, 2, 0};

    for (uint32_t spines = 1; spines <= 3; spines++) {
        for (uint32_t a = 0; a < COUNT_OF(hosts); a++) {
            for (uint32_t b = 0; b < a; b++) {
                struct test_graph fabric = two_levels(spines, hosts, COUNT_OF(hosts));

                graph_join(&fabric, a, b);
                assert_levels(&fabric, COUNT_OF(hosts), spines);
            }
        }
    }
}

static void adapters_on_a_spine_make_no_leaf_of_it(UNUSED void **state)
{
    for (unsigned adapters = 1; adapters < 4; adapters++) {
        struct test_graph fabric = two_levels(2, (unsigned[]){4, 4, 4, 4}, 4);

        graph_add_hosts(&fabric, 4, adapters);
        assert_levels(&fabric, 4, 2);
    }
}

static void one_host_is_enough_to_find_the_leaves(UNUSED void **state)
{
    struct test_graph fabric = two_levels(2, (unsigned[]){0, 1, 0, 0}, 4);

    assert_levels(&fabric, 4, 2);
}

static void a_ring_is_all_leaves(UNUSED void **state)
{
    struct test_graph fabric = {0};

    graph_torus(&fabric, 7, 1, 1, 2);
    assert_levels(&fabric, 7, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_tree_has_its_three_levels),
        cmocka_unit_test(a_stray_cable_between_leaves_changes_no_level),
        cmocka_unit_test(adapters_on_a_spine_make_no_leaf_of_it),
        cmocka_unit_test(one_host_is_enough_to_find_the_leaves),
        cmocka_unit_test(a_ring_is_all_leaves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
