/* Switches whose links are only for their own ports, under each way of making routes. */
#include "tests/unit/route/route_checks.h"

#define ONLY(engine) .engines = {engine}, .engine_count = 1, .no_fallback = true

/* The entries that send a packet into the switch, for a port of another. */
static size_t entries_through(const struct route_graph *graph, const struct route_result *result,
                              uint32_t through)
{
    size_t count = 0;

    assert_true(result->usable);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        for (size_t i = 0; i < graph->destination_count; i++) {
            const struct route_destination *to = &graph->destinations[i];
            uint8_t port = route_table(&result->tables, at)[to->lid];

            count += to->at != at && to->at != through &&
                     graph->switches[at].links[port].peer == through;
        }
    }
    return count;
}

static void nothing_crosses_a_stub_and_its_balance_returns(UNUSED void **state)
{
    struct test_graph fabrics[4] = {0};

    graph_three_levels(&fabrics[0], 4, 4);
    graph_torus(&fabrics[1], 4, 3, 1, 2);
    graph_dragonfly(&fabrics[2], 3, 2);
    graph_two_levels(&fabrics[3], 6, 4, 1, 4);
    graph_cut(&fabrics[3], 2, 1);
    for (struct test_graph *fabric = fabrics; fabric < fabrics + COUNT_OF(fabrics); fabric++) {
        struct route_result result = {0};

        advance(fabric, &result, DEFAULTS);

        uint64_t before = busiest(fabric, &result);
        for (uint32_t at = 0; at < fabric->graph.switch_count; at++) {
            fabric->graph.switches[at].no_transit = true;
            advance(fabric, &result, DEFAULTS);
            assert_int_equal(entries_through(&fabric->graph, &result, at), 0);
            advance(fabric, &result, DEFAULTS);
            assert_int_equal(result.writes.count, 0);
            fabric->graph.switches[at].no_transit = false;
            advance(fabric, &result, DEFAULTS);
            assert_in_range(busiest(fabric, &result), 1, before * 11 / 10);
        }
        finish(fabric, &result);
    }
}

static void any_switches_may_ask_and_all_stay_in_reach(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct test_graph fabric = {.random = seed};
        struct route_result result = {0};

        graph_random(&fabric, 6 + seed % 10, seed % 9);
        for (unsigned step = 0; step < 6; step++) {
            advance(&fabric, &result, DEFAULTS);
            fabric.graph.switches[random_next(&fabric.random) % 6].no_transit ^= true;
        }
        finish(&fabric, &result);
    }
}

static struct route_dump dump_of(const struct route_graph *graph, const struct route_tables *tables)
{
    struct route_dump_entry *entries =
        xcalloc(graph->switch_count * graph->destination_count, sizeof *entries);
    size_t count = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (uint16_t lid = 1; lid <= graph->destination_count; lid++)
            entries[count++] = (struct route_dump_entry){graph->switches[at].guid, 0, lid,
                                                         route_table(tables, at)[lid]};
    return (struct route_dump){entries, count};
}

static void assert_goes_round(struct test_graph *fabric, const struct route_result *last,
                              struct route_options options)
{
    struct route_result result = graph_reroute(fabric, last, options);

    assert_int_equal(entries_through(&fabric->graph, &result, 3), 0);
    route_result_free(&result);
}

/* On a ring, whatever made the routes, some cross each switch. */
static void minhop_a_file_and_inherited_routes_go_round_too(UNUSED void **state)
{
    struct test_graph fabric = {0};
    struct route_options minhop = {ONLY(ROUTE_MINHOP)};

    graph_torus(&fabric, 6, 1, 1, 2);

    struct route_result made = graph_reroute(&fabric, NULL, minhop);
    struct route_dump dump = dump_of(&fabric.graph, &made.tables);

    assert_int_not_equal(entries_through(&fabric.graph, &made, 3), 0);
    fabric.graph.switches[3].no_transit = true;
    assert_goes_round(&fabric, &made, minhop);
    assert_goes_round(&fabric, &made, (struct route_options){ONLY(ROUTE_FILE), .dump = dump});
    assert_goes_round(&fabric, &(struct route_result){.usable = true, .tables = made.tables},
                      DEFAULTS);
    free((void *)dump.entries);
    finish(&fabric, &made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_crosses_a_stub_and_its_balance_returns),
        cmocka_unit_test(any_switches_may_ask_and_all_stay_in_reach),
        cmocka_unit_test(minhop_a_file_and_inherited_routes_go_round_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
