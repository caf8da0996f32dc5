/* Who leads: at a cold start, down the line of standbys, and as members come and go. */
#include "tests/cluster/failover/failover_cluster.h"

/* False once the number is past the last. */
static bool nth_order(size_t *order, size_t count, unsigned number)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = number % (i + 1);

        order[i] = other < i ? order[other] : i;
        order[other] = i;
        number /= i + 1;
    }
    return number == 0;
}

/* Tries every `stride`th order. */
static void start_in_every_order(size_t size, unsigned stride, usec_t gap, bool first_leads)
{
    size_t order[MACHINES_MAX];

    for (unsigned number = 0; nth_order(order, size, number); number += stride) {
        struct testbed *bed = failover_cluster_new(size, "");

        for (size_t i = 0; i < size; i++) {
            machine_start(&bed->machines[order[i]]);
            assert_throughout(bed, gap, testbed_master_count(bed) <= 1);
        }
        assert_settles(bed);
        assert_holds(bed, machine_is_master(&bed->machines[first_leads ? order[0] : 0]));
        assert_holds(bed, ledger_totals(bed).takeovers == 0);
        testbed_free(bed);
    }
}

static void nodes_that_start_together_in_any_order_elect_the_highest_priority(void **state UNUSED)
{
    start_in_every_order(2, 1, T, false);
    start_in_every_order(3, 1, 0, false);
    start_in_every_order(3, 1, T, false);
    start_in_every_order(5, 7, T / 2, false);
}

static void a_node_that_starts_long_before_the_others_keeps_the_role(void **state UNUSED)
{
    start_in_every_order(2, 1, 4 * T, true);
    start_in_every_order(3, 1, 4 * T, true);
    start_in_every_order(5, 29, 4 * T, true);
}

static void among_equal_priorities_the_lowest_guid_leads(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(3, "");

    model_set_guid(bed->machines[2].port->node, 0x100);
    for (size_t i = 0; i < bed->machine_count; i++)
        bed->machines[i].priority = 3;
    testbed_start_all(bed);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(&bed->machines[2]));
    testbed_free(bed);
}

static void at_a_cold_start_the_freshest_store_outranks_priority(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(a);
    host_register(bed->hosts[0], 2);
    assert_settles(bed);
    machine_kill(b);
    machine_start(a);
    testbed_run(bed, T);
    machine_start(b);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(b) && ledger_totals(bed).takeovers == 2);
    testbed_free(bed);
}

static void five_nodes_succeed_each_other_by_priority(void **state)
{
    struct testbed *bed = failover_cluster_running(5, *state);

    for (unsigned i = 0; i < 4; i++) {
        (i % 2 ? machine_power_off : machine_kill)(&bed->machines[i]);
        host_register(bed->hosts[0], 2 + i);
        assert_settles(bed);
        assert_holds(bed, machine_is_master(&bed->machines[i + 1]));
    }
    assert_holds(bed, ledger_totals(bed).takeovers == 4 && ledger_totals(bed).sure_takeovers == 4);
    testbed_free(bed);
}

static void a_takeover_that_fails_passes_down_the_line(void **state)
{
    struct testbed *bed = failover_cluster_running(5, *state);
    struct machine *a = bed->machines, *d = a + 3;

    machine_freeze(a + 1);
    machine_power_off(a + 2);
    machine_kill(a);
    assert_within(bed, 2 * T, testbed_master(bed));
    assert_holds(bed, machine_is_master(d) && !d->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_node_whose_port_is_down_does_not_stand(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    model_cut(b->port);
    testbed_run(bed, T / 2);
    machine_kill(a);
    assert_throughout(bed, 6 * T, !machine_is_master(b));
    assert_holds(bed, machine_is_master(c) && b->status.self->state == SM_INACTIVE);
    machine_kill(c);
    assert_throughout(bed, 10 * T, !machine_is_master(b));
    model_mend(b->port);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_member_is_added_without_a_restart(void **state)
{
    struct testbed *bed = failover_cluster_new(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    a->members = b->members = 0x3;
    machine_start(a);
    machine_start(b);
    host_register(bed->hosts[0], 1);
    assert_settles(bed);
    machine_start(c);
    assert_throughout(bed, 10 * T, !machine_is_master(c) && !c->status.self->in_sync);
    machine_set_members(a, 0x7);
    machine_set_members(b, 0x7);
    assert_settles(bed);
    assert_true(machine_hand_over(a, c));
    assert_settles(bed);
    assert_holds(bed, machine_is_master(c) && ledger_totals(bed).sure_takeovers == 1);
    testbed_free(bed);
}

static void a_member_that_was_removed_is_neither_missed_nor_waited_for(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    machine_stop(c);
    assert_within(bed, 6 * T, a->status.self->alarms > 0);
    machine_set_members(a, 0x3);
    machine_set_members(b, 0x3);
    assert_within(bed, T, a->status.self->alarms == 0 && a->status.node_count == 2);
    assert_settles(bed);
    machine_kill(a);
    assert_within(bed, T, b->status.hosts_moved && machine_is_master(b));
    host_register(bed->hosts[0], 2);
    assert_within(bed, T / 10, bed->hosts[0]->services[2].registered);
    testbed_free(bed);
}

static void a_master_with_a_failed_disk_and_no_successor_serves_from_memory(void **state)
{
    struct testbed *bed = failover_cluster_running(1, *state);
    struct machine *a = bed->machines;
    struct host *host = bed->hosts[0];

    a->disk.fault = DISK_FULL;
    host_register(host, 2);
    assert_settles(bed);
    assert_holds(bed, testbed_logged(bed, "alarm store-failed") && a->status.self->alarms == 1);
    a->disk.fault = DISK_SOUND;
    assert_within(bed, 5 * SECOND + T, a->status.self->alarms == 0);
    machine_kill(a);
    machine_start(a);
    assert_holds(bed, fabric_has_service(machine_fabric(a), host, 2));
    testbed_free(bed);
}

static void a_node_that_lost_its_store_is_refilled_and_does_not_lead_empty(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(b);
    machine_lose_store(a);
    machine_start(a);
    assert_throughout(bed, 10 * T, !machine_is_master(a));
    machine_start(b);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(b) && a->status.self->alarms == 0);
    assert_holds(bed, fabric_has_service(machine_fabric(a), bed->hosts[0], 1));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_that_start_together_in_any_order_elect_the_highest_priority),
        cmocka_unit_test(a_node_that_starts_long_before_the_others_keeps_the_role),
        cmocka_unit_test(among_equal_priorities_the_lowest_guid_leads),
        IN_BOTH_MODES(at_a_cold_start_the_freshest_store_outranks_priority),
        IN_BOTH_MODES(five_nodes_succeed_each_other_by_priority),
        IN_BOTH_MODES(a_takeover_that_fails_passes_down_the_line),
        IN_BOTH_MODES(a_node_whose_port_is_down_does_not_stand),
        IN_BOTH_MODES(a_member_is_added_without_a_restart),
        IN_BOTH_MODES(a_member_that_was_removed_is_neither_missed_nor_waited_for),
        IN_BOTH_MODES(a_master_with_a_failed_disk_and_no_successor_serves_from_memory),
        IN_BOTH_MODES(a_node_that_lost_its_store_is_refilled_and_does_not_lead_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
