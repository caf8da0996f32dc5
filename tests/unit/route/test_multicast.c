/* How trees change. That they deliver, without credit loops, is checked with every routing. */
#include "tests/unit/route/route_checks.h"

#define MLID 0xC005

/* How many of `a`'s ports `b` lacks. */
static unsigned count_missing(const struct route_tree *a, const struct route_tree *b)
{
    unsigned count = 0;

    for (size_t i = 0; i < a->count; i++) {
        uint64_t ports = a->branches[i].ports[0];
        for (size_t k = 0; k < b->count; k++)
            if (b->branches[k].at == a->branches[i].at)
                ports &= ~b->branches[k].ports[0];
        count += __builtin_popcountll(ports);
    }
    return count;
}

static struct route_member member(const struct test_graph *fabric, size_t host, bool receives)
{
    const struct route_destination *port =
        &fabric->graph.destinations[fabric->graph.switch_count + host];

    return (struct route_member){port->at, port->port, receives};
}

static void a_join_only_adds_ports(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_member members[54];
    struct route_tree last = {0};

    graph_three_levels(&fabric, 6, 6);
    struct route_result result = graph_reroute(&fabric, NULL, DEFAULTS);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        members[i] = member(&fabric, (i * 23 + 30) % 54, i % 3);
        struct route_tree tree = route_tree_build(result.forest, MLID, members, i + 1);

        assert_int_equal(count_missing(&last, &tree), 0);
        assert_in_range(count_missing(&tree, &last), members[i].receives, 9);
        free(last.branches);
        last = tree;
    }
    free(last.branches);
    finish(&fabric, &result);
}

static void groups_take_short_paths_over_many_cores(UNUSED void **state)
{
    struct test_graph fabric = {0};
    uint64_t cores = 0;

    graph_three_levels(&fabric, 6, 6);
    struct route_result result = graph_reroute(&fabric, NULL, DEFAULTS);
    struct route_member far[] = {member(&fabric, 20, true), member(&fabric, 50, true)};
    struct route_member near[] = {member(&fabric, 21, true), member(&fabric, 22, false)};

    for (uint16_t mlid = 0xC000; mlid < 0xC010; mlid++) {
        struct route_tree tree = route_tree_build(result.forest, mlid, far, 2);
        assert_int_equal(tree.count, 5);
        cores |= 1ULL << tree.branches[4].at;
        free(tree.branches);

        tree = route_tree_build(result.forest, mlid, near, 2);
        assert_int_equal(tree.count, 1);
        assert_int_equal(tree.branches[0].ports[0], 1ULL << near[0].port);
        free(tree.branches);
    }
    assert_in_range(__builtin_popcountll(cores), 6, 9);
    finish(&fabric, &result);
}

static void a_successor_recalls_the_same_trees(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};
    struct route_member members[16];

    graph_three_levels(&fabric, 4, 4);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i] = member(&fabric, i, true);
    for (int failures = 0; failures < 6; failures++) {
        advance(&fabric, &result, DEFAULTS);
        struct route_forest *recalled =
            route_forest_recall(&fabric.graph, (struct bytes){result.memory, result.memory_size});
        struct route_tree one = route_tree_build(result.forest, MLID, members, 16);
        struct route_tree other = route_tree_build(recalled, MLID, members, 16);

        assert_int_equal(count_missing(&one, &other) + count_missing(&other, &one), 0);
        free(one.branches);
        free(other.branches);
        route_forest_free(recalled);
        graph_cut_any(&fabric);
    }
    finish(&fabric, &result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_only_adds_ports),
        cmocka_unit_test(groups_take_short_paths_over_many_cores),
        cmocka_unit_test(a_successor_recalls_the_same_trees),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
