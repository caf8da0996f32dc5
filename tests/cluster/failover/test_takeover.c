/* One master ends, and another begins. */
#include "smd/features/multicast/groups.h"
#include "smd/features/services/services.h"
#include "tests/cluster/failover/failover_cluster.h"

static bool is_moving(void **state)
{
    return strcmp(*state, MOVING_LID) == 0;
}

static void a_stopped_master_hands_over_and_returns_as_a_standby(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1;
    unsigned failed = failed_requests(bed);

    machine_stop(a);
    for (unsigned i = 0; a->manager && i < 20000; i++) {
        host_query_path(bed->hosts[i % bed->host_count], a->port);
        testbed_run(bed, MSEC);
    }
    assert_holds(bed, !a->manager && machine_is_master(b) && !b->status.in_doubt);
    assert_settles(bed);
    assert_holds(bed, failed_requests(bed) == failed);

    a->priority = 15;
    machine_start(a);
    assert_throughout(bed, 15 * SECOND, machine_is_master(b) && !machine_is_master(a));
    assert_settles(bed);
    testbed_free(bed);
}

static void a_sure_takeover_rewrites_no_route_and_fails_no_rejoin(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct model_counters *counters = &bed->model->counters;
    unsigned failed = failed_requests(bed);

    for (size_t i = 0; i < 2; i++) {
        struct machine *next = &bed->machines[i + 1];
        unsigned answered = bed->hosts[0]->successes, told = bed->hosts[0]->port->reregistrations;

        *counters = (struct model_counters){0};
        machine_kill(&bed->machines[i]);
        assert_within(bed, 100 * MSEC, machine_is_master(next));
        assert_holds(bed, !next->status.in_doubt);
        assert_settles(bed);
        assert_holds(bed, failed_requests(bed) == failed);
        assert_holds(bed, bed->hosts[0]->port->reregistrations == told + !is_moving(state));
        assert_holds(bed, is_moving(state) || bed->hosts[0]->successes >= answered + 2);
        assert_holds(bed, is_moving(state) || counters->sets[MODEL_SLOT(ATTR_LFT)] == 0);
    }
    testbed_free(bed);
}

static void hosts_that_cache_the_sm_lid_find_each_new_master(void **state)
{
    void (*const faults[])(struct machine *) = {machine_kill, machine_freeze, machine_power_off};

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct testbed *bed = failover_cluster_running(2, *state);
        struct machine *a = bed->machines, *b = a + 1;

        faults[i](a);
        assert_within(bed, SECOND, machine_is_master(b));
        assert_settles(bed);
        assert_holds(bed, bed->hosts[0]->sm_lid == model_lid(b->port));
        machine_thaw(a);
        machine_start(a);
        assert_settles(bed);
        testbed_free(bed);
    }
}

static void an_absent_host_keeps_its_lid_across_a_failover(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct model_port *absent = bed->hosts[0]->port;
    uint16_t lid = model_lid(absent);

    model_power(absent->node, false);
    assert_settles(bed);
    machine_kill(bed->machines);
    assert_settles(bed);
    struct host *newcomer = testbed_add_host(bed, model_add_host(absent->peer->node));
    assert_settles(bed);
    model_power(absent->node, true);
    assert_settles(bed);
    assert_holds(bed, model_lid(absent) == lid && model_lid(newcomer->port) != lid);
    testbed_free(bed);
}

static void a_standby_with_a_broken_store_is_reported_and_passed_over(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    b->disk.fault = DISK_FULL;
    host_join(bed->hosts[0], 2);
    assert_settles(bed);
    assert_within(bed, SECOND, !a->status.nodes[1].eligible && a->status.nodes[1].alarms > 0);
    machine_kill(a);
    assert_within(bed, SECOND, testbed_master(bed));
    assert_holds(bed, testbed_master(bed) == c && !c->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_standby_with_the_wrong_key_is_reported_and_passed_over(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

    machine_kill(b);
    b->keys = 2;
    machine_start(b);
    assert_throughout(bed, 5 * SECOND, !machine_is_master(b));
    assert_holds(bed, a->status.nodes[1].key_denied && !a->status.nodes[1].in_sync);
    machine_kill(a);
    assert_throughout(bed, 5 * SECOND, !machine_is_master(b));
    assert_settles(bed);
    assert_holds(bed, machine_is_master(c));
    testbed_free(bed);
}

static void nodes_restart_in_turn_with_clocks_hours_apart(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);

    for (unsigned round = 0; round < 6; round++) {
        struct machine *master = testbed_master(bed);

        machine_kill(master);
        assert_settles(bed);
        master->clock_offset = round % 2 ? 0 : 3600 * SECOND * (round + 5);
        machine_start(master);
        host_register(bed->hosts[0], round + 2);
        assert_settles(bed);
    }
    assert_holds(bed, ledger_totals(bed).sure_takeovers == 6);
    testbed_free(bed);
}

static void nothing_of_a_first_tenure_returns_in_a_second(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = bed->machines, *b = a + 1;
    struct host *host = bed->hosts[0];

    machine_kill(a);
    assert_settles(bed);
    host_unregister(host, 1);
    host_leave(host, 1);
    model_cut(&model_switch(bed->model, 2)->ports[4]);
    assert_settles(bed);
    machine_start(a);
    assert_settles(bed);
    machine_kill(b);
    assert_settles(bed);
    assert_holds(bed, !fabric_has_service(machine_fabric(a), host, 1));
    assert_holds(bed, !fabric_mlid_of(machine_fabric(a), host, 1));
    testbed_free(bed);
}

/* Loses the first of every three Sets before it acts, and the second after. */
static enum model_fate lose_sets(void *context, const struct model_smp *smp)
{
    static const enum model_fate fates[] = {MODEL_LOSE_REQUEST, MODEL_LOSE_ANSWER, MODEL_DELIVER};
    unsigned *sets = ((struct testbed *)context)->context;

    return smp->method == METHOD_SET ? fates[sets[smp->node->index]++ % 3] : MODEL_DELIVER;
}

static void a_set_that_times_out_is_settled_either_way(void **state)
{
    struct testbed *bed = failover_cluster_new(2, *state);

    bed->context = xcalloc(bed->model->node_count, sizeof(unsigned));
    bed->model->before_smp = lose_sets;
    testbed_start_all(bed);
    assert_settles(bed);
    machine_kill(testbed_master(bed));
    assert_settles(bed);
    assert_holds(bed, bed->model->counters.timeouts > 50);
    free(bed->context);
    testbed_free(bed);
}

static void subscribers_hear_of_a_host_that_came_as_the_master_died(void **state)
{
    for (usec_t delay = 100; delay < SECOND; delay += delay / 2) {
        struct testbed *bed = failover_cluster_running(2, *state);
        struct host *subscriber = bed->hosts[0];

        host_subscribe(subscriber);
        assert_settles(bed);
        testbed_add_host(bed, model_add_host(model_switch(bed->model, 2)));
        testbed_run(bed, delay);
        machine_kill(bed->machines);
        assert_within(bed, 5 * SECOND, subscriber->reports[0] > 0);
        testbed_free(bed);
    }
}

static void a_write_repeated_to_the_new_master_changes_nothing(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct fabric *fabric = machine_fabric(&bed->machines[1]);
    struct host *host = bed->hosts[0];
    size_t groups = groups_all(fabric)->count, services = services_all(fabric)->count;
    unsigned failed = failed_requests(bed);
    uint16_t mlid = host->groups[1].mlid;

    machine_kill(bed->machines);
    assert_settles(bed);
    host->groups[1].joined = host->services[1].registered = false;
    host_join(host, 1);
    assert_settles(bed);
    assert_holds(bed, host->groups[1].mlid == mlid && failed_requests(bed) == failed);
    assert_holds(bed, groups_all(fabric)->count == groups);
    assert_holds(bed, services_all(fabric)->count == services);
    testbed_free(bed);
}

static void a_fresher_store_that_boots_late_loses_nothing(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *fresh = bed->machines, *stale = fresh + 1;
    char *settings = xasprintf("%sm_key 0x77\nsubnet_timeout 17\n", (char *)*state);

    machine_power_off(stale);
    struct host *late = testbed_add_host(bed, model_add_host(model_switch(bed->model, 0)));
    host_register(bed->hosts[0], 2);
    apply_policy(fresh, settings);
    assert_settles(bed);
    uint16_t lid = model_lid(late->port);

    machine_power_off(fresh);
    for (size_t i = 0; i < bed->model->node_count; i++)
        if (!bed->model->nodes[i]->off)
            model_reboot(bed->model->nodes[i]);
    model_power(late->port->node, false);
    machine_start(stale);
    assert_within(bed, 10 * SECOND, machine_is_master(stale));
    assert_holds(bed, stale->status.in_doubt);
    assert_settles(bed);

    machine_start(fresh);
    assert_settles(bed);
    model_power(late->port->node, true);
    assert_settles(bed);
    const struct fabric *fabric = machine_fabric(testbed_master(bed));
    assert_holds(bed, model_lid(late->port) == lid && fabric_has_service(fabric, bed->hosts[0], 2));
    assert_holds(bed, fabric->policy->subnet_timeout == 17);
    assert_holds(bed, ib_get(late->port->info, PI_M_KEY) == 0x77);
    free(settings);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_stopped_master_hands_over_and_returns_as_a_standby),
        IN_BOTH_MODES(a_sure_takeover_rewrites_no_route_and_fails_no_rejoin),
        IN_BOTH_MODES(hosts_that_cache_the_sm_lid_find_each_new_master),
        IN_BOTH_MODES(an_absent_host_keeps_its_lid_across_a_failover),
        IN_BOTH_MODES(a_standby_with_a_broken_store_is_reported_and_passed_over),
        IN_BOTH_MODES(a_standby_with_the_wrong_key_is_reported_and_passed_over),
        IN_BOTH_MODES(nodes_restart_in_turn_with_clocks_hours_apart),
        IN_BOTH_MODES(nothing_of_a_first_tenure_returns_in_a_second),
        IN_BOTH_MODES(a_set_that_times_out_is_settled_either_way),
        IN_BOTH_MODES(subscribers_hear_of_a_host_that_came_as_the_master_died),
        IN_BOTH_MODES(a_write_repeated_to_the_new_master_changes_nothing),
        IN_BOTH_MODES(a_fresher_store_that_boots_late_loses_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
