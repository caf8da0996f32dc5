/* The protocol's rules, each against the counterexample that it closes. */
#include "replica/history.h"
#include "smd/core/policy.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/model/judge.h"

static bool is_in_sync(const struct machine *machine)
{
    return machine->status.self->in_sync;
}

static void epochs_rise_across_restarts_and_are_stored_before_any_promise(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(1, "");
    struct machine *a = bed->machines;
    uint64_t first = a->status.epoch;

    machine_kill(a);
    a->disk.latency = SECOND;
    machine_start(a);
    assert_within(bed, SECOND, machine_is_master(a));
    assert_holds(bed, epoch_number(a->status.epoch) == epoch_number(first) + 1);
    host_register(bed->hosts[0], 2);
    assert_throughout(bed, SECOND - MSEC, !bed->hosts[0]->services[2].registered);
    assert_settles(bed);
    testbed_free(bed);
}

static void two_tenures_with_one_number_are_told_apart(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    network_isolate(b, NETWORK_DROP);
    detach_leaf(bed, 1);
    machine_kill(a);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(b) && machine_is_master(c));
    assert_holds(bed, epoch_number(b->status.epoch) == epoch_number(c->status.epoch));
    assert_holds(bed, b->status.epoch != c->status.epoch);
    network_isolate(b, NETWORK_SOUND);
    attach_leaf(bed, 1);
    assert_settles(bed);
    assert_holds(bed, b->status.self->digest == c->status.self->digest);
    assert_holds(bed, testbed_logged(bed, "c: installed a snapshot"));
    testbed_free(bed);
}

static void a_lease_on_a_slow_clock_ends_before_the_master_stops_waiting(void **state UNUSED)
{
    for (enum network_fault fault = NETWORK_DROP; fault <= NETWORK_REJECT; fault++) {
        struct testbed *bed = failover_cluster_new(2, "");
        struct machine *b = &bed->machines[1];
        struct host *host = bed->hosts[0];

        b->clock_drift_ppm = -90000;
        testbed_start_all(bed);
        assert_settles(bed);
        network_isolate(b, fault);
        host_join(host, 2);
        assert_within(bed, 3 * T, host->groups[2].joined);
        assert_holds(bed, !is_in_sync(b));
        testbed_free(bed);
    }
}

static void a_grant_that_arrives_late_is_worth_nothing(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    network_set(a, b, NETWORK_HOLD);
    testbed_run(bed, T / 2);
    network_set(b, a, NETWORK_DROP);
    host_join(bed->hosts[0], 2);
    assert_within(bed, 3 * T, bed->hosts[0]->groups[2].joined);
    network_set(a, b, NETWORK_SOUND);
    assert_throughout(bed, T, !is_in_sync(b));
    testbed_free(bed);
}

static void a_lease_does_not_survive_a_restart(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(a);
    machine_kill(b);
    machine_start(b);
    assert_within(bed, 4 * T, machine_is_master(b));
    assert_holds(bed, b->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_successor_promises_nothing_while_an_unheard_member_has_a_lease(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;
    struct host *host = bed->hosts[0];

    network_set(b, c, NETWORK_DROP);
    network_set(c, b, NETWORK_DROP);
    machine_kill(a);
    assert_within(bed, T, machine_is_master(b) && host->sm_lid == model_lid(b->port));
    assert_holds(bed, is_in_sync(c));
    host_register(host, 2);
    assert_within(bed, 3 * T, host->services[2].registered);
    assert_holds(bed, !is_in_sync(c));
    testbed_free(bed);
}

static void a_successor_waits_out_the_lease_of_a_member_that_was_removed(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;
    struct host *host = bed->hosts[0];

    machine_set_members(a, 0x3);
    machine_set_members(b, 0x3);
    testbed_run(bed, T / 2);
    machine_kill(a);
    assert_within(bed, T, machine_is_master(b) && host->sm_lid == model_lid(b->port));
    assert_holds(bed, is_in_sync(c));
    host_register(host, 2);
    assert_within(bed, 3 * T, host->services[2].registered);
    assert_holds(bed, !is_in_sync(c));
    testbed_free(bed);
}

static void so_does_a_master_that_restarts_without_that_member(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;
    struct host *host = bed->hosts[0];
    usec_t killed_at = testbed_now(bed);

    machine_freeze(b);
    machine_kill(a);
    machine_set_members(a, 0x1);
    machine_start(a);
    host_register(host, 2);
    assert_within(bed, 20 * T, host->services[2].registered);
    assert_holds(bed, testbed_now(bed) > killed_at + 2 * T);
    testbed_free(bed);
}

static void a_brief_stall_changes_nothing(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines;
    uint64_t told = bed->model->counters.reregistrations;

    machine_freeze(a);
    host_join(bed->hosts[0], 2);
    testbed_run(bed, 6 * T / 10);
    machine_thaw(a);
    assert_settles(bed);
    assert_holds(bed, testbed_logged(bed, "a: this node stalled"));
    assert_holds(bed, ledger_totals(bed).takeovers == 0);
    assert_holds(bed, bed->model->counters.reregistrations == told);
    testbed_free(bed);
}

static void forbid_sets_from_a(struct testbed *bed, const struct model_smp *smp)
{
    if (smp->origin == bed->machines[0].port && smp->attribute != ATTR_SM_INFO)
        testbed_break(bed, "the former master set attribute 0x%x", smp->attribute);
}

static void forbid_answers_from_a(struct testbed *bed, const struct host_event *event)
{
    if (event->operation != HOST_PATH && event->answered_by == bed->machines[0].port)
        testbed_break(bed, "the former master acknowledged a write");
}

static void a_thawed_master_writes_nothing_and_its_successor_verifies(void **state)
{
    for (enum network_fault fault = NETWORK_SOUND; fault <= NETWORK_REJECT; fault++) {
        struct testbed *bed = failover_cluster_running(2, *state);
        struct machine *a = bed->machines, *b = a + 1;

        machine_freeze(a);
        host_join(bed->hosts[0], 2);
        model_cut(&model_switch(bed->model, 2)->ports[4]);
        assert_within(bed, 2 * T, machine_is_master(b));
        assert_settles(bed);
        network_isolate(a, fault);
        bed->after_set = forbid_sets_from_a;
        bed->after_host_event = forbid_answers_from_a;
        unsigned told = bed->hosts[0]->port->reregistrations;
        machine_thaw(a);
        assert_within(bed, 2 * T, !machine_is_master(a));
        assert_within(bed, 2 * T, b->status.in_doubt);
        assert_settles(bed);
        assert_throughout(bed, 6 * T, machine_is_master(b));
        assert_holds(bed, bed->hosts[0]->port->reregistrations == told + 1);
        testbed_free(bed);
    }
}

static void slow_down_devices(struct testbed *bed)
{
    for (size_t i = 0; i < bed->model->node_count; i++)
        bed->model->nodes[i]->smp_time = 5 * MSEC;
}

static void doubt_is_inherited_until_every_host_has_reregistered(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;
    const struct model_port *port = bed->hosts[0]->port;

    for (size_t i = 0; i < bed->machine_count; i++)
        machine_kill(&bed->machines[i]);
    slow_down_devices(bed);
    testbed_start_all(bed);
    assert_within(bed, 5 * SECOND, machine_is_master(a) && is_in_sync(b) && is_in_sync(c));
    assert_holds(bed, a->status.in_doubt);

    unsigned told = port->reregistrations;
    machine_kill(a);
    assert_within(bed, T, machine_is_master(b));
    assert_holds(bed, testbed_logged(bed, "b: still in doubt"));
    assert_within(bed, 10 * SECOND, !b->status.in_doubt);
    assert_holds(bed, port->reregistrations > told);
    assert_settles(bed);
    testbed_free(bed);
}

static void after_edits_on_both_sides_of_a_split_the_masters_policy_stays(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    detach_leaf(bed, 1);
    assert_settles(bed);
    apply_policy(a, "subnet_timeout 16\n");
    apply_policy(b, "subnet_timeout 17\n");
    assert_settles(bed);
    attach_leaf(bed, 1);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(a) &&
                          alarm_is_raised(&machine_fabric(a)->alarms, "policy-conflict"));
    assert_holds(bed, machine_fabric(b)->policy->subnet_timeout == 16);
    testbed_free(bed);
}

static void files_at_start_up_do_not_override_the_stored_policy(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(1, "");
    struct machine *a = bed->machines;

    apply_policy(a, "subnet_timeout 16\n");
    assert_settles(bed);
    machine_kill(a);
    machine_start(a);
    assert_settles(bed);
    assert_holds(bed, machine_fabric(a)->policy->subnet_timeout == 16);
    assert_holds(bed, fabric_policy_drift(machine_fabric(a)) != 0);
    testbed_free(bed);
}

static void a_diverged_node_keeps_its_state_until_the_union_is_committed(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;
    struct host *far = bed->hosts[2];

    detach_leaf(bed, 1);
    assert_settles(bed);
    assert_holds(bed, model_same_subnet(far->port, b->port));
    host_register(far, 2);
    assert_settles(bed);
    a->disk.latency = 2 * SECOND;
    attach_leaf(bed, 1);
    assert_within(bed, 10 * SECOND, fabric_has_service(machine_fabric(a), far, 2));
    uint64_t own_epoch = b->status.self->epoch;
    assert_throughout(bed, SECOND, b->status.self->epoch == own_epoch);
    assert_holds(bed, own_epoch != a->status.epoch);

    a->disk.latency = MSEC;
    machine_power_off(a);
    assert_settles(bed);
    assert_holds(bed, fabric_has_service(machine_fabric(b), far, 2));
    testbed_free(bed);
}

static void a_handover_waits_for_commits_and_goes_to_the_node_named(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *c = a + 2;
    struct host *host = bed->hosts[0];

    c->disk.latency = T / 5;
    host_register(host, 2);
    testbed_run(bed, MSEC);
    assert_true(machine_hand_over(a, c));
    assert_throughout(bed, T / 6, machine_is_master(a));
    assert_within(bed, T, testbed_master(bed) == c);
    assert_holds(bed, !c->status.in_doubt && fabric_has_service(machine_fabric(c), host, 2));
    assert_settles(bed);
    testbed_free(bed);
}

static void expect_handover_to_c(struct testbed *bed)
{
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    assert_true(machine_hand_over(a, c));
    assert_throughout(bed, 6 * T, !machine_is_master(b) && !c->status.in_doubt);
    assert_holds(bed, machine_is_master(c));
    testbed_free(bed);
}

static void
a_better_ranked_standby_defers_whichever_news_of_a_handover_comes_first(void **state UNUSED)
{
    for (unsigned slow = 0; slow < 1 << 6; slow++) {
        struct testbed *bed = failover_cluster_running(3, "");

        for (unsigned i = 0; i < 6; i++)
            if (slow >> i & 1)
                bed->machines[i / 2].connections[(i / 2 + 1 + i % 2) % 3].delay = T / 4;
        testbed_run(bed, T + slow * MSEC);
        expect_handover_to_c(bed);
    }
}

static void a_standby_that_hears_of_a_handover_only_on_the_fabric_defers(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    testbed_run(bed, T);
    network_set(a, b, NETWORK_DROP);
    a->connections[c->index].delay = T / 3;
    testbed_run(bed, T);
    expect_handover_to_c(bed);
}

static void an_offer_that_is_not_taken_leads_to_an_ordinary_election(void **state)
{
    for (size_t size = 2; size <= 3; size++) {
        struct testbed *bed = failover_cluster_running(size, *state);
        struct machine *a = bed->machines, *b = a + 1;

        assert_true(machine_hand_over(a, b));
        machine_freeze(b);
        assert_within(bed, T, !machine_is_master(a));
        assert_within(bed, 4 * T, testbed_master(bed));
        assert_settles(bed);

        const struct machine *elected = testbed_master(bed);
        machine_thaw(b);
        assert_throughout(bed, 6 * T, machine_is_master(elected) && !machine_is_master(b));
        assert_settles(bed);
        testbed_free(bed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epochs_rise_across_restarts_and_are_stored_before_any_promise),
        cmocka_unit_test(two_tenures_with_one_number_are_told_apart),
        cmocka_unit_test(a_lease_on_a_slow_clock_ends_before_the_master_stops_waiting),
        cmocka_unit_test(a_grant_that_arrives_late_is_worth_nothing),
        cmocka_unit_test(a_lease_does_not_survive_a_restart),
        cmocka_unit_test(a_successor_promises_nothing_while_an_unheard_member_has_a_lease),
        cmocka_unit_test(a_successor_waits_out_the_lease_of_a_member_that_was_removed),
        cmocka_unit_test(so_does_a_master_that_restarts_without_that_member),
        IN_BOTH_MODES(a_brief_stall_changes_nothing),
        IN_BOTH_MODES(a_thawed_master_writes_nothing_and_its_successor_verifies),
        IN_BOTH_MODES(doubt_is_inherited_until_every_host_has_reregistered),
        cmocka_unit_test(after_edits_on_both_sides_of_a_split_the_masters_policy_stays),
        cmocka_unit_test(files_at_start_up_do_not_override_the_stored_policy),
        cmocka_unit_test(a_diverged_node_keeps_its_state_until_the_union_is_committed),
        IN_BOTH_MODES(a_handover_waits_for_commits_and_goes_to_the_node_named),
        cmocka_unit_test(a_better_ranked_standby_defers_whichever_news_of_a_handover_comes_first),
        cmocka_unit_test(a_standby_that_hears_of_a_handover_only_on_the_fabric_defers),
        IN_BOTH_MODES(an_offer_that_is_not_taken_leads_to_an_ordinary_election),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
