/* Firmware that is not as inferred, and GUIDs that a hypervisor should not have chosen. */
#include "base/message.h"
#include "proto/vports.pb-c.h"
#include "smd/features/lids/lids.h"
#include "smd/features/vports/wire.h"
#include "tests/cluster/vports/guests.h"

#define RED "Default=0x7fff, ipoib: ALL=full; red=0x10: 0x5001=full;"

static void a_port_that_fails_the_check_is_left_alone_and_others_are_served(void **state UNUSED)
{
    struct model_vport *vports[4];

    for (size_t i = 0; i < COUNT_OF(vports); i++)
        vports[i] = model_add_vport(host(i), 1, GUEST(i));
    host(0)->virtualization->ignores_modifier = true;
    host(1)->virtualization->shows_wrong_state = true;
    host(2)->virtualization->shows_wrong_first = true;
    start(ON, RED);
    testbed_run(bed, 30 * SECOND);
    fail_over();
    assert_true(alarm_says("vports-unchecked", "index 1 shows the physical port's GUID"));
    assert_true(alarm_says("vports-unchecked", "shows another state"));
    assert_true(alarm_says("vports-unchecked", "index 0 does not show"));
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(vports[i]->port.sets, 0);
        /* Only Enable, and only where nothing was wrong before it. */
        assert_int_equal(host(i)->virtualization->sets, i < 2);
    }
    assert_true(is_served(vports[3]));

    host(0)->virtualization->ignores_modifier = false;
    assert_within(bed, 11 * SECOND, is_served(vports[0]));
    assert_false(alarm_says("vports-unchecked", "index 1 shows"));
}

static void a_later_failure_keeps_guests_running_and_the_switch_still_revokes(void **state UNUSED)
{
    struct model_vport *running = model_add_vport(host(0), 1, GUEST(1));

    start(ON, RED);
    running->port.sets = host(0)->virtualization->sets = 0;

    struct model_vport *twin = model_add_vport(host(0), 2, host(0)->guid);
    calm();
    apply(ON, "Default=0x7fff, ipoib: ALL=full;");
    fail_over();
    assert_true(alarm_says("vports-unchecked", "index 2") && is_served(running));
    assert_int_equal(running->port.sets + host(0)->virtualization->sets, 0);
    assert_false(holds_pkey(host(0)->peer, 0x8010));

    running->port.reregistrations = 0;
    model_plug_vport(twin, false);
    calm();
    assert_false(holds_pkey(&running->port, 0x8010));
    assert_int_equal(running->port.reregistrations, 1);
}

static void a_port_that_forgets_enable_is_asked_only_at_intervals(void **state UNUSED)
{
    model_virtualize(host(0))->forgets_enable = true;
    start(ON, NULL);
    testbed_run(bed, 30 * SECOND);
    assert_true(alarm_says("port-failing", "its virtual ports"));
    assert_in_range(host(0)->virtualization->sets, 2, 20);
}

static void the_established_holder_keeps_a_guid(void **state UNUSED)
{
    struct model_vport *holder = model_add_vport(host(1), 5, GUEST(1));

    model_virtualize(host(0));
    start(ON, RED);

    struct model_vport *refused[] = {
        model_add_vport(host(0), 1, 0),        model_add_vport(host(0), 2, 0),
        model_add_vport(host(0), 3, GUEST(1)), model_add_vport(host(0), 4, host(5)->guid),
        model_add_vport(host(1), 1, GUEST(1)),
    };
    struct model_vport *innocent = model_add_vport(host(0), 5, GUEST(5));
    calm();
    fail_over();
    assert_true(is_served(holder) && is_served(innocent));
    assert_true(alarm_says("vport-unserved", "has no GUID"));
    assert_true(alarm_says("vport-unserved", "another port holds"));
    assert_false(holds_pkey(host(0)->peer, 0x8010));
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(refused[i]->port.sets, 0);
        model_plug_vport(refused[i], false);
    }
    calm();
    assert_int_equal(master_fabric()->alarms.count, 0);
}

static void
a_refused_guid_that_is_mended_without_a_trap_is_seen_by_the_next_sweep(void **state UNUSED)
{
    struct model_vport *refused[] = {model_add_vport(host(0), 1, 0),
                                     model_add_vport(host(1), 1, host(5)->guid)};

    start(ON, NULL);

    uint64_t version = vports_version(master_fabric());
    bed->model->counters.all_sets = 0;
    testbed_run(bed, 30 * SECOND);
    assert_int_equal(vports_version(master_fabric()), version);
    assert_int_equal(bed->model->counters.all_sets, 0);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        refused[i]->port.guid = GUEST(i);
    assert_within(bed, 11 * SECOND, is_served(refused[0]) && is_served(refused[1]));
}

static void of_two_that_come_together_one_is_served(void **state UNUSED)
{
    struct model_vport *first = model_add_vport(host(0), 1, GUEST(1));
    struct model_vport *second = model_add_vport(host(0), 2, GUEST(1));
    struct model_vport *third = model_add_vport(host(1), 1, GUEST(1));

    start(ON, NULL);
    assert_int_equal(is_served(first) + is_served(second) + is_served(third), 1);
}

static void a_physical_port_that_comes_late_takes_its_guid_back(void **state UNUSED)
{
    struct model_vport *usurper = model_add_vport(host(0), 1, host(5)->guid);

    model_power(host(5)->node, false);
    start(ON, NULL);
    assert_true(is_served(usurper));
    model_power(host(5)->node, true);
    calm();
    assert_true(alarm_says("vport-unserved", "another port holds"));
    assert_int_equal(model_pkey(&usurper->port, 0), 0);
}

static void a_migrating_guest_keeps_its_lid_and_pkeys(void **state UNUSED)
{
    struct model_vport *here = model_add_vport(host(0), 1, GUEST(1));
    struct model_vport *there = model_add_vport(host(1), 7, GUEST(1));

    model_plug_vport(there, false);
    start(ON, RED);

    /* The new function comes first, and waits for the old one to go. */
    uint16_t lid = here->own_lid;
    model_plug_vport(there, true);
    assert_throughout(bed, SECOND, is_served(here) && there->port.sets == 0);
    model_plug_vport(here, false);
    assert_within(bed, 50 * MSEC, is_served(there));
    assert_int_equal(there->own_lid, lid);
    assert_true(holds_pkey(&there->port, 0x8010) && holds_pkey(host(1)->peer, 0x8010));
    assert_false(holds_pkey(host(0)->peer, 0x8010));

    /* On the way back, no trap tells that it has left. */
    calm();
    bed->model->lose_traps = true;
    model_plug_vport(there, false);
    testbed_run(bed, MSEC);
    bed->model->lose_traps = false;
    model_plug_vport(here, true);
    assert_within(bed, 50 * MSEC, is_served(here));
    assert_int_equal(here->own_lid, lid);
}

static void a_port_with_too_many_is_left_alone(void **state UNUSED)
{
    model_virtualize(host(0))->capacity = UINT16_MAX;
    for (unsigned i = 1; i <= VPORTS_PER_PORT_MAX; i++)
        model_add_vport(host(0), i, GUEST(i));
    start(ON, NULL);
    assert_int_equal(vports_count(master_fabric()), VPORTS_PER_PORT_MAX);
    assert_true(is_served(host(0)->virtualization->vports));

    struct model_vport *extra = model_add_vport(host(0), UINT16_MAX, GUEST(0));
    calm();
    assert_true(alarm_says("vports-unchecked", "more than 1024") && extra->port.sets == 0);
}

static struct model_vport *chatterer;

static enum model_fate chatter(void *context UNUSED, const struct model_smp *smp)
{
    if (smp->node == chatterer->port.node && smp->attribute == ATTR_VPORT_STATE)
        model_rename_vport(chatterer, "again");
    return MODEL_DELIVER;
}

static void
a_flood_of_traps_from_one_port_does_not_keep_others_from_being_polled(void **state UNUSED)
{
    chatterer = model_add_vport(host(0), 1, GUEST(1));
    model_virtualize(host(1));
    start(ON, NULL);
    bed->model->lose_traps = true;
    bed->model->trap_interval = 60 * SECOND;

    struct model_vport *unheard = model_add_vport(host(1), 1, GUEST(2));
    testbed_run(bed, MSEC);
    bed->model->lose_traps = false;
    bed->model->before_smp = chatter;
    model_rename_vport(chatterer, "first");
    assert_within(bed, 11 * SECOND, is_served(unheard));
    assert_true(bed->model->counters.traps_repressed > 50);
}

static void guests_that_are_renamed_together_are_all_read(void **state UNUSED)
{
    struct model_vport *vports[] = {model_add_vport(host(0), 1, GUEST(0)),
                                    model_add_vport(host(0), 2, GUEST(1))};

    start(ON, NULL);
    for (size_t i = 0; i < COUNT_OF(vports); i++) {
        bed->model->counters.traps_repressed = 0;
        model_rename_vport(vports[i], "vm");
        assert_within(bed, MSEC, bed->model->counters.traps_repressed > 0);
    }
    calm();
    for (size_t i = 0; i < COUNT_OF(vports); i++)
        assert_string_equal(vports_find(master_fabric(), GUEST(i))->description, "vm");
}

static enum model_fate ignore_descriptions(void *context UNUSED, const struct model_smp *smp)
{
    return smp->attribute == ATTR_VNODE_DESCRIPTION ? MODEL_LOSE_REQUEST : MODEL_DELIVER;
}

/* The whole round waits for each Get that is lost, and with it any repair of the fabric. */
static void a_port_that_ignores_descriptions_is_waited_for_only_once(void **state UNUSED)
{
    struct model_vport *last = NULL;

    model_virtualize(host(0));
    start(ON, NULL);
    bed->model->before_smp = ignore_descriptions;
    for (unsigned i = 1; i <= 64; i++)
        last = model_add_vport(host(0), i, GUEST(i));
    assert_within(bed, 3 * SECOND, is_served(last));
}

static void when_lids_run_out_a_guest_waits_and_takes_none_that_is_in_use(void **state UNUSED)
{
    struct model_vport *first = model_add_vport(host(0), 1, GUEST(0)), *last = first;

    host(0)->virtualization->capacity = 400;
    for (unsigned i = 2; i <= 400; i++)
        last = model_add_vport(host(0), i, GUEST(i));
    start(ON "lmc 7", NULL);
    assert_true(alarm_says("vport-unserved", "none is left"));
    assert_true(is_served(first) && model_state(&last->port) == PORT_INIT);
    for (struct model_vport *each = last; each; each = each->next)
        model_plug_vport(each, each == last || each->index <= 300);
    assert_within(bed, 11 * SECOND, is_served(last));
    assert_true(is_served(first));
}

static bool applies(State__VirtualPort *first, State__VirtualPort *second)
{
    State__VirtualPorts record = STATE__VIRTUAL_PORTS__INIT;
    uint8_t key[1 + KEY_GUID_SIZE] = {TABLE_VPORTS, 1};
    struct fabric *fabric = fabric_new(bed->machines->policy);

    record.ports = (State__VirtualPort *[]){first, second};
    record.n_ports = 2;

    struct bytes value = message_pack(&record.base);
    bool applied = fabric_apply(fabric, (struct bytes){key, sizeof(key)}, value);
    assert_int_equal(vports_count(fabric), applied ? 2 : 0);
    bytes_free(value);
    fabric_free(fabric);
    return applied;
}

static void a_malformed_record_is_refused(void **state UNUSED)
{
    State__VirtualPort first = STATE__VIRTUAL_PORT__INIT, bad[6];

    first.index = first.guid = first.pkey_capacity = 1;
    first.state = PORT_ACTIVE;

    State__VirtualPort second = first;
    second.index = second.guid = 2;
    assert_true(applies(&first, &second));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = second;
    bad[0].index = 1;
    bad[1].guid = 0;
    bad[2].lid = LID_MULTICAST_MIN;
    bad[3].state = PORT_ACTIVE + 1;
    bad[4].pkeys = (uint32_t[]){1, 2};
    bad[4].n_pkeys = 2;
    bad[5].description = (ProtobufCBinaryData){NODE_DESCRIPTION_SIZE + 1, (uint8_t[80]){0}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(applies(&first, &bad[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUESTS_TEST(a_port_that_fails_the_check_is_left_alone_and_others_are_served),
        GUESTS_TEST(a_later_failure_keeps_guests_running_and_the_switch_still_revokes),
        GUESTS_TEST(a_port_that_forgets_enable_is_asked_only_at_intervals),
        GUESTS_TEST(the_established_holder_keeps_a_guid),
        GUESTS_TEST(a_refused_guid_that_is_mended_without_a_trap_is_seen_by_the_next_sweep),
        GUESTS_TEST(of_two_that_come_together_one_is_served),
        GUESTS_TEST(a_physical_port_that_comes_late_takes_its_guid_back),
        GUESTS_TEST(a_migrating_guest_keeps_its_lid_and_pkeys),
        GUESTS_TEST(a_port_with_too_many_is_left_alone),
        GUESTS_TEST(a_flood_of_traps_from_one_port_does_not_keep_others_from_being_polled),
        GUESTS_TEST(guests_that_are_renamed_together_are_all_read),
        GUESTS_TEST(a_port_that_ignores_descriptions_is_waited_for_only_once),
        GUESTS_TEST(when_lids_run_out_a_guest_waits_and_takes_none_that_is_in_use),
        GUESTS_TEST(a_malformed_record_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
