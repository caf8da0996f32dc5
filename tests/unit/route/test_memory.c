/* The routing memory is stored, and passes between releases in a rolling upgrade. */
#include "smd/route/memory.h"
#include "tests/unit/route/route_checks.h"

#define SIZE_AT 13
#define SWITCHES_AT 17

/* Of three leaves and two spines, from a release that kept no counts of hosts. */
static const uint8_t without_counts[] = "\x01\x00\x00\x00\x00\x00\x00\x00\x00"
                                        "\x00\x00\x00\x03\x00\x00\x00\x43"
                                        "\x00\x02\xc9\x03\x00\x00\x00\x00\x01\x06"
                                        "\x00\x02\xc9\x03\x00\x00\x00\x03\x01\x0e"
                                        "\x00\x02\xc9\x03\x00\x00\x00\x04\x01\x0e"
                                        "\x00\x02\xc9\x03\x00\x00\x00\x01\x01\x06"
                                        "\x00\x02\xc9\x03\x00\x00\x00\x02\x01\x06";
static const struct bytes released = {without_counts, sizeof(without_counts) - 1};

static void memory_without_counts_gives_its_order(UNUSED void **state)
{
    static const uint32_t order[] = {0, 3, 4, 1, 2};
    struct test_graph fabric = {0};
    struct memory memory;
    struct net net;

    graph_two_levels(&fabric, 3, 2, 1, 2);
    net_build(&net, &fabric.graph, ROUTABLE_LINKS, 1);
    assert_true(memory_decode(&memory, &net, released));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(net.nodes[memory.order[i]].index, order[i]);
    assert_false(memory.any_gained);
    assert_int_equal(memory.most_crowded, 3);
    assert_int_equal(memory.most_hosts, 6);
    assert_int_equal(memory.judged_hosts, 6);
    net_free(&net);
    route_graph_free(&fabric.graph);
}

static void counts_follow_as_a_switch_that_no_fabric_has(UNUSED void **state)
{
    static const uint8_t counts[] = {[8] = 8, [12] = 6, [16] = 6};
    struct route_options options = DEFAULTS;
    struct test_graph fabric = {0};

    graph_two_levels(&fabric, 3, 2, 1, 2);
    options.memory = released;
    struct route_result result = graph_reroute(&fabric, NULL, options);

    assert_int_equal(result.memory_size, released.size + sizeof(counts));
    assert_memory_equal(result.memory, released.data, SIZE_AT);
    assert_memory_equal(result.memory + SWITCHES_AT, released.data + SWITCHES_AT,
                        released.size - SWITCHES_AT);
    assert_memory_equal(result.memory + released.size, counts, sizeof(counts));
    finish(&fabric, &result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_without_counts_gives_its_order),
        cmocka_unit_test(counts_follow_as_a_switch_that_no_fabric_has),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
