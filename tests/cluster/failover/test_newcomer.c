/* A cluster that has never led, on a fabric that another manager runs. */
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/support/policies.h"
#include "tests/support/stranger.h"

#define TENANTS "Default=0x7fff, ipoib: ALL=full; red=0x21: ALL_CAS=full;"
#define OTHER "Default=0x7fff, ipoib: ALL=full; green=0x22: ALL_CAS=full;"

static void give_partitions(struct machine *machine, const char *partitions)
{
    struct policy *former = machine->policy;

    machine->policy = policy_from_text(NULL, partitions, NULL);
    if (machine->manager)
        manager_set_own_policy(machine_enter(machine), machine->policy);
    policy_free(former);
}

/* Machine b brings the fabric up, and a stranger that programs nothing takes its place. */
static struct testbed *site(struct stranger *stranger, const char *partitions)
{
    struct testbed *bed = failover_cluster_new(2, "");
    struct machine *b = bed->machines + 1;

    give_partitions(b, partitions);
    machine_start(b);
    assert_settles(bed);
    machine_kill(b);
    *stranger = (struct stranger){.port = b->port, .key = 1, .state = SM_MASTER};
    stranger_start(stranger);
    bed->model->counters = (struct model_counters){0};
    return bed;
}

static bool has_alarm(const struct machine *machine, const char *text)
{
    const struct alarms *alarms = &machine_fabric(machine)->alarms;

    for (size_t i = 0; i < alarms->count; i++)
        if (strstr(alarms->list[i].text, text))
            return true;
    return false;
}

static enum sm_state state_shown(struct testbed *bed, struct stranger *stranger)
{
    stranger_ask(stranger, bed->machines[0].port);
    testbed_run(bed, MSEC);
    return stranger->state_heard;
}

static void it_shows_itself_only_once_it_has_found_no_hazard(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, TENANTS);
    struct machine *a = bed->machines;

    give_partitions(a, TENANTS);
    machine_start(a);
    while (state_shown(bed, &stranger) == SM_INACTIVE)
        assert_holds(bed, testbed_now(bed) < 60 * SECOND);
    assert_holds(bed, testbed_logged(bed, "has no hazard") && stranger.state_heard == SM_STANDBY);
    assert_within(bed, T, stranger.priority_traps == 1);
    assert_holds(bed, bed->model->counters.all_sets == 0 && !testbed_logged(bed, "a: SUBNET UP"));
    testbed_free(bed);
}

static void expect_blocked(struct testbed *bed, struct stranger *stranger, const char *hazard)
{
    struct machine *a = bed->machines;

    machine_start(a);
    assert_throughout(bed, 30 * SECOND, !machine_is_master(a) && !stranger->priority_traps);
    assert_holds(bed, has_alarm(a, hazard) && strstr(a->status.self->why, "hazards keep smd"));
    assert_holds(bed, state_shown(bed, stranger) == SM_INACTIVE);
    assert_holds(bed, bed->model->counters.all_sets == 0);
}

static void expect_cleared(struct testbed *bed, struct stranger *stranger, usec_t patience)
{
    assert_within(bed, patience, stranger->priority_traps > 0);
    assert_holds(bed, state_shown(bed, stranger) == SM_STANDBY);
    assert_holds(bed, !has_alarm(bed->machines, "keeps smd"));
    testbed_free(bed);
}

static void a_hazard_blocks_it_until_it_is_accepted(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, TENANTS);

    give_partitions(bed->machines, OTHER);
    expect_blocked(bed, &stranger, "pkey-loss");
    manager_accept_hazards(machine_enter(bed->machines), 1U << HAZARD_PKEY_LOSS);
    assert_throughout(bed, 4 * T, !stranger.priority_traps);
    manager_accept_hazards(machine_enter(bed->machines),
                           1U << HAZARD_PKEY_LOSS | 1U << HAZARD_PKEY_GAIN);
    expect_cleared(bed, &stranger, T);
}

static void a_hazard_blocks_it_until_its_files_are_mended(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, TENANTS);

    give_partitions(bed->machines, OTHER);
    expect_blocked(bed, &stranger, "pkey-gain");
    give_partitions(bed->machines, TENANTS);
    expect_cleared(bed, &stranger, T);
}

static void a_hazard_blocks_it_until_the_fabric_is_mended(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, NULL);

    model_switch(bed->model, 4)->adaptive_routing = true;
    expect_blocked(bed, &stranger, "adaptive-routing");
    model_switch(bed->model, 4)->adaptive_routing = false;
    expect_cleared(bed, &stranger, 11 * SECOND);
}

static void it_does_not_lead_beside_a_master_with_another_sm_key(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, NULL);

    stranger.key = 0x1234;
    expect_blocked(bed, &stranger, "two-masters");
    stranger.key = 1;
    expect_cleared(bed, &stranger, 11 * SECOND);
}

static void it_waits_for_a_manager_that_is_too_busy_to_answer(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, NULL);

    stranger.silent = true;
    machine_start(bed->machines);
    assert_throughout(bed, 35 * SECOND, !machine_is_master(bed->machines));
    assert_within(bed, 10 * SECOND, machine_is_master(bed->machines));
    testbed_free(bed);
}

static void with_no_master_it_leads_in_spite_of_hazards(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, TENANTS);

    give_partitions(bed->machines, OTHER);
    expect_blocked(bed, &stranger, "pkey-loss");
    stranger_stop(&stranger);
    assert_within(bed, 2 * T, machine_is_master(bed->machines));
    assert_settles(bed);
    assert_holds(bed, has_alarm(bed->machines, "is left as it was found"));
    assert_holds(bed, !has_alarm(bed->machines, "keeps smd"));
    assert_holds(bed, model_pkey(bed->hosts[0]->port, 1) == 0x8021);
    testbed_free(bed);
}

static void a_handover_that_comes_while_it_starts_is_taken(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, NULL);
    struct machine *a = bed->machines;

    a->port->peer->node->smp_time = 20 * MSEC;
    machine_start(a);
    stranger_command(&stranger, a->port, SM_COMMAND_HANDOVER);
    stranger.state = SM_STANDBY;
    assert_within(bed, T / 2, machine_is_master(a));
    testbed_free(bed);
}

static void an_inactive_node_leads_only_once_it_is_told_to_stand_by(void **state UNUSED)
{
    struct stranger stranger;
    struct testbed *bed = site(&stranger, NULL);
    struct machine *a = bed->machines;

    stranger_stop(&stranger);
    a->inactive = true;
    machine_start(a);
    assert_throughout(bed, 20 * T, !machine_is_master(a));
    stranger_start_as_tool(&stranger);
    stranger_command(&stranger, a->port, SM_COMMAND_STANDBY);
    assert_within(bed, 4 * T, machine_is_master(a));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_shows_itself_only_once_it_has_found_no_hazard),
        cmocka_unit_test(a_hazard_blocks_it_until_it_is_accepted),
        cmocka_unit_test(a_hazard_blocks_it_until_its_files_are_mended),
        cmocka_unit_test(a_hazard_blocks_it_until_the_fabric_is_mended),
        cmocka_unit_test(it_does_not_lead_beside_a_master_with_another_sm_key),
        cmocka_unit_test(it_waits_for_a_manager_that_is_too_busy_to_answer),
        cmocka_unit_test(with_no_master_it_leads_in_spite_of_hazards),
        cmocka_unit_test(a_handover_that_comes_while_it_starts_is_taken),
        cmocka_unit_test(an_inactive_node_leads_only_once_it_is_told_to_stand_by),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
