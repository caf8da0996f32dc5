/* sa_load_sharing: which node serves which host, and what moves when something fails. */
#include "smd/features/sharing/servers.h"
#include "smd/features/sharing/sharing.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/support/errands.h"
#include "tests/support/stranger.h"

#define SHARING "sa_load_sharing TRUE\n"
#define HOSTS 27

#define WITH_BOTH_SIGNALS(test)                                                                    \
    {#test, test, NULL, NULL, SHARING},                                                            \
    {                                                                                              \
#test " by P_Key", test, NULL, NULL, SHARING "failover_signal pkey\n"                      \
    }

/* Since `remember`. */
static struct {
    uint16_t sm_lid[HOSTS];
    unsigned sets[HOSTS];
} before;

static void count_set(struct testbed *bed, const struct model_smp *smp)
{
    for (size_t i = 0; i < HOSTS; i++)
        before.sets[i] += bed->hosts[i]->port->node == smp->node;
}

static void remember(struct testbed *bed)
{
    for (size_t i = 0; i < HOSTS; i++) {
        before.sm_lid[i] = bed->hosts[i]->sm_lid;
        before.sets[i] = 0;
    }
    bed->after_set = count_set;
}

static struct testbed *start(const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 3, (HOSTS + 3) / 3);
    struct testbed *bed = testbed_new(model, 3, settings);
    testbed_start_all(bed);
    for (size_t i = 0; i < HOSTS; i++)
        host_join(bed->hosts[i], 1);
    assert_settles(bed);
    assert_holds(bed, testbed_master(bed) == bed->machines);
    remember(bed);
    return bed;
}

static size_t hosts_asking(const struct testbed *bed, uint16_t lid)
{
    size_t count = 0;

    for (size_t i = 0; i < HOSTS; i++)
        count += bed->hosts[i]->sm_lid == lid;
    return count;
}

static size_t hosts_of(const struct machine *machine)
{
    return hosts_asking(machine->bed, model_lid(machine->port));
}

static struct host *a_host_of(const struct machine *machine)
{
    struct host **host = machine->bed->hosts;

    assert_holds(machine->bed, hosts_of(machine) > 0);
    while ((*host)->sm_lid != model_lid(machine->port))
        host++;
    return *host;
}

/* No other host has had a Set of any kind. */
static bool only_hosts_of_lid_were_touched(uint16_t lid)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (before.sets[i] && before.sm_lid[i] != lid)
            return false;
    return true;
}

static bool all_are_back(const struct testbed *bed)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (bed->hosts[i]->sm_lid != before.sm_lid[i])
            return false;
    return true;
}

static bool all_have_joined(const struct testbed *bed)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (!bed->hosts[i]->groups[0].joined || !bed->hosts[i]->groups[1].joined)
            return false;
    return true;
}

static bool gets_a_path(struct testbed *bed, struct host *host, usec_t patience)
{
    unsigned paths = host->paths;

    host_query_path(host, bed->machines->port);
    testbed_run(bed, patience);
    return host->paths > paths;
}

static void bring_up_gives_each_node_a_share_and_moves_nobody(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);

    assert_throughout(bed, 2 * PROBATION, only_hosts_of_lid_were_touched(0));
    assert_holds(bed, bed->model->counters.reregistrations == 0 && failed_requests(bed) == 0);
    for (size_t i = 0; i < 3; i++)
        assert_holds(bed, hosts_of(&bed->machines[i]) >= HOSTS / 6);
    machine_freeze(bed->machines);
    assert_holds(bed, gets_a_path(bed, a_host_of(&bed->machines[1]), MSEC));
    testbed_free(bed);
}

static void drain(struct machine *machine)
{
    manager_set_drained(machine_enter(machine), true);
}

static void isolate(struct machine *machine)
{
    network_isolate(machine, NETWORK_DROP);
}

static void deafen(struct machine *machine)
{
    network_set(machine->bed->machines, machine, NETWORK_DROP);
}

static void fill_disk(struct machine *machine)
{
    machine->disk.fault = DISK_FULL;
    host_join(machine->bed->hosts[0], 2);
}

static void unplug(struct machine *machine)
{
    model_cut(machine->port);
}

static void only_the_hosts_of_a_standby_that_fails_are_moved(void **settings)
{
    static const struct {
        void (*cause)(struct machine *);
        usec_t within;
    } faults[] = {
        {machine_kill, 20 * MSEC}, {machine_power_off, 20 * MSEC},
        {unplug, 20 * MSEC},       {machine_stop, 20 * MSEC},
        {drain, 20 * MSEC},        {fill_disk, 20 * MSEC},
        {isolate, T + 20 * MSEC},  {machine_freeze, T + 20 * MSEC},
        {deafen, 2 * T + T / 4},
    };

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct testbed *bed = start(*settings);
        uint16_t lid = model_lid(bed->machines[2].port);
        size_t hosts = hosts_asking(bed, lid);

        faults[i].cause(&bed->machines[2]);
        assert_within(bed, faults[i].within, hosts_asking(bed, lid) == 0);
        assert_within(bed, 20 * MSEC, all_have_joined(bed));
        testbed_run(bed, 4 * T);
        assert_settles(bed);
        assert_holds(bed, only_hosts_of_lid_were_touched(lid));
        assert_int_equal(bed->model->counters.reregistrations,
                         strstr(*settings, "pkey") ? 0 : hosts);
        testbed_free(bed);
    }
}

/* The host repeats its join meanwhile, and the repeat changes no record either. */
static void a_new_join_waits_for_a_dead_standby_and_holds_up_no_rejoin(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct host *joiner = a_host_of(bed->machines);

    host_join(joiner, 2);
    machine_kill(&bed->machines[2]);
    assert_within(bed, 20 * MSEC, hosts_of(&bed->machines[2]) == 0);
    assert_within(bed, 20 * MSEC, all_have_joined(bed));
    assert_throughout(bed, T, !joiner->groups[2].joined);
    assert_holds(bed, joiner->retransmissions > 0);
    assert_within(bed, 2 * T, joiner->groups[2].joined);
    testbed_free(bed);
}

static void a_takeover_touches_only_the_dead_masters_hosts(void **settings)
{
    void (*const faults[])(struct machine *) = {machine_kill, machine_power_off, machine_freeze,
                                                machine_stop};

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct testbed *bed = start(*settings);
        uint16_t lid = model_lid(bed->machines->port);

        faults[i](bed->machines);
        assert_within(bed, 2 * T, machine_is_master(&bed->machines[1]));
        assert_within(bed, 20 * MSEC, hosts_asking(bed, lid) == 0);
        assert_holds(bed, only_hosts_of_lid_were_touched(lid));
        assert_settles(bed);
        assert_holds(bed, only_hosts_of_lid_were_touched(lid));
        remember(bed);
        assert_throughout(bed, 2 * PROBATION, only_hosts_of_lid_were_touched(0));
        testbed_free(bed);
    }
}

static void keep_asking(struct testbed *bed, usec_t duration)
{
    for (usec_t end = testbed_now(bed) + duration; testbed_now(bed) < end && !bed->broken;) {
        for (size_t i = 0; i < HOSTS; i++)
            host_query_path(bed->hosts[i], bed->machines->port);
        testbed_run(bed, MSEC);
    }
}

static void a_handover_moves_no_host_and_a_stop_fails_no_request(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);

    assert_true(machine_hand_over(bed->machines, NULL));
    keep_asking(bed, T / 5);
    assert_throughout(bed, 2 * PROBATION, only_hosts_of_lid_were_touched(0));
    machine_stop(&bed->machines[2]);
    keep_asking(bed, 2 * T);
    assert_holds(bed, !bed->machines[2].manager && failed_requests(bed) == 0);
    testbed_free(bed);
}

/* The barrier keeps a new master from granting leases while a member is absent. */
static void a_standby_without_a_lease_has_the_master_answer(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_star(model, HOSTS + 4);
    struct testbed *bed = testbed_new(model, 4, SHARING);
    struct machine *standby = &bed->machines[2];
    testbed_start_all(bed);
    assert_settles(bed);
    machine_kill(&bed->machines[3]);
    machine_kill(bed->machines);
    assert_within(bed, T, testbed_master(bed) && !standby->status.self->in_sync);
    testbed_run(bed, 20 * MSEC);
    assert_holds(bed, gets_a_path(bed, a_host_of(standby), MSEC) && !standby->status.self->in_sync);
    machine_freeze(testbed_master(bed));
    assert_holds(bed, !gets_a_path(bed, a_host_of(standby), 50 * MSEC));
    testbed_free(bed);
}

static void a_replaced_master_answers_no_read_from_its_own_replica(void **settings)
{
    struct testbed *bed = start(*settings);
    struct host *host = a_host_of(bed->machines);
    unsigned paths = host->paths;

    machine_freeze(bed->machines);
    assert_within(bed, 2 * T, machine_is_master(&bed->machines[1]));

    struct model_port *newcomer = model_add_host(model_switch(bed->model, 3));
    assert_within(bed, 15 * SECOND, model_state(newcomer) == PORT_ACTIVE);
    host->sm_lid = model_lid(bed->machines->port);
    host_query_path(host, newcomer);
    testbed_run(bed, MSEC);
    network_isolate(bed->machines, NETWORK_HOLD);
    machine_thaw(bed->machines);
    assert_throughout(bed, 20 * MSEC, host->refusals == 0 && host->paths == paths);
    testbed_free(bed);
}

static void a_late_leave_does_not_undo_the_next_join(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct machine *standby = &bed->machines[2];
    struct host *host = a_host_of(standby);

    standby->connections[0].delay = 5 * SECOND;
    host_leave(host, 1);
    assert_within(bed, 2 * T, host->sm_lid != model_lid(standby->port));
    host_join(host, 1);
    assert_within(bed, 4 * SECOND, host->groups[1].joined);
    assert_throughout(bed, 10 * SECOND, fabric_mlid_of(machine_fabric(bed->machines), host, 1));
    testbed_free(bed);
}

static void hosts_return_later_each_time_that_their_standby_fails(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct machine *standby = &bed->machines[2];

    for (usec_t probation = PROBATION; probation <= 4 * PROBATION; probation *= 2) {
        for (int flaps = 0; flaps < 3; flaps++) {
            machine_kill(standby);
            testbed_run(bed, T);
            machine_start(standby);
            assert_throughout(bed, probation - SECOND, hosts_of(standby) == 0);
        }
        assert_within(bed, 2 * SECOND, all_are_back(bed));
        assert_holds(bed, only_hosts_of_lid_were_touched(model_lid(standby->port)));
    }
    testbed_free(bed);
}

static void a_new_cluster_key_moves_nobody(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);

    for (size_t step = 0; step < 6; step++) {
        machine_set_keys(&bed->machines[step % 3], step < 3 ? 3 : 2);
        assert_throughout(bed, T, only_hosts_of_lid_were_touched(0));
    }
    testbed_free(bed);
}

static void a_trap_reaches_the_master_through_a_standby(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct host *host = a_host_of(&bed->machines[1]);
    struct model_counters counters = bed->model->counters;
    uint8_t notice[SMP_DATA_SIZE] = {0};

    ib_set(notice, NOTICE_IS_GENERIC, 1);
    ib_set(notice, NOTICE_NUMBER, TRAP_BAD_Q_KEY);
    model_send_trap(host->port, notice);
    testbed_run(bed, SECOND);
    assert_int_equal(bed->model->counters.traps_sent, counters.traps_sent + 1);
    assert_int_equal(bed->model->counters.traps_repressed, counters.traps_repressed + 1);
    assert_holds(bed, testbed_logged(bed, "reports a wrong Q_Key"));
    testbed_free(bed);
}

static void subscribers_and_other_managers_point_at_the_master(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct host *subscriber = a_host_of(&bed->machines[1]), *other = a_host_of(&bed->machines[2]);
    struct stranger stranger = {.port = other->port, .key = 1, .state = SM_STANDBY};

    host_subscribe(subscriber);
    stranger_start(&stranger);
    for (struct machine *master = bed->machines; master < bed->machines + 2; master++) {
        assert_within(bed, T,
                      subscriber->sm_lid == model_lid(master->port) &&
                          other->sm_lid == model_lid(master->port));
        assert_settles(bed);
        assert_true(machine_hand_over(master, master + 1));
    }
    stranger_stop(&stranger);
    testbed_free(bed);
}

/* By its own LID alone, the master would seem to have a third of the hosts. */
static void a_stray_master_does_not_win_a_shared_fabric(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct stranger stranger = {
        .port = bed->hosts[0]->port, .key = 1, .priority = 14, .state = SM_MASTER};

    stranger_start(&stranger);
    assert_throughout(bed, 4 * SECOND, machine_is_master(bed->machines));
    assert_holds(bed, testbed_logged(bed, "is master too, and ranks lower"));
    stranger_stop(&stranger);
    testbed_free(bed);
}

/* Takes STANDING_RELAYS out of the flags of each standby that is in sync, which are field 6. */
static void pose_as_older(struct testbed *bed UNUSED, bool is_mad, uint8_t *data, size_t size)
{
    static const uint8_t field[] = {6 << 3, 0x80 | STANDING_LEASED | STANDING_IN_SYNC, 0x80,
                                    STANDING_RELAYS >> 14};
    uint8_t *flags = is_mad ? NULL : memmem(data, size, field, sizeof(field));

    if (flags)
        flags[3] = 0;
}

static void a_standby_of_an_older_release_gets_no_hosts(void **state UNUSED)
{
    struct testbed *bed = start("");

    bed->tamper = pose_as_older;
    testbed_run(bed, T);
    apply_policy(bed->machines, SHARING);
    assert_throughout(bed, 2 * PROBATION, hosts_of(bed->machines) == HOSTS);
    assert_holds(bed, bed->machines->status.nodes[1].in_sync);
    bed->tamper = NULL;
    assert_within(bed, PROBATION + SECOND, hosts_of(&bed->machines[1]) > 0);
    testbed_free(bed);
}

static void the_key_works_at_once_both_ways(void **state UNUSED)
{
    struct testbed *bed = start("");

    apply_policy(bed->machines, SHARING);
    keep_asking(bed, T / 5);
    assert_holds(bed, hosts_of(&bed->machines[1]) > 0 && hosts_of(&bed->machines[2]) > 0);
    apply_policy(bed->machines, "");
    keep_asking(bed, T / 5);
    assert_holds(bed, hosts_of(bed->machines) == HOSTS && failed_requests(bed) == 0);
    remember(bed);
    apply_policy(bed->machines, SHARING);
    assert_settles(bed);
    apply_policy(bed->machines, MOVING_LID);
    assert_settles(bed);
    testbed_free(bed);
}

static void keys_that_contradict_it_are_refused(void **state UNUSED)
{
    static const char *const lines[] = {"master_sm_lid 100", "standby_sa FALSE",
                                        "no_clients_rereg TRUE"};

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct policy *policy = policy_begin();
        char *text = xasprintf("%s\n" SHARING, lines[i]);
        struct error error;

        assert_false(policy_parse_part(policy, PART_SETTINGS, text,
                                       &(struct origin){.name = "smd.conf", .error = &error}));
        *strchr(text, ' ') = '\0';
        assert_non_null(strstr(error.text, text));
        assert_non_null(strstr(error.text, "smd.conf"));
        free(text);
        policy_free(policy);
    }
}

static void any_node_shows_who_serves_whom(void **state UNUSED)
{
    struct testbed *bed = start(SHARING);
    struct errand errand = {0};

    errand_start(&errand, &bed->machines[2], "status", "{}");
    assert_true(errand_finish(&errand));
    for (size_t i = 0; i < 3; i++) {
        const json_t *node = json_array_get(json_object_get(errand.result, "nodes"), i);

        assert_int_equal(json_integer_value(json_object_get(node, "hosts")),
                         hosts_of(&bed->machines[i]));
    }
    errand_start(&errand, &bed->machines[2], "ports", "{'filter': 'served_by=b'}");
    assert_true(errand_finish(&errand));
    assert_int_equal(json_array_size(json_object_get(errand.result, "ports")),
                     hosts_of(&bed->machines[1]));
    errand_clear(&errand);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bring_up_gives_each_node_a_share_and_moves_nobody),
        WITH_BOTH_SIGNALS(only_the_hosts_of_a_standby_that_fails_are_moved),
        cmocka_unit_test(a_new_join_waits_for_a_dead_standby_and_holds_up_no_rejoin),
        WITH_BOTH_SIGNALS(a_takeover_touches_only_the_dead_masters_hosts),
        cmocka_unit_test(a_handover_moves_no_host_and_a_stop_fails_no_request),
        cmocka_unit_test(a_standby_without_a_lease_has_the_master_answer),
        cmocka_unit_test_prestate(a_replaced_master_answers_no_read_from_its_own_replica, SHARING),
        cmocka_unit_test_prestate(a_replaced_master_answers_no_read_from_its_own_replica, ""),
        cmocka_unit_test(a_late_leave_does_not_undo_the_next_join),
        cmocka_unit_test(hosts_return_later_each_time_that_their_standby_fails),
        cmocka_unit_test(a_new_cluster_key_moves_nobody),
        cmocka_unit_test(a_trap_reaches_the_master_through_a_standby),
        cmocka_unit_test(subscribers_and_other_managers_point_at_the_master),
        cmocka_unit_test(a_stray_master_does_not_win_a_shared_fabric),
        cmocka_unit_test(a_standby_of_an_older_release_gets_no_hosts),
        cmocka_unit_test(the_key_works_at_once_both_ways),
        cmocka_unit_test(keys_that_contradict_it_are_refused),
        cmocka_unit_test(any_node_shows_who_serves_whom),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
