/* failover_signal pkey: hosts move to a new master, and keep what they hold. */
#include "smd/features/pkey_signal/pkey_signal.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/model/vports.h"

#define PKEY "failover_signal pkey\n"

static bool holds_only_the_default_pkey(const struct model_port *port)
{
    for (unsigned i = 1; i < port->node->partition_cap; i++)
        if (model_pkey(port, i))
            return false;
    return model_pkey(port, 0) == (PKEY_FULL | PKEY_DEFAULT);
}

static bool all_are_joined(const struct testbed *bed)
{
    for (size_t i = 0; i < bed->host_count; i++)
        if (!bed->hosts[i]->groups[1].joined)
            return false;
    return true;
}

static void hand_over(struct machine *master)
{
    assert_true(machine_hand_over(master, NULL));
}

static void no_host_rejoins_however_the_master_goes(void **state UNUSED)
{
    void (*const moves[])(struct machine *) = {hand_over, machine_stop, machine_kill,
                                               machine_freeze, machine_power_off};

    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        struct testbed *bed = failover_cluster_running(3, PKEY);
        uint64_t reregistrations = bed->model->counters.reregistrations;

        for (struct machine *master = bed->machines; master < bed->machines + 2; master++) {
            moves[master == bed->machines ? i : 2](master);
            assert_throughout(bed, 4 * T, all_are_joined(bed));
            assert_settles(bed);
        }
        assert_int_equal(bed->model->counters.reregistrations, reregistrations);
        for (size_t host = 0; host < bed->host_count; host++)
            assert_true(holds_only_the_default_pkey(bed->hosts[host]->port));
        testbed_free(bed);
    }
}

/* Host 0 is told to reregister once, and host 2 is not. */
static void assert_only_the_first_reregisters(struct testbed *bed)
{
    struct model_port *first = bed->hosts[0]->port, *other = bed->hosts[2]->port;
    unsigned of_first = first->reregistrations, of_other = other->reregistrations;

    machine_kill(bed->machines);
    assert_settles(bed);
    assert_int_equal(first->reregistrations, of_first + 1);
    assert_int_equal(other->reregistrations, of_other);

    struct signal_counts counts = pkey_signal_counts(manager_sm(bed->machines[1].manager));
    assert_int_equal(counts.by_reregistration, 1);
    assert_int_equal(counts.by_pkey, 8);
    assert_true(holds_only_the_default_pkey(first));
    testbed_free(bed);
}

static void a_port_with_no_free_entry_reregisters(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(2, PKEY);

    bed->hosts[0]->port->node->partition_cap = 1;
    testbed_start_all(bed);
    assert_settles(bed);
    assert_only_the_first_reregisters(bed);
}

static void a_port_that_does_not_show_the_change_reregisters(void **state UNUSED)
{
    for (enum model_sets how = MODEL_DROPS_SETS; how <= MODEL_IGNORES_SETS; how++) {
        struct testbed *bed = failover_cluster_running(2, PKEY);

        model_fail_sets(bed->hosts[0]->port->node, ATTR_PKEY_TABLE, how);
        assert_only_the_first_reregisters(bed);
    }
}

static void a_port_with_guests_reregisters(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(2, PKEY "virt_enabled 2\n");

    testbed_add_host(bed, &model_add_vport(bed->hosts[0]->port, 1, 0x5000)->port);
    testbed_start_all(bed);
    testbed_run(bed, 2 * SECOND); /* a successor repeats the reregistrations of the last second */
    assert_settles(bed);
    assert_only_the_first_reregisters(bed);
}

static void a_master_in_doubt_has_all_reregister(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);
    unsigned before = bed->hosts[0]->port->reregistrations;

    network_isolate(bed->machines, NETWORK_DROP);
    testbed_run(bed, 4 * T);
    machine_kill(bed->machines);
    assert_settles(bed);
    assert_holds(bed, bed->hosts[0]->port->reregistrations == before + 1);
    testbed_free(bed);
}

static enum model_fate shield_host(void *context, const struct model_smp *smp)
{
    const struct testbed *bed = context;

    return smp->node == bed->hosts[0]->port->node && smp->method == METHOD_SET ? MODEL_LOSE_REQUEST
                                                                               : MODEL_DELIVER;
}

static void a_successor_finishes_a_signal_that_was_cut_short(void **state UNUSED)
{
    for (unsigned sets = 1; sets <= 2; sets++) {
        struct testbed *bed = failover_cluster_running(3, PKEY);
        struct model_port *port = bed->hosts[0]->port;
        unsigned before = port->sets, reregistrations = port->reregistrations;

        /* With slow devices, c is in sync with b before b has come to the host. */
        port->node->smp_time = 50 * MSEC;
        machine_kill(bed->machines);
        assert_within(bed, 2 * T, port->sets == before + sets);
        assert_holds(bed, holds_only_the_default_pkey(port) == (sets == 1));
        machine_kill(bed->machines + 1);
        assert_settles(bed);
        assert_holds(bed, port->reregistrations == reregistrations);
        assert_holds(bed, holds_only_the_default_pkey(port));
        testbed_free(bed);
    }
}

static void a_master_in_doubt_puts_back_an_entry_that_was_left_altered(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);
    struct model_port *port = bed->hosts[0]->port;

    port->node->smp_time = 50 * MSEC;
    machine_kill(bed->machines);
    assert_within(bed, 2 * T, !holds_only_the_default_pkey(port));
    machine_kill(bed->machines + 1);
    machine_start(bed->machines);
    assert_settles(bed);
    assert_holds(bed, holds_only_the_default_pkey(port));
    testbed_free(bed);
}

static void a_port_that_shows_the_new_masters_lid_is_still_signalled(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);
    struct host *host = bed->hosts[0];

    ib_set(host->port->info, PI_SM_LID, model_lid(bed->machines[1].port));
    machine_kill(bed->machines);
    assert_settles(bed);
    assert_holds(bed, host->sm_lid == model_lid(bed->machines[1].port));
    testbed_free(bed);
}

static void a_move_that_was_never_published_is_undone_in_one_set(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);
    struct model_port *port = bed->hosts[0]->port;
    unsigned before = port->reregistrations;

    bed->hosts[3]->port->node->smp_time = 50 * MSEC;
    hand_over(bed->machines);
    assert_within(bed, T, bed->hosts[0]->sm_lid == model_lid(bed->machines[1].port));
    testbed_run(bed, 20 * MSEC);
    machine_kill(bed->machines + 1);
    assert_settles(bed);
    assert_holds(bed, !testbed_logged(bed, "every host points at b"));
    assert_holds(bed, port->reregistrations == before + 1);
    testbed_free(bed);
}

static void a_host_that_was_out_of_reach_is_signalled_later(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);

    bed->model->before_smp = shield_host;
    machine_kill(bed->machines);
    assert_throughout(bed, 4 * T, all_are_joined(bed));
    bed->model->before_smp = NULL;
    assert_throughout(bed, 20 * T, all_are_joined(bed));
    assert_settles(bed);
    testbed_free(bed);
}

static void the_moving_lid_is_turned_on_and_off_without_a_rejoin(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, PKEY);

    for (int on = 1; on >= 0; on--) {
        apply_policy(bed->machines, on ? PKEY MOVING_LID : PKEY);
        assert_throughout(bed, 2 * T, all_are_joined(bed));
        assert_settles(bed);
    }
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_host_rejoins_however_the_master_goes),
        cmocka_unit_test(a_port_with_no_free_entry_reregisters),
        cmocka_unit_test(a_port_that_does_not_show_the_change_reregisters),
        cmocka_unit_test(a_port_with_guests_reregisters),
        cmocka_unit_test(a_master_in_doubt_has_all_reregister),
        cmocka_unit_test(a_successor_finishes_a_signal_that_was_cut_short),
        cmocka_unit_test(a_master_in_doubt_puts_back_an_entry_that_was_left_altered),
        cmocka_unit_test(a_port_that_shows_the_new_masters_lid_is_still_signalled),
        cmocka_unit_test(a_move_that_was_never_published_is_undone_in_one_set),
        cmocka_unit_test(a_host_that_was_out_of_reach_is_signalled_later),
        cmocka_unit_test(the_moving_lid_is_turned_on_and_off_without_a_rejoin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
