/* Telling a moved cable from a duplicate GUID. */
#include <stdio.h>

#include "base/log.h"
#include "tests/support/sweep_rig.h"

/* Whether the one alarm names the node and the port at that end of a link. */
static bool alarm_names(const struct sweep_rig *rig, const struct model_port *port)
{
    char place[128];

    snprintf(place, sizeof(place), "\"%s\" port %u", port->node->description, port->number);
    return rig->fabric->alarms.count == 1 && strstr(rig->fabric->alarms.list[0].text, place);
}

static bool alarm_names_link(const struct sweep_rig *rig, const struct model_port *port)
{
    return alarm_names(rig, port) && alarm_names(rig, port->peer);
}

static void a_second_adapter_with_the_same_guid_is_held_out(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    struct model_port *first = rig_host(rig, 5), *twin = rig_host(rig, 3);
    model_power(twin->node, false);
    rig_settle(rig);
    model_set_guid(twin->node, first->node->guid);
    model_power(twin->node, true);
    rig_settle(rig);
    sweep_request(rig->sweep, false);
    rig_run_for(rig, 20 * SECOND);
    assert_int_equal(model_state(first), PORT_ACTIVE);
    assert_int_equal(model_state(twin), PORT_INIT);
    assert_int_equal(rig_published(rig, first)->peer_guid, first->peer->node->guid);
    assert_int_equal(rig_logged(rig, "is held out"), 1);
    assert_true(alarm_names_link(rig, first) && alarm_names(rig, twin->peer));

    model_power(first->node, false);
    rig_run_for(rig, 10 * SECOND);
    rig_judge(rig);
    assert_false(rig_alarm(rig, "duplicate-guid"));
}

static void a_second_switch_with_the_same_guid_is_held_out(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 1);
    model_set_guid(model_switch(rig->model, 2), model_switch(rig->model, 1)->guid);
    rig_lead(rig, rig_host(rig, 0), true);
    assert_true(rig_alarm(rig, "duplicate-guid"));
    assert_int_equal(model_state(rig_host(rig, 1)) + model_state(rig_host(rig, 2)),
                     PORT_ACTIVE + PORT_INIT);
    assert_int_equal(rig->model->violations, 0);
}

static void hosts_that_swap_cables_are_no_duplicates(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    struct model_port *a = rig_host(rig, 4), *b = rig_host(rig, 5);
    struct model_port *a_peer = a->peer, *b_peer = b->peer;
    uint16_t lid = model_lid(a);
    model_disconnect(a);
    model_disconnect(b);
    model_connect(a, b_peer);
    model_connect(b, a_peer);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(model_lid(a), lid);
    assert_int_equal(rig_logged(rig, "is held out"), 0);
}

/*
 * The spine's port is read late, so the leaf's find is checked by a probe back. That is lost, as
 * are its repeats. Only the second probe, which is the spine's own, gets through.
 */
static enum model_fate cross_the_probes(struct sweep_rig *rig, const struct model_smp *smp)
{
    const struct model_port *link = rig_link(rig, 1, 4);

    if (smp->attribute == ATTR_PORT_INFO && smp->node == link->peer->node &&
        (smp->modifier & 0xff) == link->peer->number && rig->countdown == 0)
        return MODEL_LOSE_REQUEST;
    if (smp->attribute != ATTR_NODE_INFO || smp->entry != link)
        return MODEL_DELIVER;
    return ++rig->countdown == 2 ? MODEL_DELIVER : MODEL_LOSE_REQUEST;
}

static void a_cable_that_is_found_from_both_ends_is_no_duplicate(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_cut(rig_link(rig, 1, 4));
    rig_settle(rig);
    rig->fate = cross_the_probes;
    model_mend(rig_link(rig, 1, 4));
    rig_settle(rig);
    assert_true(rig->countdown > 3);
    assert_int_equal(rig_logged(rig, "is held out"), 0);
    rig_judge(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_second_adapter_with_the_same_guid_is_held_out),
        RIG_TEST(a_second_switch_with_the_same_guid_is_held_out),
        RIG_TEST(a_cable_that_is_found_from_both_ends_is_no_duplicate),
        RIG_TEST(hosts_that_swap_cables_are_no_duplicates),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
