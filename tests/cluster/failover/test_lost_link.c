/* What a standby makes of the master's link, which it reads at the master's switch. */
#include "tests/cluster/failover/failover_cluster.h"

#define SOON (T / 8)

static struct testbed *cluster_at_rest(size_t machines, const char *settings)
{
    struct testbed *bed = failover_cluster_running(machines, settings);

    testbed_run(bed, T);
    return bed;
}

static void power_loss_is_noticed_at_once(void **state)
{
    for (size_t machines = 2; machines <= 5; machines++) {
        struct testbed *bed = cluster_at_rest(machines, *state);
        struct machine *a = bed->machines, *b = a + 1;

        machine_power_off(a);
        assert_within(bed, SOON, machine_is_master(b));
        assert_holds(bed, !b->status.in_doubt && testbed_logged(bed, "a lost its link"));
        assert_within(bed, SOON, b->status.hosts_moved);
        assert_settles(bed);
        testbed_free(bed);
    }
}

static void a_master_whose_cable_is_pulled_hands_over_at_once(void **state)
{
    struct testbed *bed = cluster_at_rest(3, *state);

    model_cut(bed->machines[0].port);
    assert_within(bed, SOON, machine_is_master(bed->machines + 1));
    assert_holds(bed, testbed_master_count(bed) == 1 && testbed_logged(bed, "a handed over"));
    assert_settles(bed);
    testbed_free(bed);
}

/* The master was last heard at most a heartbeat ago. */
static void assert_waits_out_the_timeout(struct testbed *bed)
{
    assert_throughout(bed, T - T / 5 - 5 * MSEC, !machine_is_master(bed->machines + 1));
    assert_within(bed, 3 * T, machine_is_master(bed->machines + 1));
    testbed_free(bed);
}

static void a_frozen_master_keeps_its_timeout(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(2, "");

    machine_freeze(bed->machines);
    assert_waits_out_the_timeout(bed);
}

static void a_switch_that_does_not_answer_proves_nothing(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(2, "");

    bed->machines[0].port->peer->node->silent = true;
    machine_power_off(bed->machines);
    assert_waits_out_the_timeout(bed);
}

static void a_route_that_now_ends_at_another_switch_proves_nothing(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(2, "");
    struct model_port *facing = bed->machines[0].port->peer;
    struct model_node *other = model_switch(bed->model, 2);

    machine_freeze(bed->machines);
    model_cut(&other->ports[facing->number]);
    for (unsigned uplink = 4; uplink <= 5; uplink++) {
        struct model_port *one = &facing->node->ports[uplink], *two = &other->ports[uplink];
        struct model_port *above_one = one->peer, *above_two = two->peer;

        model_disconnect(one);
        model_disconnect(two);
        model_connect(one, above_two);
        model_connect(two, above_one);
    }
    assert_waits_out_the_timeout(bed);
}

static unsigned link_reads[5];

static enum model_fate count_link_reads(void *context, const struct model_smp *smp)
{
    const struct testbed *bed = context;

    for (size_t i = 1; i < bed->machine_count; i++)
        link_reads[i] += smp->origin == bed->machines[i].port && smp->attribute == ATTR_PORT_INFO &&
                         smp->node == bed->machines[0].port->peer->node;
    return MODEL_DELIVER;
}

static void only_the_next_master_reads_a_link_that_works(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(COUNT_OF(link_reads), "");

    bed->model->before_smp = count_link_reads;
    testbed_run(bed, SECOND);
    assert_in_range(link_reads[1], 19, 21);
    assert_int_equal(link_reads[2] + link_reads[3] + link_reads[4], 0);
    testbed_free(bed);
}

/* A live master would stop waiting for this standby before it gave up its tenure. */
static void a_lease_that_is_nearly_over_is_not_used_early(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    network_set(b, a, NETWORK_DROP);
    testbed_run(bed, T + T / 5);
    model_cut(a->port);
    assert_throughout(bed, 2 * T, testbed_master_count(bed) <= 1);
    assert_within(bed, 2 * T, machine_is_master(b));
    testbed_free(bed);
}

static void a_master_that_was_only_unheard_comes_back_as_a_standby(void **state)
{
    struct testbed *bed = cluster_at_rest(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    network_isolate(a, NETWORK_DROP);
    model_cut(a->port);
    assert_within(bed, SOON, machine_is_master(b));
    assert_within(bed, T, !machine_is_master(a));
    network_isolate(a, NETWORK_SOUND);
    model_mend(a->port);
    assert_settles(bed);
    assert_holds(bed, testbed_master(bed) == b);
    testbed_free(bed);
}

static void the_link_is_followed_to_where_the_cable_has_moved(void **state UNUSED)
{
    struct testbed *bed = cluster_at_rest(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    model_disconnect(a->port);
    model_join(a->port->node, model_switch(bed->model, 3));
    assert_settles(bed);
    if (!machine_is_master(a))
        assert_true(machine_hand_over(b, a));
    assert_settles(bed);
    assert_throughout(bed, 24 * T, testbed_master(bed) == a && !machine_is_master(b));
    machine_power_off(a);
    assert_within(bed, SOON, machine_is_master(b));
    testbed_free(bed);
}

static void a_standby_on_the_masters_own_cable_does_not_lead(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_connect(&model_add_adapter(model, 0, 1)->ports[1],
                  &model_add_adapter(model, 0, 1)->ports[1]);
    struct testbed *bed = testbed_new(model, 2, "");
    testbed_start_all(bed);
    assert_settles(bed);
    testbed_run(bed, T);
    machine_power_off(bed->machines);
    assert_throughout(bed, 4 * T, !machine_is_master(bed->machines + 1));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(power_loss_is_noticed_at_once),
        IN_BOTH_MODES(a_master_whose_cable_is_pulled_hands_over_at_once),
        cmocka_unit_test(a_frozen_master_keeps_its_timeout),
        cmocka_unit_test(a_switch_that_does_not_answer_proves_nothing),
        cmocka_unit_test(a_route_that_now_ends_at_another_switch_proves_nothing),
        cmocka_unit_test(only_the_next_master_reads_a_link_that_works),
        cmocka_unit_test(a_lease_that_is_nearly_over_is_not_used_early),
        IN_BOTH_MODES(a_master_that_was_only_unheard_comes_back_as_a_standby),
        cmocka_unit_test(the_link_is_followed_to_where_the_cable_has_moved),
        cmocka_unit_test(a_standby_on_the_masters_own_cable_does_not_lead),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
