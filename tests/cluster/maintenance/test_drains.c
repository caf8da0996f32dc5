/* Draining a switch, judged by the tables that the model's switches hold. */
#include "smd/control/json.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/maintenance/drains.h"
#include "tests/model/build.h"
#include "tests/model/judge.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"
#include "tests/support/transit.h"

#define LEAVES 4
#define GROUPS 4
#define IN_USE "drained-switch-in-use"

static struct errand errand;

static struct model *fat_tree(unsigned spines)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, spines, LEAVES, 4);
    return model;
}

static struct model_node *spine(const struct testbed *bed, unsigned index)
{
    return model_switch(bed->model, LEAVES + index);
}

static struct testbed *start(struct model *model, const char *settings)
{
    struct testbed *bed = testbed_new(model, 2, settings);

    bed->watches_multicast = true;
    testbed_start_all(bed);
    assert_settles(bed);
    for (size_t i = 0; i < bed->host_count; i++)
        for (unsigned group = 1; group < GROUPS; group++)
            host_join(bed->hosts[i], group);
    assert_settles(bed);
    return bed;
}

static void finish(struct testbed *bed)
{
    testbed_free(bed);
    errand_clear(&errand);
}

static void order(struct testbed *bed, const char *command, const struct model_node *node,
                  const char *more)
{
    errand_start(&errand, testbed_master(bed), command, "{'switch': '" GUID_FORMAT "'%s}",
                 node->guid, more);
}

static const json_t *run(struct testbed *bed, const char *command, const struct model_node *node,
                         const char *more)
{
    order(bed, command, node, more);
    if (!errand_finish(&errand))
        testbed_fail(bed, errand.failure.text);
    return errand.result;
}

static bool is_bypassed(const struct model_node *node)
{
    return transit_routes(node) == 0 && transit_trees(node) == 0;
}

static bool has_alarm(struct testbed *bed)
{
    return alarm_is_raised(&machine_fabric(testbed_master(bed))->alarms, IN_USE);
}

static void insist_on_every_route(struct testbed *bed, const struct model_smp *smp)
{
    struct error why;

    if (smp->attribute == ATTR_LFT && !model_judge_reachable(bed->machines->port, &why))
        testbed_break(bed, "a route was broken on the way: %s", why.text);
}

/* Pairs of hosts on the busiest link between switches. */
static unsigned busiest_link(const struct testbed *bed)
{
    unsigned(*load)[16] = xcalloc(bed->model->node_count, sizeof(*load)), most = 0;
    const struct model_port *from, *to;

    for (size_t i = 0; (from = model_host_port(bed->model, i)); i++) {
        for (size_t j = 0; (to = model_host_port(bed->model, j)); j++) {
            for (const struct model_node *at = from->peer->node; at != to->peer->node;) {
                uint8_t port = model_route(at, model_lid(to));

                load[at->index][port]++;
                most = MAX(most, load[at->index][port]);
                at = at->ports[port].peer->node;
            }
        }
    }
    free(load);
    return most;
}

/* No single write may break a route, and the verdict comes the moment that the command returns. */
static void drain_each_switch(struct model *model, const char *settings)
{
    struct testbed *bed = start(model, settings);
    unsigned carriers = 0, busiest = busiest_link(bed);
    struct model_node *node;

    bed->after_set = insist_on_every_route;
    for (size_t i = 0; (node = model_switch(model, i)); i++) {
        carriers += transit_routes(node) && transit_trees(node);
        assert_false(flag_of(run(bed, "switch drain", node, ""), "in_use"));
        assert_holds(bed, is_bypassed(node));
        assert_settles(bed);
        assert_false(has_alarm(bed));
        run(bed, "switch undrain", node, "");
        assert_in_range(busiest_link(bed), 0, busiest * 11 / 10);
        assert_settles(bed);
    }
    assert_int_not_equal(carriers, 0);
    finish(bed);
}

static void any_switch_of_a_tree_can_be_drained_with_no_route_lost(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_fat_tree3(model, 3, 2, 2);
    drain_each_switch(model, "");
    drain_each_switch(fat_tree(4), "lmc 1\n");
}

static void any_switch_of_a_ring_can_be_drained_with_no_route_lost(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_ring(model, 6, 2);
    drain_each_switch(model, "");
}

/* A leaf lacks an uplink and a spine has a host, so routes and trees do cross some leaves. */
static void any_switch_of_an_uneven_tree_can_be_drained(void **state UNUSED)
{
    struct model *model = fat_tree(3);

    model_disconnect(&model_switch(model, LEAVES)->ports[2]);
    model_add_host(model_switch(model, LEAVES + 1));
    drain_each_switch(model, "");
}

/* Of every switch's entries for hosts. */
static uint64_t host_routes_hash(const struct model *model)
{
    const struct model_node *node;
    const struct model_port *host;
    uint64_t hash = 0;

    for (size_t i = 0; (node = model_switch(model, i)); i++)
        for (size_t j = 0; (host = model_host_port(model, j)); j++)
            hash = hash * 257 + model_route(node, model_lid(host));
    return hash;
}

static void draining_a_leaf_moves_no_route_to_a_host(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(4), "");
    uint64_t routes = host_routes_hash(bed->model);

    for (unsigned i = 0; i < LEAVES; i++) {
        run(bed, "switch drain", model_switch(bed->model, i), "");
        assert_holds(bed, is_bypassed(model_switch(bed->model, i)));
        assert_int_equal(host_routes_hash(bed->model), routes);
        run(bed, "switch undrain", model_switch(bed->model, i), "");
        assert_int_equal(host_routes_hash(bed->model), routes);
    }
    finish(bed);
}

static void a_drained_leaf_keeps_its_uplinks_through_a_failover_and_a_reroute(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(4), "");
    struct model_node *leaf = bed->machines->port->peer->node;
    unsigned busiest = busiest_link(bed);

    run(bed, "switch drain", leaf, "");
    machine_kill(testbed_master(bed));
    assert_settles(bed);
    errand_start(&errand, testbed_master(bed), "reroute", "{}");
    assert_true(errand_finish(&errand));
    assert_holds(bed, is_bypassed(leaf));
    assert_int_equal(busiest_link(bed), busiest);
    assert_false(has_alarm(bed));
    finish(bed);
}

static void an_undrained_spine_gets_back_its_routes_and_trees(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(4), "");
    unsigned busiest = busiest_link(bed);

    for (unsigned i = 0; i < 4; i++) {
        unsigned trees = transit_trees(spine(bed, i));

        run(bed, "switch drain", spine(bed, i), "");
        run(bed, "switch undrain", spine(bed, i), "");
        assert_int_equal(busiest_link(bed), busiest);
        assert_int_equal(transit_trees(spine(bed, i)), trees);
    }
    finish(bed);
}

static void a_drained_spine_leaves_a_fat_tree_as_even_as_a_dead_one(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(3), "routing_engine ftree,no_fallback\n");

    run(bed, "switch drain", spine(bed, 0), "");
    assert_holds(bed, is_bypassed(spine(bed, 0)));
    assert_string_equal(forwarding_routing(machine_fabric(bed->machines))->engine, "ftree");

    unsigned busiest = busiest_link(bed);
    finish(bed);
    bed = start(fat_tree(3), "");
    model_power(spine(bed, 0), false);
    assert_settles(bed);
    assert_in_range(busiest, 1, busiest_link(bed));
    finish(bed);
}

static void an_aggregation_node_stays_in_reach_and_is_no_host(void **state UNUSED)
{
    struct model *model = fat_tree(2);
    struct model_node *node = model_switch(model, LEAVES);
    struct model_port *inner = model_add_host(node);

    inner->node->device_id = AGGREGATION_NODE_DEVICE;

    struct testbed *bed = start(model, "");
    const json_t *cut = json_object_get(run(bed, "switch drain", node, ""), "cut_off");
    assert_true(json_is_object(cut) && number_of(cut, "hosts") == 0);
    assert_holds(bed, is_bypassed(node));
    assert_ptr_equal(model_trace(bed->hosts[1]->port, model_lid(inner)), inner);
    assert_ptr_equal(model_trace(bed->hosts[1]->port, model_lid(node->ports)), node->ports);
    assert_settles(bed);
    finish(bed);
}

static void a_successor_finishes_a_drain_and_a_reboot_does_not_end_it(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");
    struct model_node *node = spine(bed, 0);

    bed->job_time = 100 * MSEC;
    order(bed, "switch drain", node, "");
    assert_within(bed, SECOND, drain_of(machine_fabric(&bed->machines[1]), node->guid));
    machine_kill(&bed->machines[0]);
    assert_false(is_bypassed(node));
    assert_settles(bed);
    assert_within(bed, SECOND, is_bypassed(node));

    model_reboot(node);
    assert_throughout(bed, 5 * SECOND, transit_routes(node) == 0);
    assert_settles(bed);
    assert_false(has_alarm(bed));
    finish(bed);
}

static void a_drained_switch_that_becomes_the_only_way_is_used_and_named(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");
    struct model_port *last_uplink = &spine(bed, 1)->ports[LEAVES];

    run(bed, "switch drain", spine(bed, 0), "");
    model_cut(last_uplink);
    assert_settles(bed);
    assert_within(bed, SECOND, has_alarm(bed));
    assert_true(testbed_logged(bed, "the only way to 4 adapter ports"));

    machine_kill(testbed_master(bed));
    assert_settles(bed);
    assert_within(bed, SECOND, has_alarm(bed));

    model_mend(last_uplink);
    assert_within(bed, 5 * SECOND, !has_alarm(bed));
    assert_settles(bed);
    assert_holds(bed, is_bypassed(spine(bed, 0)));
    finish(bed);
}

static void the_hosts_of_a_drained_leaf_count_as_users_of_a_drained_spine(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");

    run(bed, "switch drain", model_switch(bed->model, LEAVES - 1), "");
    assert_false(flag_of(run(bed, "switch drain", spine(bed, 0), ""), "in_use"));
    model_cut(&spine(bed, 1)->ports[LEAVES]);
    assert_settles(bed);
    assert_within(bed, SECOND, has_alarm(bed));
    assert_true(flag_of(run(bed, "switch drain", spine(bed, 0), ""), "in_use"));
    finish(bed);
}

static void a_dry_run_names_who_would_be_cut_off(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");
    const char *dry = ", 'dry-run': true";
    const json_t *cut =
        json_object_get(run(bed, "switch drain", model_switch(bed->model, 0), dry), "cut_off");

    assert_int_equal(json_array_size(json_object_get(cut, "names")), 4);
    assert_int_equal(number_of(cut, "switches"), 0);
    assert_string_equal(json_string_value(json_array_get(json_object_get(cut, "members"), 0)),
                        bed->machines->port->node->description);
    assert_null(drain_at(machine_fabric(bed->machines), 0));

    /* The first spine is no way for the second's traffic. */
    run(bed, "switch drain", spine(bed, 0), "");
    cut = json_object_get(run(bed, "switch drain", spine(bed, 1), dry), "cut_off");
    assert_int_equal(number_of(cut, "hosts"), 12);
    assert_int_equal(number_of(cut, "switches"), 3);
    assert_true(flag_of(run(bed, "switch drain", spine(bed, 1), ""), "in_use"));
    assert_settles(bed);
    assert_true(has_alarm(bed));
    finish(bed);
}

static void a_drain_that_a_neighbour_has_not_taken_fails(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");
    struct model_node *leaf = model_switch(bed->model, 3);

    model_fail_sets(leaf, ATTR_LFT, MODEL_REFUSES_SETS);
    order(bed, "switch drain", spine(bed, 0), "");
    assert_false(errand_finish(&errand));
    assert_non_null(strstr(errand.failure.text, leaf->description));
    assert_false(is_bypassed(spine(bed, 0)));

    model_fail_sets(leaf, ATTR_LFT, MODEL_TAKES_SETS);
    assert_within(bed, 60 * SECOND, is_bypassed(spine(bed, 0)));
    finish(bed);
}

static void only_a_whole_switch_is_drained_and_an_absent_one_is_undrained(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "");
    struct model_node *node = spine(bed, 0);

    order(bed, "switch drain", bed->hosts[0]->port->node, "");
    assert_true(!errand_finish(&errand) && strstr(errand.failure.text, "is not a switch"));
    errand_start(&errand, bed->machines, "switch drain", "{'switch': '%s/1'}", node->description);
    assert_true(!errand_finish(&errand) && strstr(errand.failure.text, "whole switch"));
    assert_false(flag_of(run(bed, "switch undrain", node, ""), "changed"));

    run(bed, "switch drain", node, "");
    model_power(node, false);
    assert_settles(bed);
    errand_start(&errand, bed->machines, "switch undrain", "{'switch': '%s'}", node->description);
    assert_true(errand_finish(&errand) && flag_of(errand.result, "changed"));
    assert_null(drain_at(machine_fabric(bed->machines), 0));
    finish(bed);
}

static void no_switch_is_drained_while_a_rollback_must_stay_possible(void **state UNUSED)
{
    struct testbed *bed = start(fat_tree(2), "record_format_max 1\n");

    order(bed, "switch drain", spine(bed, 0), "");
    assert_true(!errand_finish(&errand) && strstr(errand.failure.text, "record_format_max"));
    assert_null(drain_at(machine_fabric(bed->machines), 0));
    finish(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_switch_of_a_tree_can_be_drained_with_no_route_lost),
        cmocka_unit_test(any_switch_of_a_ring_can_be_drained_with_no_route_lost),
        cmocka_unit_test(any_switch_of_an_uneven_tree_can_be_drained),
        cmocka_unit_test(draining_a_leaf_moves_no_route_to_a_host),
        cmocka_unit_test(a_drained_leaf_keeps_its_uplinks_through_a_failover_and_a_reroute),
        cmocka_unit_test(an_undrained_spine_gets_back_its_routes_and_trees),
        cmocka_unit_test(a_drained_spine_leaves_a_fat_tree_as_even_as_a_dead_one),
        cmocka_unit_test(an_aggregation_node_stays_in_reach_and_is_no_host),
        cmocka_unit_test(a_successor_finishes_a_drain_and_a_reboot_does_not_end_it),
        cmocka_unit_test(a_drained_switch_that_becomes_the_only_way_is_used_and_named),
        cmocka_unit_test(the_hosts_of_a_drained_leaf_count_as_users_of_a_drained_spine),
        cmocka_unit_test(a_dry_run_names_who_would_be_cut_off),
        cmocka_unit_test(a_drain_that_a_neighbour_has_not_taken_fails),
        cmocka_unit_test(only_a_whole_switch_is_drained_and_an_absent_one_is_undrained),
        cmocka_unit_test(no_switch_is_drained_while_a_rollback_must_stay_possible),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
