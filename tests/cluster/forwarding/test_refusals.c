/* A switch that answers everything, but does not take the Sets of one table. */
#include "smd/core/policy.h"
#include "tests/cluster/forwarding/forwarding_cluster.h"
#include "tests/support/policies.h"

#define LEAVES 3
#define FOR_EACH_WAY(how) for (int(how) = MODEL_DROPS_SETS; (how) <= MODEL_IGNORES_SETS; (how)++)

static struct model *tree(void)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, LEAVES, 2);
    return model;
}

static struct testbed *start(void **state, struct model *model, const char *settings)
{
    forwarding_cluster_tear_down(state);

    struct testbed *bed = forwarding_cluster_start(state, model, settings);
    bed->watches_multicast = true;
    return bed;
}

static bool hosts_reach_each_other(const struct testbed *bed)
{
    struct model_port *from, *to;

    for (size_t i = 0; (from = model_host_port(bed->model, i)); i++)
        for (size_t j = 0; (to = model_host_port(bed->model, j)); j++)
            if (i != j && model_trace(from, model_lid(to)) != to)
                return false;
    return true;
}

static bool broadcast_reaches_all(const struct testbed *bed)
{
    struct model_port *members[16];
    struct error error;

    for (size_t i = 0; i < bed->host_count; i++)
        members[i] = bed->hosts[i]->port;
    return model_judge_multicast(LID_MULTICAST_MIN, members, bed->host_count, &error);
}

/* How many routes to hosts the switch's neighbours send to it. */
static unsigned routes_into(const struct testbed *bed, const struct model_node *node)
{
    const struct model_port *host;
    unsigned count = 0;

    for (size_t i = 0; (host = model_host_port(bed->model, i)); i++)
        for (unsigned number = 1; number <= node->port_count; number++) {
            const struct model_port *peer = node->ports[number].peer;

            count += peer && peer->node->type == NODE_SWITCH &&
                     model_route(peer->node, model_lid(host)) == peer->number;
        }
    return count;
}

static bool is_reported(struct testbed *bed, const struct model_node *node)
{
    return testbed_master(bed) &&
           strstr(forwarding_cluster_alarm(bed, "sets-refused"), node->description);
}

static void mend(struct testbed *bed, struct model_node *node)
{
    model_fail_sets(node, 0, MODEL_TAKES_SETS);
    assert_within(bed, 40 * SECOND, !is_reported(bed, node));
    assert_settles(bed);
    assert_holds(bed, !forwarding_cluster_alarm(bed, "tables-unwritten")[0]);
}

static void routes_go_round_a_spine_until_it_takes_its_table(void **state)
{
    FOR_EACH_WAY(how)
    {
        struct model *model = tree();
        struct model_node *spine = model_switch(model, LEAVES + 1);

        model_fail_sets(spine, ATTR_LFT, how);
        struct testbed *bed = start(state, model, NULL);
        assert_within(bed, 20 * SECOND, testbed_logged(bed, "SUBNET UP"));
        assert_holds(bed, testbed_logged(bed, "SUBNET UP, but") && is_reported(bed, spine));
        assert_throughout(bed, 20 * SECOND, hosts_reach_each_other(bed));
        assert_holds(bed, !testbed_logged(bed, "verified"));

        machine_kill(testbed_master(bed));
        assert_throughout(bed, 20 * SECOND, hosts_reach_each_other(bed));
        assert_holds(bed, is_reported(bed, spine) && !testbed_logged(bed, "SUBNET UP\n"));

        mend(bed, spine);
        assert_holds(bed, routes_into(bed, spine) > 0);
    }
}

static void a_refusing_spine_carries_what_it_can_when_it_is_the_only_way(void **state)
{
    for (unsigned other = 0; other < 2; other++) {
        struct model *model = tree();
        struct testbed *bed = start(state, model, NULL);
        struct model_node *spine = model_switch(model, LEAVES + !other);
        struct model_port *leaving = bed->hosts[bed->host_count - 1]->port;

        assert_settles(bed);
        model_fail_sets(spine, ATTR_LFT, MODEL_DROPS_SETS);
        model_cut(leaving);
        assert_within(bed, 20 * SECOND, is_reported(bed, spine) && !routes_into(bed, spine));

        struct model_port *from = model_host_port(model, 0), *to = model_host_port(model, 1);
        struct model_port *uplink = from->peer->node->ports + 1;
        while (!uplink->peer || uplink->peer->node != model_switch(model, LEAVES + other))
            uplink++;
        model_cut(uplink);
        assert_within(bed, 20 * SECOND,
                      model_trace(from, model_lid(to)) == to &&
                          model_trace(to, model_lid(from)) == from);
    }
}

static void a_spine_that_drops_sets_delays_no_other_repair(void **state)
{
    struct model *model = tree();
    struct model_node *spine = model_switch(model, LEAVES);

    model_fail_sets(spine, ATTR_LFT, MODEL_DROPS_SETS);
    struct testbed *bed = start(state, model, NULL);
    testbed_run(bed, 20 * SECOND);
    for (int i = 0; i < 2; i++) {
        struct model_port *host = model_add_host(model_switch(model, 2));

        assert_within(bed, 100 * MSEC, model_state(host) == PORT_ACTIVE);
        assert_holds(bed, hosts_reach_each_other(bed));
        testbed_run(bed, 1700 * MSEC);
    }
}

static void a_new_host_is_reached_round_a_switch_that_stops_taking_sets(void **state)
{
    static const uint16_t attributes[] = {ATTR_LFT, ATTR_SWITCH_INFO};

    FOR_EACH_WAY(how)
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        struct testbed *bed = start(state, tree(), NULL);
        struct model_node *spine = model_switch(bed->model, LEAVES);

        assert_settles(bed);
        model_fail_sets(spine, attributes[i], how);
        model_add_host(model_switch(bed->model, 2));
        model_add_host(model_switch(bed->model, 2));
        assert_within(bed, 20 * SECOND, is_reported(bed, spine) && hosts_reach_each_other(bed));
        mend(bed, spine);
    }
}

static void trees_go_round_a_spine_that_keeps_old_branches(void **state)
{
    FOR_EACH_WAY(how)
    {
        struct model *model = tree();
        struct model_node *leaf = model_add_switch(model, 0, 4);

        model_join(leaf, model_switch(model, LEAVES));
        model_join(leaf, model_switch(model, LEAVES + 1));
        struct testbed *bed = start(state, model, NULL);
        assert_settles(bed);

        struct model_node *spine = model_switch(model, LEAVES);
        if (!model_forwards(spine, LID_MULTICAST_MIN, 1))
            spine = model_switch(model, LEAVES + 1);
        model_fail_sets(spine, ATTR_MFT, how);
        testbed_add_host(bed, model_add_host(leaf));
        assert_within(bed, 20 * SECOND, is_reported(bed, spine) && broadcast_reaches_all(bed));
        assert_throughout(bed, 20 * SECOND, broadcast_reaches_all(bed));
        forwarding_cluster_fail_over(bed);
        assert_holds(bed, is_reported(bed, spine) && broadcast_reaches_all(bed));
        mend(bed, spine);
    }
}

static void a_ring_is_routed_the_other_way(void **state)
{
    struct model *model = model_new(1);

    model_build_ring(model, 6, 1);
    struct testbed *bed = start(state, model, NULL);
    struct model_node *node = model_switch(model, 4);
    assert_settles(bed);
    model_fail_sets(node, ATTR_LFT, MODEL_REFUSES_SETS);
    struct model_port *host = model_add_host(model_switch(model, 3));
    assert_within(bed, 5 * SECOND, model_state(host) == PORT_ACTIVE && is_reported(bed, node));
    /* Only to its own host. */
    assert_holds(bed, routes_into(bed, node) == 1);
    assert_ptr_equal(model_trace(model_host_port(model, 5), model_lid(host)), host);
    mend(bed, node);
}

static void a_leaf_keeps_all_its_uplinks(void **state)
{
    struct testbed *bed = start(state, tree(), NULL);
    struct model_node *leaf = model_switch(bed->model, 2);

    assert_settles(bed);
    unsigned before = routes_into(bed, leaf);
    model_fail_sets(leaf, ATTR_LFT, MODEL_REFUSES_SETS);
    model_add_host(model_switch(bed->model, 1));
    assert_within(bed, 5 * SECOND, is_reported(bed, leaf));
    assert_throughout(bed, 5 * SECOND, routes_into(bed, leaf) == before);
    mend(bed, leaf);
}

static void a_link_gets_its_vls_once_its_switch_heeds_port_info(void **state)
{
    struct testbed *bed = start(state, tree(), NULL);
    struct model_node *spine = model_switch(bed->model, LEAVES);
    struct policy *policy = policy_from_text("max_op_vls 2", NULL, NULL);

    assert_settles(bed);
    model_fail_sets(spine, ATTR_PORT_INFO, MODEL_IGNORES_SETS);
    fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy);
    policy_free(policy);
    assert_within(bed, 5 * SECOND, is_reported(bed, spine));
    mend(bed, spine);
    assert_int_equal(ib_get(spine->ports[1].info, PI_OPERATIONAL_VLS), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDING_TEST(routes_go_round_a_spine_until_it_takes_its_table),
        FORWARDING_TEST(a_refusing_spine_carries_what_it_can_when_it_is_the_only_way),
        FORWARDING_TEST(a_spine_that_drops_sets_delays_no_other_repair),
        FORWARDING_TEST(a_new_host_is_reached_round_a_switch_that_stops_taking_sets),
        FORWARDING_TEST(trees_go_round_a_spine_that_keeps_old_branches),
        FORWARDING_TEST(a_ring_is_routed_the_other_way),
        FORWARDING_TEST(a_leaf_keeps_all_its_uplinks),
        FORWARDING_TEST(a_link_gets_its_vls_once_its_switch_heeds_port_info),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
