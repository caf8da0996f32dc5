/* A node that discovers the fabric and then leads need not discover it again. */
#include "tests/support/sweep_rig.h"

static void survey(struct sweep_rig *rig)
{
    rig_bring_up_tree(rig, NULL);
    rig_move(rig, rig_host(rig, 1));
    sweep_survey(rig->sweep);
    rig_run_for(rig, 100 * MSEC);
    assert_false(sweep_status(rig->sweep).busy);
    rig_clear_counts(rig);
}

static uint64_t nodes_discovered_in_doubt(struct sweep_rig *rig)
{
    sweep_lead(rig->sweep, true);
    rig_settle(rig);
    rig_judge(rig);
    return rig->model->counters.gets[ATTR_NODE_DESCRIPTION];
}

static void a_fresh_survey_is_used(void **state)
{
    survey(*state);
    assert_int_equal(nodes_discovered_in_doubt(*state), 0);
}

static void a_survey_is_void_once_another_master_has_published(void **state)
{
    struct sweep_rig *rig = *state;

    survey(rig);
    topology_withdraw(rig->fabric, rig_host(rig, 8)->node->guid);
    assert_int_equal(nodes_discovered_in_doubt(rig), 9 + 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_fresh_survey_is_used),
        RIG_TEST(a_survey_is_void_once_another_master_has_published),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
