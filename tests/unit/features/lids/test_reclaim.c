/* What happens when the unicast LIDs run out. */
#include "tests/support/sweep_rig.h"

#define RANGE 128
#define ABSENT_GUID UINT64_C(0x0002c90400000000)

/* With LMC 7. The ranges that are left go to ports that never come, as an import would do it. */
static void use_up_lids(struct sweep_rig *rig)
{
    for (unsigned lid = RANGE; lid < LID_UNICAST_MAX; lid += RANGE)
        if (!lids_holder(rig->fabric, lid))
            lids_set(rig->fabric, ABSENT_GUID + lid, (struct lid_range){lid, 7});
}

static uint16_t unplug(struct sweep_rig *rig, size_t host)
{
    uint16_t lid = model_lid(rig_host(rig, host));

    model_power(rig_host(rig, host)->node, false);
    rig_settle(rig);
    return lid;
}

static uint16_t add_host(struct sweep_rig *rig, size_t leaf)
{
    struct model_port *port = model_add_host(model_switch(rig->model, leaf));

    rig_settle(rig);
    return model_lid(port);
}

static void a_new_port_takes_the_lids_of_the_one_absent_longest(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "lmc 7");
    unplug(rig, 3);
    uint16_t first = unplug(rig, 8), second = unplug(rig, 4);
    model_power(rig_host(rig, 3)->node, true);
    rig_settle(rig);
    uint16_t third = unplug(rig, 3);
    use_up_lids(rig);

    assert_int_equal(add_host(rig, 0), first);
    assert_int_equal(rig_logged(rig, "absent longest"), 1);
    rig_lead(rig, rig_host(rig, 1), false);
    assert_int_equal(add_host(rig, 1), second);
    assert_int_equal(add_host(rig, 2), third);

    model_power(rig_host(rig, 8)->node, true);
    rig_settle(rig);
    assert_int_not_equal(model_lid(rig_host(rig, 8)), first);
    assert_false(rig_alarm(rig, "lids-exhausted"));
    rig_judge(rig);
}

/* One host more than there are ranges of 128. Returns the one that got none. */
static struct model_port *overfill(struct sweep_rig *rig)
{
    model_build_fat_tree(rig->model, 1, 2, LID_UNICAST_MAX / RANGE / 2 + 1);
    rig_apply(rig, "lmc 7", NULL);
    rig_lead(rig, rig_host(rig, 0), true);
    assert_true(rig_alarm(rig, "lids-exhausted"));

    size_t n = 0;
    while (model_lid(rig_host(rig, n)))
        n++;
    assert_int_equal(model_state(rig_host(rig, n)), PORT_INIT);
    assert_ptr_equal(model_trace(rig_host(rig, 1), model_lid(rig_host(rig, 2))), rig_host(rig, 2));
    assert_int_equal(rig->model->violations, 0);
    return rig_host(rig, n);
}

static void a_waiting_port_comes_up_when_another_leaves(void **state)
{
    struct sweep_rig *rig = *state;
    struct model_port *waiting = overfill(rig);
    uint16_t lid = unplug(rig, 2);

    assert_int_equal(model_lid(waiting), lid);
    assert_int_equal(model_state(waiting), PORT_ACTIVE);
    assert_false(rig_alarm(rig, "lids-exhausted"));
}

static void a_lower_lmc_ends_the_shortage(void **state)
{
    struct sweep_rig *rig = *state;
    struct model_port *waiting = overfill(rig);

    rig_apply(rig, "lmc 6", NULL);
    rig_settle(rig);
    assert_int_equal(model_state(waiting), PORT_ACTIVE);
    assert_false(rig_alarm(rig, "lids-exhausted"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_new_port_takes_the_lids_of_the_one_absent_longest),
        RIG_TEST(a_waiting_port_comes_up_when_another_leaves),
        RIG_TEST(a_lower_lmc_ends_the_shortage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
