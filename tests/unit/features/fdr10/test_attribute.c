/* FDR10, through the vendor's attribute. */
#include "tests/support/sweep_rig.h"

static struct link_mode published_mode(const struct sweep_rig *rig, const struct model_port *port)
{
    struct speed_source source = port_speed_source(rig_published(rig, port));

    return link_mode_active(&source);
}

static void assert_link(const struct sweep_rig *rig, const struct model_port *host,
                        struct link_mode mode)
{
    assert_int_equal(model_state(host), PORT_ACTIVE);
    assert_int_equal(model_link_mode(host).speed, mode.speed);
    assert_int_equal(published_mode(rig, host).speed, mode.speed);
    assert_int_equal(published_mode(rig, host).lanes, mode.lanes);
    assert_int_equal(published_mode(rig, host->peer).speed, mode.speed);
    assert_int_equal(published_mode(rig, host->peer).lanes, mode.lanes);
}

static struct link_mode mode_after_retraining(struct sweep_rig *rig, const char *settings)
{
    rig_apply(rig, settings, NULL);
    rig_settle(rig);
    model_cut(rig_host(rig, 1));
    model_mend(rig_host(rig, 1));
    rig_settle(rig);
    rig_judge(rig);

    assert_link(rig, rig_host(rig, 1), model_link_mode(rig_host(rig, 1)));
    return published_mode(rig, rig_host(rig, 1));
}

static void fdr10_is_read_and_set_through_the_vendor_attribute(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 2);
    for (size_t i = 0; i < rig->model->node_count; i++) {
        model_node_support(rig->model->nodes[i], (struct link_mode){SPEED_FDR10, 4});
        rig->model->nodes[i]->device_id = 0x1003;
    }
    rig_bring_up(rig, NULL);
    rig_host(rig, 1)->peer->sharp_and_sls = 0x4003;
    assert_int_equal(mode_after_retraining(rig, "fdr10 2").speed, SPEED_QDR);
    assert_int_equal(rig_host(rig, 1)->peer->sharp_and_sls, 0x4003);
    assert_int_equal(mode_after_retraining(rig, "fdr10 1").speed, SPEED_FDR10);
}

static uint64_t sets_after(struct sweep_rig *rig, const char *settings)
{
    rig_clear_counts(rig);
    rig_apply(rig, settings, NULL);
    rig_run_for(rig, 5 * SECOND);
    return rig_sets(rig, ATTR_VENDOR_PORT_INFO);
}

static void a_port_that_refuses_is_asked_once_for_each_change(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 2);
    for (size_t i = 0; i < rig->model->node_count; i++) {
        model_node_support(rig->model->nodes[i], (struct link_mode){SPEED_FDR10, 4});
        rig->model->nodes[i]->device_id = 0; /* and so is not asked */
    }
    rig_host(rig, 1)->node->device_id = 0x1003;
    model_fail_sets(rig_host(rig, 1)->node, ATTR_VENDOR_PORT_INFO, MODEL_REFUSES_SETS);
    rig_bring_up(rig, NULL);

    assert_int_equal(sets_after(rig, "fdr10 2"), 1);
    assert_int_equal(rig_logged(rig, "refuses a change of FDR10"), 1);
    assert_int_equal(sets_after(rig, "fdr10 2\nsubnet_timeout 17"), 0);
    assert_int_equal(sets_after(rig, "fdr10 1"), 0);
    assert_int_equal(sets_after(rig, "fdr10 2"), 1);
    assert_int_equal(rig->fabric->alarms.count, 0);
    assert_int_equal(rig_published(rig, rig_host(rig, 1))->refused, 0);
    rig_judge(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(fdr10_is_read_and_set_through_the_vendor_attribute),
        RIG_TEST(a_port_that_refuses_is_asked_once_for_each_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
