/* Disks that are slow or hung, logs that are stalled, and ports that receive nothing. */
#include "replica/times.h"
#include "smd/control/health.h"
#include "smd/elect/sminfo.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/model/judge.h"

#define HUNG (3600 * SECOND)
#define AT_ONCE (50 * MSEC)
#define NOTICED (5 * SECOND + T)

static bool has_alarm(const struct machine *machine, const char *kind)
{
    return alarm_is_raised(&machine_fabric(machine)->alarms, kind);
}

static bool is_safe(const struct machine *master)
{
    struct error why;

    return failover_is_safe(&master->status, &why);
}

static bool is_routed(const struct testbed *bed)
{
    struct error why;

    return model_judge_reachable(bed->machines[0].port, &why);
}

static void set_latency(struct testbed *bed, usec_t latency)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        bed->machines[i].disk.latency = latency;
}

static struct model_port *uplink(struct testbed *bed, size_t leaf)
{
    struct model_port *port = &model_host_port(bed->model, leaf)->peer->node->ports[1];

    while (!port->peer || port->peer->node->type != NODE_SWITCH)
        port++;
    return port;
}

static void expect_repair(struct testbed *bed, size_t leaf, usec_t patience)
{
    model_cut(uplink(bed, leaf));
    assert_holds(bed, !is_routed(bed));
    assert_within(bed, patience, is_routed(bed));
}

static void routes_are_repaired_while_every_disk_hangs(void **state)
{
    for (size_t machines = 1; machines <= 3; machines++) {
        struct testbed *bed = failover_cluster_running(machines, *state);

        set_latency(bed, HUNG);
        expect_repair(bed, 1, AT_ONCE);
        testbed_run(bed, 2 * SECOND);
        expect_repair(bed, 2, AT_ONCE);
        testbed_free(bed);
    }
}

static void routes_are_repaired_while_one_standby_is_slow(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);

    bed->machines[1].disk.latency = 4 * SECOND;
    host_join(bed->hosts[0], 2);
    expect_repair(bed, 1, AT_ONCE);
    testbed_free(bed);
}

static bool is_in_use(const struct model_port *link)
{
    return memchr(link->node->lft, link->number, link->node->lft_size) ||
           memchr(link->peer->node->lft, link->peer->number, link->peer->node->lft_size);
}

static void a_lid_that_waits_for_the_disk_holds_up_no_repair(void **state)
{
    struct testbed *bed = failover_cluster_running(1, *state);

    set_latency(bed, 4 * SECOND);
    struct model_port *newcomer = model_add_host(bed->machines[0].port->peer->node);
    testbed_run(bed, SECOND);
    for (size_t leaf = 1; leaf <= 2; leaf++) {
        model_cut(uplink(bed, leaf));
        assert_holds(bed, is_in_use(uplink(bed, leaf)));
        assert_within(bed, 100 * MSEC + AT_ONCE, !is_in_use(uplink(bed, leaf)));
    }
    assert_holds(bed, model_lid(newcomer) == 0);
    assert_within(bed, 30 * SECOND, model_state(newcomer) == PORT_ACTIVE);
    testbed_free(bed);
}

static void routes_avoid_a_link_that_waits_for_the_disk(void **state)
{
    struct testbed *bed = failover_cluster_running(1, *state);
    struct model_port *link = uplink(bed, 1);

    expect_repair(bed, 1, AT_ONCE);
    set_latency(bed, 4 * SECOND);
    model_add_host(bed->machines[0].port->peer->node);
    testbed_run(bed, SECOND);
    model_mend(link);
    assert_throughout(bed, 2 * SECOND, !is_in_use(link));
    assert_within(bed, 30 * SECOND, model_state(link) == PORT_ACTIVE);
    testbed_free(bed);
}

static void a_stream_of_new_hosts_comes_up_on_a_slow_disk(void **state)
{
    struct testbed *bed = failover_cluster_running(1, *state);

    set_latency(bed, 310 * MSEC);
    struct model_port *first = model_add_host(model_switch(bed->model, 0));
    for (unsigned i = 1; i < 10; i++) {
        testbed_run(bed, 300 * MSEC);
        model_add_host(model_switch(bed->model, i % 5));
    }
    assert_holds(bed, model_state(first) == PORT_ACTIVE);
    testbed_free(bed);
}

static void a_successor_knows_of_tables_that_no_disk_holds(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);
    struct machine *a = &bed->machines[0], *b = &bed->machines[1];

    bed->watches_tables = true;
    set_latency(bed, 800 * MSEC);
    expect_repair(bed, 2, AT_ONCE);
    machine_power_off(a);
    assert_within(bed, 2 * T, machine_is_master(b));
    assert_holds(bed, !b->status.in_doubt);
    set_latency(bed, MSEC);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_slow_master_hands_over_with_an_alarm(void **state)
{
    static const usec_t latencies[] = {1100 * MSEC, 4 * SECOND, HUNG};

    for (size_t i = 0; i < COUNT_OF(latencies); i++) {
        struct testbed *bed = failover_cluster_running(2, *state);
        struct machine *a = &bed->machines[0], *b = &bed->machines[1];

        a->disk.latency = latencies[i];
        assert_within(bed, 2 * SECOND + NOTICED, machine_is_master(b));
        assert_holds(bed, !b->status.in_doubt && has_alarm(a, "store-slow") && !is_safe(b));
        testbed_free(bed);
    }
}

static void it_does_so_to_a_standby_whose_log_is_stalled(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);

    machine_stall_log(&bed->machines[1], true);
    bed->machines[0].disk.latency = 4 * SECOND;
    assert_within(bed, NOTICED, machine_is_master(&bed->machines[1]));
    testbed_free(bed);
}

static void a_master_in_doubt_moves_hosts_and_repairs_before_its_disk_syncs(void **state)
{
    struct testbed *bed = failover_cluster_running(1, *state);
    struct machine *a = bed->machines;

    machine_kill(a);
    model_cut(uplink(bed, 1));
    set_latency(bed, 4 * SECOND);
    machine_start(a);
    assert_within(bed, SECOND, a->status.hosts_moved && is_routed(bed));
    testbed_free(bed);
}

static void one_hiccup_moves_no_master(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = &bed->machines[0];

    a->disk.latency = 1200 * MSEC;
    assert_within(bed, NOTICED, a->disk.writing);
    a->disk.latency = MSEC;
    assert_throughout(bed, 20 * SECOND, machine_is_master(a) && !has_alarm(a, "store-slow"));
    testbed_free(bed);
}

static void a_master_stays_when_all_disks_recover_together(void **state)
{
    struct testbed *bed = failover_cluster_running(3, *state);

    set_latency(bed, 1100 * MSEC);
    testbed_run(bed, 30 * SECOND);
    struct machine *master = testbed_master(bed);
    assert_holds(bed, master && has_alarm(master, "store-slow") && !is_safe(master));
    set_latency(bed, MSEC);
    assert_throughout(bed, 30 * SECOND, machine_is_master(master));
    assert_holds(bed, !has_alarm(master, "store-slow") && is_safe(master));
    testbed_free(bed);
}

static void hang_disk(struct machine *machine)
{
    machine->disk.latency = HUNG;
}

static void stall_log(struct machine *machine)
{
    machine_stall_log(machine, true);
}

static enum model_fate lose_polls_of_b(void *context, const struct model_smp *smp)
{
    const struct testbed *bed = context;

    return smp->attribute == ATTR_SM_INFO && smp->node == bed->machines[1].port->node
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

static void deafen_port(struct machine *machine)
{
    machine->bed->model->before_smp = lose_polls_of_b;
}

static const struct {
    void (*cause)(struct machine *machine);
    const char *word;
} weaknesses[] = {{hang_disk, "disk"}, {stall_log, "log"}, {deafen_port, "port"}};

static void a_weak_standby_makes_no_failover_safe_on_a_quiet_fabric(void **state)
{
    for (size_t i = 0; i < COUNT_OF(weaknesses); i++) {
        struct testbed *bed = failover_cluster_running(2, *state);
        struct machine *a = &bed->machines[0];

        testbed_run(bed, 10 * SECOND);
        assert_holds(bed, is_safe(a));
        weaknesses[i].cause(&bed->machines[1]);
        assert_within(bed, NOTICED, !is_safe(a));
        assert_holds(bed, strstr(a->status.nodes[1].unfit, weaknesses[i].word));
        testbed_free(bed);
    }
}

static void a_weak_standby_loses_the_election_to_a_sound_one(void **state)
{
    for (size_t i = 0; i < COUNT_OF(weaknesses); i++) {
        struct testbed *bed = failover_cluster_running(3, *state);

        testbed_run(bed, 10 * SECOND);
        weaknesses[i].cause(&bed->machines[1]);
        testbed_run(bed, NOTICED);
        machine_kill(&bed->machines[0]);
        assert_within(bed, T, testbed_master(bed));
        assert_holds(bed, testbed_master(bed) == &bed->machines[2]);
        testbed_free(bed);
    }
}

static void stalled_logs_move_no_master_and_stop_no_takeover(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = &bed->machines[0];

    stall_log(a);
    assert_throughout(bed, 10 * SECOND, machine_is_master(a));
    stall_log(&bed->machines[1]);
    machine_stop(a);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(&bed->machines[1]));
    testbed_free(bed);
}

static void a_lost_store_is_forgotten_once_the_node_follows_another(void **state)
{
    struct testbed *bed = failover_cluster_running(2, *state);
    struct machine *a = &bed->machines[0], *b = &bed->machines[1];

    machine_kill(b);
    machine_lose_store(a);
    machine_start(a);
    assert_settles(bed);
    machine_start(b);
    assert_settles(bed);
    assert_holds(bed, has_alarm(a, "store-lost") && machine_hand_over(a, b));
    assert_within(bed, 4 * T, !has_alarm(a, "store-lost"));
    testbed_free(bed);
}

/* The clocks are set so that both standbys' polls of the master's link arrive just before its own.
 */
static void polls_that_coincide_do_not_starve_the_masters(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(3, "");
    struct machine *a = bed->machines;
    usec_t period = failover_time(T, TIME_POLL_LINK);

    for (struct machine *each = a + 1; each < a + 3; each++)
        each->clock_offset = period - (usec_t)(sm_name_hash(each->name) % (uint64_t)period) + 200;
    testbed_start_all(bed);
    assert_settles(bed);
    a->port->peer->node->smp_time = 2 * MSEC;
    assert_throughout(bed, 20 * T, machine_is_master(a));
    assert_holds(bed, bed->model->counters.overflows > 0);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polls_that_coincide_do_not_starve_the_masters),
        IN_BOTH_MODES(routes_are_repaired_while_every_disk_hangs),
        IN_BOTH_MODES(routes_are_repaired_while_one_standby_is_slow),
        IN_BOTH_MODES(a_lid_that_waits_for_the_disk_holds_up_no_repair),
        IN_BOTH_MODES(routes_avoid_a_link_that_waits_for_the_disk),
        IN_BOTH_MODES(a_stream_of_new_hosts_comes_up_on_a_slow_disk),
        IN_BOTH_MODES(a_successor_knows_of_tables_that_no_disk_holds),
        IN_BOTH_MODES(a_slow_master_hands_over_with_an_alarm),
        IN_BOTH_MODES(it_does_so_to_a_standby_whose_log_is_stalled),
        IN_BOTH_MODES(a_master_in_doubt_moves_hosts_and_repairs_before_its_disk_syncs),
        IN_BOTH_MODES(one_hiccup_moves_no_master),
        IN_BOTH_MODES(a_master_stays_when_all_disks_recover_together),
        IN_BOTH_MODES(a_weak_standby_makes_no_failover_safe_on_a_quiet_fabric),
        IN_BOTH_MODES(a_weak_standby_loses_the_election_to_a_sound_one),
        IN_BOTH_MODES(stalled_logs_move_no_master_and_stop_no_takeover),
        IN_BOTH_MODES(a_lost_store_is_forgotten_once_the_node_follows_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
