/* Bringing virtual ports up, following them, and keeping them across failovers. */
#include "smd/features/lids/lids.h"
#include "smd/features/vports/wire.h"
#include "tests/cluster/vports/guests.h"
#include "tests/support/policies.h"

#define RED "Default=0x7fff, ipoib: ALL=full; red=0x10, ipoib, indx0: 0x5001=full;"

static unsigned vport_smps;

static enum model_fate count_vport_smps(void *context UNUSED, const struct model_smp *smp)
{
    vport_smps += smp->attribute >> 4 == ATTR_VIRTUALIZATION_INFO >> 4;
    return MODEL_DELIVER;
}

static unsigned vport_smps_in(usec_t duration)
{
    vport_smps = 0;
    bed->model->before_smp = count_vport_smps;
    testbed_run(bed, duration);
    return vport_smps;
}

static void by_default_nothing_is_written_or_polled(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    start("", NULL);
    assert_int_equal(vport_smps_in(30 * SECOND), 0);
    fail_over();
    assert_int_equal(vport_smps, 0);
    assert_int_equal(host(0)->virtualization->sets + vport->port.sets, 0);
}

static void only_ports_with_room_are_polled_and_a_settled_one_gets_no_set(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    model_virtualize(host(1))->capacity = 0;
    start(ON, NULL);
    assert_true(is_served(vport));
    bed->model->counters.all_sets = 0;
    assert_int_equal(vport_smps_in(30 * SECOND), 3);
    assert_int_equal(bed->model->counters.all_sets + host(1)->virtualization->sets, 0);
}

static void lids_are_given_where_required_and_routed_as_the_ports_own(void **state UNUSED)
{
    struct model_vport *own = model_add_vport(host(0), 200, GUEST(1));
    struct model_vport *hosts = model_add_vport(host(0), 2, GUEST(2));
    struct model_vport *siblings = model_add_vport(host(0), 3, GUEST(3));

    hosts->needs_lid = siblings->needs_lid = false;
    siblings->lid_index = own->index;
    start(ON "lmc 2", NULL);
    assert_true(is_served(own) && is_served(hosts) && is_served(siblings));
    assert_null(model_port_by_lid(bed->model, own->own_lid));
    assert_int_equal(vports_find(master_fabric(), GUEST(2))->lid, 0);
    assert_int_equal(vports_find(master_fabric(), GUEST(3))->lid, own->own_lid);

    struct model_node *leaf = host(1)->peer->node;
    model_cut(&leaf->ports[model_route(leaf, own->own_lid)]);
    calm();
    for (size_t i = 0; model_switch(bed->model, i); i++)
        assert_int_equal(model_route(model_switch(bed->model, i), own->own_lid),
                         model_route(model_switch(bed->model, i), model_lid(host(0))));
}

static void pkeys_follow_the_guid_and_the_switch_port_admits_them_all(void **state UNUSED)
{
    struct model_vport *red = model_add_vport(host(0), 1, GUEST(1));
    struct model_vport *plain = model_add_vport(host(0), 2, GUEST(2));

    start(ON, RED "guests=0x30: ALL_VCAS; hosts=0x40: ALL_CAS;");
    assert_int_equal(model_pkey(&red->port, 0), 0x8010);
    assert_int_equal(model_pkey(&plain->port, 0), 0xffff);
    assert_true(holds_pkey(&red->port, 0xffff) && holds_pkey(&plain->port, 0x30));
    assert_false(holds_pkey(&plain->port, 0x8010) || holds_pkey(&plain->port, 0x40));
    assert_false(holds_pkey(host(0), 0x8010) || holds_pkey(host(0), 0x30));
    assert_true(holds_pkey(host(0)->peer, 0x8010) && holds_pkey(host(0)->peer, 0x30) &&
                holds_pkey(host(0)->peer, 0x40));

    /* The next guest in that function must not inherit the table. */
    model_plug_vport(red, false);
    red->port.guid = GUEST(7);
    model_plug_vport(red, true);
    calm();
    assert_true(is_served(red));
    assert_false(holds_pkey(&red->port, 0x8010) || holds_pkey(host(0)->peer, 0x8010));
}

static void activation_waits_for_pkeys_routes_and_every_disk(void **state UNUSED)
{
    model_virtualize(host(0));
    start(ON, RED);
    bed->machines[1].disk.latency = 400 * MSEC;

    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));
    assert_throughout(bed, 390 * MSEC, vport->port.sets == 0);
    assert_within(bed, 2 * SECOND, model_state(&vport->port) == PORT_ACTIVE);
    assert_true(is_served(vport));
    assert_true(holds_pkey(&vport->port, 0x8010) && holds_pkey(host(0)->peer, 0x8010));
    assert_int_equal(vports_find(machine_fabric(&bed->machines[1]), GUEST(1))->lid, vport->own_lid);
}

static void a_refused_table_keeps_the_guest_down_until_it_is_taken(void **state UNUSED)
{
    model_virtualize(host(0));
    start(ON, RED);
    for (int of_switch = 0; of_switch < 2; of_switch++) {
        struct model_node *node = of_switch ? host(0)->peer->node : host(0)->node;
        struct model_vport *vport = model_add_vport(host(0), 1 + of_switch, GUEST(1));

        model_fail_sets(node, of_switch ? ATTR_PKEY_TABLE : ATTR_VPORT_PKEY_TABLE,
                        MODEL_IGNORES_SETS);
        assert_throughout(bed, 3 * SECOND, model_state(&vport->port) == PORT_INIT);
        assert_true(alarm_says("port-failing", "its virtual ports"));
        model_fail_sets(node, 0, MODEL_TAKES_SETS);
        assert_within(bed, 20 * SECOND, is_served(vport));
        model_plug_vport(vport, false);
        calm();
        assert_int_equal(master_fabric()->alarms.count, 0);
    }
}

static void firmware_that_wants_arming_gets_it(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    host(0)->virtualization->needs_arming = true;
    start(ON, NULL);
    assert_true(is_served(vport));
}

static void traps_are_followed_at_once_and_lost_ones_by_the_next_sweep(void **state UNUSED)
{
    model_virtualize(host(0));
    start(ON, NULL);

    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));
    assert_within(bed, 50 * MSEC, is_served(vport));
    calm();
    model_rename_vport(vport, "vm7 mlx5_0");
    assert_within(bed, 50 * MSEC, vports_find(master_fabric(), GUEST(1))->description[0] == 'v');

    uint16_t lid = vport->own_lid;
    bed->model->lose_traps = true;
    model_plug_vport(vport, false);
    assert_within(bed, 11 * SECOND, vports_count(master_fabric()) == 0);
    calm();
    assert_int_equal(model_route(host(0)->peer->node, lid), LFT_NO_PORT);
    model_plug_vport(vport, true);
    assert_within(bed, 11 * SECOND, is_served(vport));
    assert_int_equal(vport->own_lid, lid);
}

static struct model_vport *latecomer;

static enum model_fate plug_before_clearing(void *context UNUSED, const struct model_smp *smp)
{
    if (smp->attribute == ATTR_VIRTUALIZATION_INFO && smp->method == METHOD_SET)
        model_plug_vport(latecomer, true);
    return MODEL_DELIVER;
}

static void a_change_just_before_the_flag_is_cleared_is_not_missed(void **state UNUSED)
{
    latecomer = model_add_vport(host(0), 2, GUEST(2));
    model_plug_vport(latecomer, false);
    start(ON, NULL);
    bed->model->lose_traps = true;
    bed->model->before_smp = plug_before_clearing;
    model_add_vport(host(0), 1, GUEST(1));
    assert_within(bed, 11 * SECOND, is_served(latecomer));
}

static void guests_return_with_their_host(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    testbed_add_host(bed, &vport->port);
    start(ON "subnet_prefix 0xfe80000000000007", RED);

    uint16_t lid = vport->own_lid;
    model_power(host(0)->node, false);
    assert_within(bed, SECOND, vports_count(master_fabric()) == 0);
    model_power(host(0)->node, true);
    assert_within(bed, 200 * MSEC, is_served(vport));
    calm();
    assert_int_equal(vport->own_lid, lid);
    assert_int_equal(bed->hosts[bed->host_count - 1]->gid_prefix, 0xfe80000000000007);
}

static void a_takeover_writes_nothing_to_a_guest_and_tells_it_as_it_tells_hosts(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));
    struct host *guest = testbed_add_host(bed, &vport->port);

    host_join(guest, 3);
    start(ON, RED);
    vport->port.sets = vport->port.reregistrations = 0;
    bed->model->counters = (struct model_counters){0};
    machine_kill(bed->machines);
    assert_within(bed, 5 * SECOND, bed->hosts[0]->sm_lid == model_lid(bed->machines[1].port));
    assert_within(bed, MSEC, guest->sm_lid == bed->hosts[0]->sm_lid);
    assert_throughout(bed, 60 * SECOND, is_served(vport));
    assert_settles(bed);
    assert_int_equal(vport->port.sets + bed->model->counters.sets[ATTR_LFT], 0);
    assert_int_equal(vport->port.reregistrations, 1);
    assert_int_equal(bed->model->counters.sets[ATTR_SWITCH_INFO], 0);
}

static void a_reregistration_that_is_lost_is_sent_again_even_by_a_successor(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    testbed_add_host(bed, &vport->port);
    start(ON, NULL);
    for (unsigned failovers = 1; failovers <= 2; failovers++) {
        model_fail_sets(host(0)->node, ATTR_VIRTUALIZATION_INFO, MODEL_DROPS_SETS);
        vport->port.reregistrations = 0;
        for (unsigned i = 0; i < failovers; i++) {
            struct machine *former = testbed_master(bed);

            machine_kill(former);
            testbed_run(bed, 2 * SECOND);
            machine_start(former);
            testbed_run(bed, 5 * SECOND);
        }
        assert_int_equal(vport->port.reregistrations, 0);
        model_fail_sets(host(0)->node, 0, MODEL_TAKES_SETS);
        calm();
        assert_within(bed, 20 * SECOND, vport->port.reregistrations == 1);
    }
}

static void guests_on_a_managers_port_are_served_whoever_leads(void **state UNUSED)
{
    for (unsigned i = 0; i < 2; i++) {
        struct model_vport *vport = model_add_vport(bed->machines[0].port, 1 + i, GUEST(i));

        vport->needs_lid = i;
        testbed_add_host(bed, &vport->port);
    }
    start(ON "master_sm_lid 100", NULL);
    for (int i = 0; i < 2; i++) {
        assert_true(machine_hand_over(testbed_master(bed), NULL));
        calm();
    }
    assert_int_equal(master_fabric()->alarms.count, 0);
}

static void a_table_that_another_has_changed_is_mended_in_time(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    start(ON "sweep_interval 1", RED);
    vport->port.pkeys[100] = 0x8077;
    assert_within(bed, 2 * 256 * SECOND, !holds_pkey(&vport->port, 0x8077));
}

static void with_a_moving_lid_a_guest_is_told_nothing(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    testbed_add_host(bed, &vport->port);
    start(ON "master_sm_lid 100", NULL);
    vport->port.sets = host(0)->virtualization->sets = 0;
    fail_over();
    assert_int_equal(vport->port.sets + host(0)->virtualization->sets, 0);
}

static void a_successor_finishes_a_guest_that_was_half_set_up(void **state UNUSED)
{
    model_virtualize(host(0));
    start(ON, RED);

    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));
    assert_within(bed, SECOND, vport->port.sets > 0);

    uint16_t lid = lids_of(master_fabric(), GUEST(1)).lid;
    fail_over();
    assert_true(is_served(vport) && holds_pkey(host(0)->peer, 0x8010));
    assert_int_equal(vport->own_lid, lid);
}

static void zero_leaves_ports_as_they_are_and_one_disables_them(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    start(ON, RED);
    vport->port.sets = host(0)->virtualization->sets = 0;
    apply("virt_enabled 0", RED);
    assert_int_equal(vports_count(master_fabric()), 0);
    assert_int_equal(vport->port.sets + host(0)->virtualization->sets, 0);
    apply(ON, RED);
    assert_true(is_served(vport));
    assert_int_equal(vport->port.sets, 0);
    apply("virt_enabled 1", RED);
    assert_int_equal(model_state(&vport->port), PORT_DOWN);
    assert_int_equal(vports_count(master_fabric()) + master_fabric()->alarms.count, 0);
}

static void they_wait_for_a_member_that_has_never_been_heard(void **state UNUSED)
{
    struct model_vport *vport = model_add_vport(host(0), 1, GUEST(1));

    policy_free(bed->machines->policy);
    bed->machines->policy = policy_from_text(ON, NULL, NULL);
    machine_start(bed->machines);
    calm();
    assert_true(alarm_says("vports-waiting", "cannot be used yet"));
    assert_int_equal(host(0)->virtualization->sets, 0);
    machine_start(&bed->machines[1]);
    calm();
    assert_true(is_served(vport) && !alarm_says("vports-waiting", ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUESTS_TEST(by_default_nothing_is_written_or_polled),
        GUESTS_TEST(only_ports_with_room_are_polled_and_a_settled_one_gets_no_set),
        GUESTS_TEST(lids_are_given_where_required_and_routed_as_the_ports_own),
        GUESTS_TEST(pkeys_follow_the_guid_and_the_switch_port_admits_them_all),
        GUESTS_TEST(activation_waits_for_pkeys_routes_and_every_disk),
        GUESTS_TEST(a_refused_table_keeps_the_guest_down_until_it_is_taken),
        GUESTS_TEST(firmware_that_wants_arming_gets_it),
        GUESTS_TEST(traps_are_followed_at_once_and_lost_ones_by_the_next_sweep),
        GUESTS_TEST(a_change_just_before_the_flag_is_cleared_is_not_missed),
        GUESTS_TEST(guests_return_with_their_host),
        GUESTS_TEST(a_takeover_writes_nothing_to_a_guest_and_tells_it_as_it_tells_hosts),
        GUESTS_TEST(a_reregistration_that_is_lost_is_sent_again_even_by_a_successor),
        GUESTS_TEST(guests_on_a_managers_port_are_served_whoever_leads),
        GUESTS_TEST(a_table_that_another_has_changed_is_mended_in_time),
        GUESTS_TEST(with_a_moving_lid_a_guest_is_told_nothing),
        GUESTS_TEST(a_successor_finishes_a_guest_that_was_half_set_up),
        GUESTS_TEST(zero_leaves_ports_as_they_are_and_one_disables_them),
        GUESTS_TEST(they_wait_for_a_member_that_has_never_been_heard),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
