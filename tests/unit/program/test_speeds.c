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

static const uint8_t widths[] = {1, 2, 4, 8, 12};
#define MODE_COUNT (SPEED_XDR * COUNT_OF(widths))

static struct link_mode nth_mode(size_t n)
{
    return (struct link_mode){SPEED_SDR + n / COUNT_OF(widths), widths[n % COUNT_OF(widths)]};
}

/* Host N supports the Nth mode, and the switch all of them. */
static void build_every_mode(struct sweep_rig *rig)
{
    model_build_star(rig->model, MODE_COUNT);
    model_node_support(model_switch(rig->model, 0), (struct link_mode){SPEED_XDR, 12});
    for (size_t i = 0; i < MODE_COUNT; i++) {
        rig_host(rig, i)->peer->fdr10 = VENDOR_SPEED_SUPPORTED | VENDOR_SPEED_ENABLED;
        model_node_support(rig_host(rig, i)->node, nth_mode(i));
    }
    for (size_t i = 0; i < rig->model->node_count; i++)
        rig->model->nodes[i]->device_id = 0x1003;
}

static void every_speed_comes_up_at_every_width(void **state)
{
    struct sweep_rig *rig = *state;

    build_every_mode(rig);
    rig_bring_up(rig, NULL);
    for (size_t i = 0; i < MODE_COUNT; i++)
        assert_link(rig, rig_host(rig, i), nth_mode(i));
}

static void a_switch_has_the_capabilities_of_its_port_0(void **state)
{
    struct sweep_rig *rig = *state;
    struct link_mode best = {SPEED_XDR, 2};

    model_build_star(rig->model, 2);
    for (size_t i = 0; i < rig->model->node_count; i++)
        model_node_support(rig->model->nodes[i], best);
    rig_bring_up(rig, NULL);

    const struct port *external = rig_published(rig, rig_host(rig, 1)->peer);
    assert_int_equal(ib_get(external->info, PI_CAPABILITIES), 0);
    assert_int_equal(ib_get(external->info, PI_CAPABILITIES2), 0);
    assert_link(rig, rig_host(rig, 1), best);
}

static void extended_speeds_are_set_only_where_both_ends_have_them(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 2);
    model_node_support(rig_host(rig, 1)->node, (struct link_mode){SPEED_QDR, 4});
    uint64_t before = ib_get(rig_host(rig, 1)->peer->info, PI_SPEED_EXT_ENABLED);
    rig_bring_up(rig, "force_link_speed_ext 1");
    assert_int_equal(ib_get(rig_host(rig, 0)->peer->info, PI_SPEED_EXT_ENABLED), 1);
    assert_int_equal(ib_get(rig_host(rig, 1)->peer->info, PI_SPEED_EXT_ENABLED), before);
    assert_int_not_equal(before, 1);

    rig_apply(rig, "force_link_speed_ext 0", NULL);
    rig_settle(rig);
    assert_int_equal(ib_get(rig_host(rig, 0)->peer->info, PI_SPEED_EXT_ENABLED), 1);
}

static void a_settled_fabric_gets_no_set_under_any_speed_policy(void **state)
{
    static const char *const policies[] = {
        "force_link_speed 15\nforce_link_speed_ext 31\nforce_link_width 255",
        "force_link_speed 0\nforce_link_speed_ext 0\nforce_link_speed_ext2 0\nforce_link_width 0",
        "force_link_speed 3\nforce_link_speed_ext 30\nforce_link_speed_ext2 6\nfdr10 2",
        "force_link_speed_ext 7\nforce_link_width 3",
    };
    struct sweep_rig *rig = *state;

    build_every_mode(rig);
    rig_bring_up(rig, NULL);
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        rig_apply(rig, policies[i], NULL);
        rig_settle(rig);
        rig_clear_counts(rig);
        /* Reserved bits are the device's to change. */
        for (size_t host = 0; host < MODE_COUNT; host++)
            rig_host(rig, host)->info[PORT_INFO_SIZE - 1] ^= 0x80;
        sweep_request(rig->sweep, false);
        rig_settle(rig);
        assert_true(rig->model->counters.gets[ATTR_PORT_INFO] >= 2 * MODE_COUNT);
        assert_int_equal(rig->model->counters.all_sets, 0);
    }
}

static void extended_speeds_are_read_with_the_modifier_bit(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 2);
    for (size_t i = 0; i < rig->model->node_count; i++)
        model_node_support(rig->model->nodes[i], (struct link_mode){SPEED_XDR, 4});
    model_node_support(rig_host(rig, 1)->node, (struct link_mode){SPEED_NDR, 2});
    rig_bring_up(rig, NULL);

    assert_link(rig, rig_host(rig, 0), (struct link_mode){SPEED_XDR, 4});
    assert_link(rig, rig_host(rig, 1), (struct link_mode){SPEED_NDR, 2});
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

static void enabled_speeds_and_widths_follow_the_policy(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    for (size_t i = 0; i < rig->model->node_count; i++)
        model_node_support(rig->model->nodes[i], (struct link_mode){SPEED_XDR, 4});
    model_node_support(rig_host(rig, 2)->node, (struct link_mode){SPEED_DDR, 4});
    rig_bring_up(rig, NULL);

    assert_int_equal(mode_after_retraining(rig, "force_link_speed_ext2 6").speed, SPEED_NDR);
    assert_int_equal(
        mode_after_retraining(rig, "force_link_speed_ext2 6\nforce_link_speed_ext 3").speed,
        SPEED_EDR);
    assert_int_equal(mode_after_retraining(rig, "force_link_speed_ext2 6\nforce_link_speed_ext 30\n"
                                                "force_link_speed 3\nfdr10 2")
                         .speed,
                     SPEED_DDR);
    assert_int_equal(mode_after_retraining(rig, "force_link_width 1").lanes, 1);

    struct link_mode restored = mode_after_retraining(rig, NULL);
    assert_int_equal(restored.speed, SPEED_XDR);
    assert_int_equal(restored.lanes, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_speed_comes_up_at_every_width),
        RIG_TEST(a_switch_has_the_capabilities_of_its_port_0),
        RIG_TEST(extended_speeds_are_set_only_where_both_ends_have_them),
        RIG_TEST(a_settled_fabric_gets_no_set_under_any_speed_policy),
        RIG_TEST(extended_speeds_are_read_with_the_modifier_bit),
        RIG_TEST(enabled_speeds_and_widths_follow_the_policy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
