/* Either network breaks, and heals. */
#include "tests/cluster/failover/failover_cluster.h"

static void a_cut_management_network_changes_no_master(void **state)
{
    for (enum network_fault fault = NETWORK_DROP; fault <= NETWORK_REJECT; fault++) {
        struct testbed *bed = failover_cluster_running(3, *state);
        struct machine *a = bed->machines, *b = a + 1;

        network_isolate(a, fault);
        host_join(bed->hosts[0], 2);
        assert_throughout(bed, 5 * SECOND, machine_is_master(a) && testbed_master_count(bed) == 1);
        assert_holds(bed, !b->status.self->in_sync && b->status.self->alarms > 0);
        assert_settles(bed);
        network_isolate(a, NETWORK_SOUND);
        assert_settles(bed);
        assert_holds(bed, ledger_totals(bed).takeovers == 0);
        testbed_free(bed);
    }
}

static void a_master_that_loses_its_cable_yields_and_publishes_no_empty_fabric(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;
    size_t others = bed->model->node_count - 1;

    model_cut(a->port);
    assert_throughout(bed, 2 * SECOND, nodes_known(a) >= others && nodes_known(b) >= others);
    assert_holds(bed, machine_is_master(b) && !machine_is_master(a));
    assert_settles(bed);
    model_mend(a->port);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(b));
    testbed_free(bed);
}

static void a_master_whose_switch_stops_answering_steps_down(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    bed->model->before_smp = hang_first_switch;
    assert_throughout(bed, 30 * SECOND, nodes_known(a) > 2 && nodes_known(b) > 2);
    assert_holds(bed, machine_is_master(b) && !machine_is_master(a));
    bed->model->before_smp = NULL;
    assert_settles(bed);
    testbed_free(bed);
}

static void each_half_of_a_split_fabric_is_led_and_hosts_find_the_survivor(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);

    detach_leaf(bed, 1);
    assert_settles(bed);
    assert_holds(bed, testbed_master_count(bed) == 2);
    for (size_t i = 0; i < bed->host_count; i++)
        host_register(bed->hosts[i], 2);
    assert_settles(bed);
    attach_leaf(bed, 1);
    assert_settles(bed);
    assert_holds(bed, testbed_master_count(bed) == 1);
    testbed_free(bed);
}

static void a_split_shorter_than_the_timeout_makes_no_second_master(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);

    testbed_run(bed, 3 * T);
    detach_leaf(bed, 0);
    testbed_run(bed, T / 2);
    attach_leaf(bed, 0);
    assert_throughout(bed, 10 * T, ledger_totals(bed).takeovers == 0);
    assert_settles(bed);
    testbed_free(bed);
}

static void
a_node_that_follows_the_far_side_of_a_split_learns_its_own_sides_key(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    machine_kill(c);
    detach_leaf(bed, 0);
    assert_settles(bed);
    apply_policy(b, "m_key 0x77\nm_key_protection_level 2\n");
    assert_settles(bed);
    network_set(b, c, NETWORK_DROP);
    machine_start(c);
    assert_within(bed, T, c->status.master == &c->status.nodes[a->index]);
    network_set(b, c, NETWORK_SOUND);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_locked_out_node_returns_to_a_master_whose_key_has_changed(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    detach_leaf(bed, 0);
    assert_settles(bed);
    assert_holds(bed, c->status.master == &c->status.nodes[b->index]);

    network_isolate(c, NETWORK_REJECT);
    assert_within(bed, 4 * T, testbed_logged(bed, "b: standby c is out of sync"));
    apply_policy(b, "m_key 0x77\nm_key_protection_level 2\n");
    assert_within(bed, 4 * T, ib_get(c->port->info, PI_M_KEY) == 0x77);
    assert_within(bed, 4 * T, testbed_logged(bed, "c: c is now inactive"));
    network_set(a, c, NETWORK_SOUND);
    network_set(c, a, NETWORK_SOUND);
    assert_within(bed, 10 * T, c->status.master == &c->status.nodes[a->index]);
    network_isolate(c, NETWORK_SOUND);
    assert_settles(bed);
    testbed_free(bed);
}

/* Machine b, cut off on the fabric, has just started, and holds the lease of a. */
static struct testbed *with_b_following_the_far_side(size_t machines)
{
    struct testbed *bed = failover_cluster_running(machines, "");
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(b);
    detach_leaf(bed, 1);
    testbed_run(bed, 10 * T);
    machine_start(b);
    assert_within(bed, T, a->status.nodes[b->index].in_sync && a->status.nodes[b->index].eligible);
    return bed;
}

static void a_successor_on_the_far_side_of_a_split_is_in_doubt(void **state UNUSED)
{
    struct testbed *bed = with_b_following_the_far_side(2);
    struct machine *a = bed->machines, *b = a + 1;

    assert_true(machine_hand_over(a, b));
    assert_within(bed, T, machine_is_master(b));
    assert_holds(bed, b->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_master_prefers_a_successor_on_its_own_side_of_a_split(void **state UNUSED)
{
    struct testbed *bed = with_b_following_the_far_side(3);
    struct machine *a = bed->machines, *c = a + 2;

    assert_true(machine_hand_over(a, NULL));
    assert_within(bed, T, machine_is_master(c));
    assert_holds(bed, !c->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

/* Two masters that have never met, each with LIDs from 1 and a group of its own on one MLID. */
static struct testbed *two_strange_halves(const char *settings)
{
    struct testbed *bed = failover_cluster_new(2, settings);

    detach_leaf(bed, 1);
    network_isolate(bed->machines, NETWORK_DROP);
    testbed_start_all(bed);
    for (size_t i = 0; i < bed->host_count; i++) {
        bool far = bed->hosts[i]->port->peer->node == model_switch(bed->model, 1);

        host_join(bed->hosts[i], 1 + far);
        host_register(bed->hosts[i], 1);
    }
    assert_settles(bed);
    assert_holds(bed, testbed_master_count(bed) == 2);
    assert_holds(bed, bed->hosts[1]->groups[1].mlid == bed->hosts[2]->groups[2].mlid);
    return bed;
}

static enum model_fate lose_first_handover(void *context, const struct model_smp *smp)
{
    if (smp->attribute != ATTR_SM_INFO || smp->method != METHOD_SET)
        return MODEL_DELIVER;
    ((struct testbed *)context)->model->before_smp = NULL;
    return MODEL_LOSE_REQUEST;
}

static void halves_with_clashing_lids_merge_though_traps_and_a_handover_are_lost(void **state)
{
    struct testbed *bed = two_strange_halves(*state);

    bed->model->lose_traps = true;
    bed->model->before_smp = lose_first_handover;
    attach_leaf(bed, 1);
    assert_within(bed, 30 * SECOND, testbed_master_count(bed) == 1);
    assert_settles(bed);
    assert_holds(bed, bed->hosts[1]->groups[1].mlid != bed->hosts[2]->groups[2].mlid);
    assert_holds(bed, testbed_logged(bed, "clash"));
    network_isolate(bed->machines, NETWORK_SOUND);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_peer_may_vanish_at_any_point_of_a_merge(void **state)
{
    for (usec_t delay = 100; delay < SECOND; delay *= 2) {
        for (size_t victim = 0; victim < 2; victim++) {
            struct testbed *bed = two_strange_halves(*state);

            network_isolate(bed->machines, NETWORK_SOUND);
            attach_leaf(bed, 1);
            assert_within(bed, 30 * SECOND, testbed_master_count(bed) == 1);
            testbed_run(bed, delay);
            machine_power_off(&bed->machines[victim]);
            assert_settles(bed);
            machine_start(&bed->machines[victim]);
            assert_settles(bed);
            testbed_free(bed);
        }
    }
}

/* From its leaf to a spine. */
static void move_cable(struct machine *machine)
{
    struct testbed *bed = machine->bed;

    model_disconnect(machine->port);
    testbed_run(bed, SECOND);
    model_join(machine->port->node, model_switch(bed->model, 3));
}

/* The model counts a Set that reaches the wrong kind of device as a violation. */
static void a_master_whose_cable_is_moved_writes_nothing_by_its_old_routes(void **state)
{
    struct testbed *bed = failover_cluster_new(1, *state);
    struct machine *a = bed->machines;

    a->disk.latency = 2 * SECOND;
    machine_start(a);
    assert_within(bed, T, machine_is_master(a));
    testbed_run(bed, T / 5);
    move_cable(a);
    a->disk.latency = MSEC;
    assert_within(bed, T, !machine_is_master(a));
    assert_settles(bed);
    testbed_free(bed);
}

static void a_standby_whose_cable_was_moved_does_not_take_the_master_for_dead(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    model_disconnect(b->port);
    assert_settles(bed);
    model_join(b->port->node, model_switch(bed->model, 3));
    network_isolate(a, NETWORK_DROP);
    assert_throughout(bed, 10 * T, !machine_is_master(b));
    assert_settles(bed);
    testbed_free(bed);
}

static void a_discovery_that_a_freeze_interrupted_is_begun_again(void **state UNUSED)
{
    for (usec_t delay = MSEC; delay < 30 * MSEC; delay += MSEC) {
        struct testbed *bed = failover_cluster_new(1, "");
        struct machine *a = bed->machines;
        struct model_port *moved = bed->hosts[0]->port;

        machine_start(a);
        testbed_run(bed, delay);
        machine_freeze(a);
        model_disconnect(moved);
        model_join(model_switch(bed->model, 1), model_switch(bed->model, 4));
        model_join(moved->node, model_switch(bed->model, 3));
        testbed_run(bed, 4 * T);
        machine_thaw(a);
        assert_settles(bed);
        testbed_free(bed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_cut_management_network_changes_no_master),
        IN_BOTH_MODES(a_master_that_loses_its_cable_yields_and_publishes_no_empty_fabric),
        IN_BOTH_MODES(a_master_whose_switch_stops_answering_steps_down),
        IN_BOTH_MODES(each_half_of_a_split_fabric_is_led_and_hosts_find_the_survivor),
        IN_BOTH_MODES(a_split_shorter_than_the_timeout_makes_no_second_master),
        cmocka_unit_test(a_node_that_follows_the_far_side_of_a_split_learns_its_own_sides_key),
        cmocka_unit_test(a_locked_out_node_returns_to_a_master_whose_key_has_changed),
        cmocka_unit_test(a_successor_on_the_far_side_of_a_split_is_in_doubt),
        cmocka_unit_test(a_master_prefers_a_successor_on_its_own_side_of_a_split),
        IN_BOTH_MODES(halves_with_clashing_lids_merge_though_traps_and_a_handover_are_lost),
        IN_BOTH_MODES(a_peer_may_vanish_at_any_point_of_a_merge),
        IN_BOTH_MODES(a_master_whose_cable_is_moved_writes_nothing_by_its_old_routes),
        IN_BOTH_MODES(a_standby_whose_cable_was_moved_does_not_take_the_master_for_dead),
        cmocka_unit_test(a_discovery_that_a_freeze_interrupted_is_begun_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
