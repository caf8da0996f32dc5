/* master_sm_lid: the LID that moves with the role. */
#include "tests/cluster/failover/failover_cluster.h"

#define N TESTBED_MOVING_LID

static bool is_active_at_n(const struct machine *machine)
{
    return model_lid(machine->port) == N && model_state(machine->port) == PORT_ACTIVE;
}

static unsigned sets_at_hosts(const struct testbed *bed)
{
    unsigned count = 0;

    for (size_t i = 0; i < bed->host_count; i++)
        count += bed->hosts[i]->port->sets;
    return count;
}

static bool all_hosts_reach_n(const struct testbed *bed)
{
    for (size_t i = 0; i < bed->host_count; i++)
        if (!model_trace(bed->hosts[i]->port, N))
            return false;
    return true;
}

static void hand_over(struct machine *master)
{
    assert_true(machine_hand_over(master, NULL));
}

static void the_lid_follows_the_role_and_no_host_is_written_to(void **state UNUSED)
{
    void (*const moves[])(struct machine *) = {hand_over, machine_stop, machine_kill,
                                               machine_freeze};

    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        struct testbed *bed = failover_cluster_running(2, MOVING_LID);
        struct machine *a = bed->machines, *b = a + 1;
        unsigned sets = sets_at_hosts(bed), failed = failed_requests(bed);
        uint16_t home = model_lid(b->port);

        moves[i](a);
        /* A kernel with no SM behind it refuses requests, until the routes have moved. */
        if (moves[i] != machine_kill)
            host_join(bed->hosts[0], 2);
        assert_within(bed, 2 * T, is_active_at_n(b) && model_lid(a->port) != N);
        assert_settles(bed);
        assert_holds(bed, is_active_at_n(b) && model_lid(a->port) != home);
        assert_holds(bed, sets_at_hosts(bed) == sets);
        assert_holds(bed, failed_requests(bed) == failed);

        machine_thaw(a);
        machine_start(a);
        assert_settles(bed);
        hand_over(b);
        assert_settles(bed);
        assert_holds(bed, is_active_at_n(a) && model_lid(b->port) == home);
        testbed_free(bed);
    }
}

static void a_port_that_returns_holding_it_is_renumbered_before_it_is_active(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, MOVING_LID);
    struct machine *a = bed->machines, *b = a + 1;

    model_cut(a->port);
    assert_settles(bed);
    assert_holds(bed, is_active_at_n(b) && model_lid(a->port) == N);
    model_mend(a->port);
    assert_throughout(bed, 10 * T, is_active_at_n(b) && !is_active_at_n(a));
    assert_holds(bed, model_state(a->port) == PORT_ACTIVE);
    assert_settles(bed);
    testbed_free(bed);
}

static void hosts_never_lose_the_way_to_it_in_a_handover(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, MOVING_LID);
    struct machine *a = bed->machines, *b = a + 1;

    hand_over(a);
    assert_throughout(bed, T, all_hosts_reach_n(bed));
    assert_holds(bed, is_active_at_n(b) && model_lid(a->port) != N);
    testbed_free(bed);
}

/* The third master must learn from the replica that the first one's port still holds it. */
static void a_silent_port_delays_no_successor_and_is_renumbered_when_it_answers(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(4, MOVING_LID);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    machine_stop(a);
    a->port->node->silent = true;
    assert_within(bed, T, is_active_at_n(b));
    testbed_run(bed, 6 * T);
    assert_true(machine_hand_over(b, c));
    assert_within(bed, 4 * T, model_trace(bed->hosts[0]->port, N) == c->port);
    assert_within(bed, 4 * T, model_lid(b->port) != N);
    assert_holds(bed, model_lid(a->port) == N);
    a->port->node->silent = false;
    assert_within(bed, 3 * SECOND, model_lid(a->port) != N);
    assert_settles(bed);
    testbed_free(bed);
}

static void both_halves_of_a_split_use_it_and_one_master_keeps_it(void **state UNUSED)
{
    for (enum network_fault fault = NETWORK_SOUND; fault <= NETWORK_DROP; fault++) {
        struct testbed *bed = failover_cluster_running(2, MOVING_LID);
        struct machine *a = bed->machines, *b = a + 1;
        uint16_t home = model_lid(b->port);

        network_isolate(a, fault);
        detach_leaf(bed, 1);
        assert_settles(bed);
        assert_holds(bed, is_active_at_n(a) && is_active_at_n(b));
        attach_leaf(bed, 1);
        assert_settles(bed);
        assert_holds(bed, is_active_at_n(a) && model_lid(b->port) == home);
        testbed_free(bed);
    }
}

static void it_is_turned_on_and_off_while_the_cluster_runs(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines;
    uint16_t home = model_lid(a->port);

    apply_policy(a, MOVING_LID);
    assert_settles(bed);
    assert_holds(bed, is_active_at_n(a));
    apply_policy(a, "");
    assert_settles(bed);
    assert_holds(bed, model_lid(a->port) == home);
    testbed_free(bed);
}

static void a_master_that_froze_before_it_took_the_lid_thaws_in_doubt(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, MOVING_LID);
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(a);
    assert_within(bed, T, machine_is_master(b));
    machine_freeze(b);
    machine_start(a);
    assert_within(bed, 60 * T, machine_is_master(a));
    testbed_run(bed, 10 * T);
    for (size_t i = 0; i < bed->host_count; i++)
        host_join(bed->hosts[i], 2);
    testbed_run(bed, 2 * T);
    detach_leaf(bed, 1);
    machine_thaw(b);
    assert_settles(bed);
    testbed_free(bed);
}

/* The master in between routes round the port, cannot write to it, and then forgets that it led. */
static void a_master_that_froze_with_its_link_down_thaws_in_doubt(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    model_cut(a->port);
    machine_freeze(a);
    assert_within(bed, 4 * T, machine_is_master(b));
    testbed_run(bed, T / 10);
    machine_stop(b);
    testbed_run(bed, 4 * T);
    machine_lose_store(b);
    machine_start(b);
    testbed_run(bed, T / 2);
    machine_thaw(a);
    model_mend(a->port);
    assert_settles(bed);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lid_follows_the_role_and_no_host_is_written_to),
        cmocka_unit_test(a_port_that_returns_holding_it_is_renumbered_before_it_is_active),
        cmocka_unit_test(hosts_never_lose_the_way_to_it_in_a_handover),
        cmocka_unit_test(a_silent_port_delays_no_successor_and_is_renumbered_when_it_answers),
        cmocka_unit_test(both_halves_of_a_split_use_it_and_one_master_keeps_it),
        cmocka_unit_test(it_is_turned_on_and_off_while_the_cluster_runs),
        cmocka_unit_test(a_master_that_froze_before_it_took_the_lid_thaws_in_doubt),
        IN_BOTH_MODES(a_master_that_froze_with_its_link_down_thaws_in_doubt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
