/* Links that flap, and links that an operator cuts off. */
#include <stdio.h>

#include "base/log.h"
#include "smd/features/quarantine/quarantines.h"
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

static void a_flapping_link_is_held_out_until_it_is_calm(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_flap(rig_link(rig, 2, 4), 6, SECOND);
    rig_run_for(rig, 15 * SECOND);
    assert_non_null(quarantine_of(rig->fabric, rig_published(rig, rig_link(rig, 2, 4))));
    assert_null(quarantine_at(rig->fabric, 1));

    rig_lead(rig, rig_host(rig, 1), false);
    rig_run_for(rig, 100 * SECOND);
    assert_true(rig_alarm(rig, "quarantine"));
    assert_true(alarm_names_link(rig, rig_link(rig, 2, 4)));
    assert_int_equal(model_state(rig_link(rig, 2, 4)), PORT_INIT);
    assert_true(model_judge_reachable(rig->port, &(struct error){0}));

    rig_run_for(rig, 30 * SECOND);
    assert_null(quarantine_at(rig->fabric, 0));
    assert_false(rig_alarm(rig, "quarantine"));
    rig_judge(rig);
}

static void a_flapping_link_is_used_if_it_is_the_only_one(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_flap(rig_link(rig, 2, 4), 6, SECOND);
    rig_run_for(rig, 15 * SECOND);
    model_cut(rig_link(rig, 2, 3));
    rig_settle(rig);
    assert_non_null(quarantine_at(rig->fabric, 0));
    rig_judge(rig);
}

static void an_operator_cuts_a_host_off_and_lets_it_back(void **state)
{
    struct sweep_rig *rig = *state;
    struct error error;

    rig_bring_up_tree(rig, NULL);
    assert_false(quarantine_set(rig->fabric, rig_published(rig, model_switch(rig->model, 0)->ports),
                                true, "", &error));
    assert_true(
        quarantine_set(rig->fabric, rig_published(rig, rig_host(rig, 4)), true, "bad\033", &error));
    assert_string_equal(quarantine_at(rig->fabric, 0)->reason, "bad?");
    rig_settle(rig);
    rig_lead(rig, rig_host(rig, 1), true);
    assert_int_equal(model_state(rig_host(rig, 4)), PORT_INIT);
    assert_null(rig_published(rig, rig_host(rig, 4)));

    quarantine_lift(rig->fabric, quarantine_at(rig->fabric, 0));
    rig_settle(rig);
    rig_judge(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_flapping_link_is_held_out_until_it_is_calm),
        RIG_TEST(a_flapping_link_is_used_if_it_is_the_only_one),
        RIG_TEST(an_operator_cuts_a_host_off_and_lets_it_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
