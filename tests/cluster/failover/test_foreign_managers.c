/* Subnet managers from outside the cluster. */
#include "smd/core/cluster.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/support/stranger.h"

static struct stranger stray(const struct testbed *bed, uint64_t key)
{
    return (struct stranger){
        .port = bed->hosts[1]->port, .key = key, .priority = 15, .state = SM_STANDBY};
}

static bool is_named(const struct machine *machine, const struct stranger *stranger, bool ignored)
{
    const struct manager_status *status = &machine->status;

    return status->foreign_count == 1 && status->foreign[0].port_guid == stranger->port->guid &&
           status->foreign[0].ignored == ignored && status->self->alarms > 0;
}

static void hand_out(struct testbed *bed, struct stranger *stranger)
{
    struct machine *master = testbed_master(bed);
    struct error error;

    assert_within(bed, 15 * SECOND, master->status.foreign_count == 1 && !master->status.busy);
    assert_true(manager_hand_out(machine_enter(master), machine_now(master), stranger->port->guid,
                                 false, &error));
    assert_within(bed, T, stranger->handovers > 0 && !testbed_master(bed));
}

static void a_higher_ranked_sm_gets_the_fabric_only_by_the_operators_word(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct stranger stranger = stray(bed, 1);

    stranger_start(&stranger);
    assert_throughout(bed, 30 * SECOND, machine_is_master(bed->machines) && !stranger.handovers);
    hand_out(bed, &stranger);
    assert_throughout(bed, 15 * SECOND, !testbed_master(bed));
    assert_holds(bed, is_named(bed->machines, &stranger, false));
    stranger_stop(&stranger);
    assert_within(bed, T, testbed_master(bed));
    assert_holds(bed, testbed_master(bed)->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void no_member_draws_back_a_fabric_that_was_given_away(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct stranger stranger = stray(bed, 1);

    stranger.priority = 0;
    stranger_start(&stranger);
    hand_out(bed, &stranger);
    machine_kill(bed->machines + 1);
    machine_start(bed->machines + 1);
    for (size_t i = 0; i < 2; i++) {
        ib_set(bed->machines[i].port->info, PI_SM_LID, model_lid(stranger.port));
        assert_throughout(bed, 15 * SECOND, !testbed_master(bed) && !stranger.priority_traps);
        stranger.state_heard = SM_STANDBY;
        stranger_ask(&stranger, bed->machines[i].port);
        assert_within(bed, MSEC, stranger.state_heard == SM_INACTIVE);
    }
    stranger_stop(&stranger);
    assert_settles(bed);
    assert_int_equal(cluster_handed_to(machine_fabric(bed->machines)), 0);
    testbed_free(bed);
}

static void smd_stands_by_under_a_master_and_asks_for_the_role_by_trap_144(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct stranger stranger = stray(bed, 1);
    struct machine *a = bed->machines;
    uint16_t lid = model_lid(bed->hosts[0]->port);

    machine_kill(a);
    machine_kill(a + 1);
    ib_set(a->port->info, PI_SM_LID, model_lid(stranger.port));
    stranger.state = SM_MASTER;
    stranger.priority = 1;
    stranger_start(&stranger);
    testbed_start_all(bed);
    assert_throughout(bed, 10 * T, !testbed_master(bed));
    assert_holds(bed, a->status.self->state == SM_STANDBY && stranger.priority_traps > 0);

    stranger_command(&stranger, a->port, SM_COMMAND_HANDOVER);
    stranger.state = SM_STANDBY;
    assert_within(bed, T, machine_is_master(a));
    assert_holds(bed, a->status.in_doubt);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(a) && model_lid(bed->hosts[0]->port) == lid);
    testbed_free(bed);
}

static void a_silent_sm_gets_the_time_that_it_would_give_another(void **state UNUSED)
{
    struct testbed *bed =
        failover_cluster_running(2, "sminfo_polling_timeout 2000\npolling_retry_number 3\n");
    struct stranger stranger = stray(bed, 1);

    stranger_start(&stranger);
    hand_out(bed, &stranger);
    testbed_run(bed, 4 * T);
    stranger.silent = true;
    assert_throughout(bed, 6 * SECOND - T, !testbed_master(bed));
    assert_within(bed, 4 * T, testbed_master(bed));
    assert_settles(bed);
    testbed_free(bed);
}

static void the_role_does_not_bounce_by_way_of_an_sm_between_two_members(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(3, "");
    struct stranger stranger = stray(bed, 1);
    struct machine *a = bed->machines, *c = a + 2;

    assert_true(machine_hand_over(a, c));
    assert_settles(bed);
    stranger.priority = a->priority - 1;
    stranger_start(&stranger);
    assert_throughout(bed, 15 * SECOND, machine_is_master(c) && !stranger.handovers);
    assert_holds(bed, is_named(c, &stranger, false));
    testbed_free(bed);
}

static void command(struct testbed *bed, const struct machine *to, enum sm_command command)
{
    struct stranger tool = stray(bed, 1);

    tool.state = SM_MASTER;
    stranger_start_as_tool(&tool);
    stranger_command(&tool, to->port, command);
    testbed_run(bed, MSEC);
    stranger_stop(&tool);
}

static void sminfo_disables_enables_and_promotes_a_standby(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;

    command(bed, a, SM_COMMAND_DISABLE);
    command(bed, b, SM_COMMAND_DISABLE);
    assert_holds(bed, machine_is_master(a) && b->status.self->state == SM_INACTIVE);
    assert_false(machine_hand_over(a, b));
    command(bed, b, SM_COMMAND_STANDBY);
    assert_holds(bed, b->status.self->state == SM_STANDBY);
    command(bed, b, SM_COMMAND_DISCOVER);
    assert_holds(bed, testbed_logged(bed, "b is now discovering: SMInfo"));
    assert_settles(bed);
    command(bed, b, SM_COMMAND_HANDOVER);
    assert_within(bed, T, machine_is_master(b));
    assert_holds(bed, !b->status.in_doubt && !machine_is_master(a));
    assert_settles(bed);
    testbed_free(bed);
}

static void a_command_with_another_key_is_refused_and_one_with_none_is_obeyed(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;
    struct stranger tool = stray(bed, 2);

    tool.state = SM_MASTER;
    stranger_start_as_tool(&tool);
    stranger_command(&tool, a->port, SM_COMMAND_HANDOVER);
    stranger_command(&tool, b->port, SM_COMMAND_HANDOVER);
    stranger_command(&tool, b->port, SM_COMMAND_DISABLE);
    assert_throughout(bed, T, !a->status.in_doubt && b->status.self->state == SM_STANDBY);

    tool.key = 0;
    stranger_command(&tool, b->port, SM_COMMAND_DISABLE);
    assert_within(bed, T, b->status.self->state == SM_INACTIVE);
    stranger_stop(&tool);
    testbed_free(bed);
}

static void a_sites_own_sm_key_is_required_on_commands(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "sm_key 0x77");
    struct machine *a = bed->machines, *b = a + 1;
    struct stranger tool = stray(bed, 0);

    tool.state = SM_MASTER;
    stranger_start_as_tool(&tool);
    for (tool.key = 0; tool.key <= 1; tool.key++) {
        stranger_command(&tool, b->port, SM_COMMAND_DISABLE);
        stranger_command(&tool, b->port, SM_COMMAND_HANDOVER);
        assert_throughout(bed, T, machine_is_master(a) && b->status.self->state == SM_STANDBY);
    }
    tool.key = 0x77;
    stranger_command(&tool, b->port, SM_COMMAND_DISABLE);
    assert_within(bed, T, b->status.self->state == SM_INACTIVE);
    stranger_stop(&tool);
    testbed_free(bed);
}

static void expect_ignored(const char *settings, uint64_t key)
{
    struct testbed *bed = failover_cluster_running(2, settings);
    struct stranger stranger = stray(bed, key);

    stranger_start(&stranger);
    assert_throughout(bed, 30 * SECOND, machine_is_master(bed->machines) && !stranger.handovers);
    assert_holds(bed, is_named(bed->machines, &stranger, true));
    machine_kill(bed->machines);
    assert_throughout(bed, 30 * SECOND, !stranger.handovers);
    assert_settles(bed);
    testbed_free(bed);
}

static void an_sm_that_is_not_allowed_is_named_and_never_handed_the_fabric(void **state UNUSED)
{
    expect_ignored("allowed_sm_guids 0x1234\n", 1);
}

static void an_sm_with_another_key_is_named_and_never_handed_the_fabric(void **state UNUSED)
{
    expect_ignored("", 2);
}

static void sminfo_sets_may_come_in_any_order_and_any_state(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct stranger stranger = stray(bed, 1);

    stranger_start(&stranger);
    for (unsigned i = 0; i < 600; i++) {
        struct machine *machine = &bed->machines[testbed_random(bed, 3)];

        stranger.state = testbed_random(bed, 5);
        stranger.priority = testbed_random(bed, 16);
        stranger_command(&stranger, machine->port, testbed_random(bed, 7));
        if (testbed_random(bed, 50) == 0) {
            machine_kill(machine);
            machine_start(machine);
        }
        testbed_run(bed, (usec_t)testbed_random(bed, 400 * MSEC) >> testbed_random(bed, 12));
    }

    /* A node that was disabled waits to be told otherwise. */
    stranger.state = SM_MASTER;
    for (size_t i = 0; i < bed->machine_count; i++)
        stranger_command(&stranger, bed->machines[i].port, SM_COMMAND_STANDBY);
    testbed_run(bed, MSEC);
    stranger_stop(&stranger);
    assert_settles(bed);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_higher_ranked_sm_gets_the_fabric_only_by_the_operators_word),
        cmocka_unit_test(no_member_draws_back_a_fabric_that_was_given_away),
        cmocka_unit_test(a_sites_own_sm_key_is_required_on_commands),
        cmocka_unit_test(smd_stands_by_under_a_master_and_asks_for_the_role_by_trap_144),
        cmocka_unit_test(a_silent_sm_gets_the_time_that_it_would_give_another),
        cmocka_unit_test(the_role_does_not_bounce_by_way_of_an_sm_between_two_members),
        IN_BOTH_MODES(sminfo_disables_enables_and_promotes_a_standby),
        cmocka_unit_test(an_sm_that_is_not_allowed_is_named_and_never_handed_the_fabric),
        cmocka_unit_test(an_sm_with_another_key_is_named_and_never_handed_the_fabric),
        cmocka_unit_test(a_command_with_another_key_is_refused_and_one_with_none_is_obeyed),
        IN_BOTH_MODES(sminfo_sets_may_come_in_any_order_and_any_state),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
