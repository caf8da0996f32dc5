/* Devices that depart from the model's usual ones in the ways that real ones do. */
#include "tests/support/sweep_rig.h"

#define QOS "qos TRUE\nqos_swe_sl2vl 3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0"

/* As smpquery shows them for an InfiniScale IV switch and a ConnectX-3 adapter. */
#define SWITCH_CAPABILITIES 0x42500848
#define ADAPTER_CAPABILITIES 0x02514868

static void assert_stays_settled(struct sweep_rig *rig)
{
    rig_clear_counts(rig);
    sweep_request(rig->sweep, false);
    rig_run_for(rig, 15 * SECOND);
    rig_judge(rig);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void make_factory_new(struct model_node *node)
{
    bool is_switch = node->type == NODE_SWITCH;
    struct model_port *end = &node->ports[!is_switch];

    node->partition_cap = is_switch ? 8 : 128;
    model_node_support(node, (struct link_mode){is_switch ? SPEED_QDR : SPEED_FDR, 4});
    end->guid = node->guid;
    ib_set(end->info, PI_CAPABILITIES, is_switch ? SWITCH_CAPABILITIES : ADAPTER_CAPABILITIES);
    ib_set(end->info, PI_LID, LID_PERMISSIVE);
    if (!is_switch)
        return;
    ib_set(end->info, PI_VL_ARBITRATION_HIGH_CAP, 0);
    ib_set(end->info, PI_VL_ARBITRATION_LOW_CAP, 0);
    ib_set(node->switch_info, SI_LINEAR_TOP, LID_PERMISSIVE);
    ib_set(node->switch_info, SI_DEFAULT_MULTICAST_PRIMARY, LFT_NO_PORT);
    ib_set(node->switch_info, SI_DEFAULT_MULTICAST_OTHER, LFT_NO_PORT);
}

static void devices_come_up_from_their_power_on_values(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    for (size_t i = 0; i < rig->model->node_count; i++)
        make_factory_new(rig->model->nodes[i]);
    model_enhance_port0(model_switch(rig->model, 1));
    rig_bring_up(rig, QOS);
    assert_stays_settled(rig);
    rig_lead(rig, rig_host(rig, 4), false);
    assert_stays_settled(rig);
}

static void the_state_of_a_base_port_0_means_nothing(void **state)
{
    struct sweep_rig *rig = *state;
    struct error error;

    model_build_fat_tree(rig->model, 2, 3, 3);
    for (size_t i = 0; i < 3; i++)
        ib_set(model_switch(rig->model, i)->ports[0].info, PI_STATE, i);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_lead(rig, rig_host(rig, 4), false);
    assert_true(model_judge_reachable(rig->port, &error));
    assert_true(model_judge_sm_lid(rig->port, &error));
    assert_int_equal(rig->model->violations + rig->fabric->alarms.count, 0);
    assert_int_equal(rig->arrivals, 9 + 5);
}

static void an_adapter_may_be_cabled_to_itself(void **state)
{
    struct sweep_rig *rig = *state;
    struct model_node *adapter = model_add_adapter(rig->model, 0, 2);

    model_connect(&adapter->ports[1], &adapter->ports[2]);
    rig_bring_up(rig, NULL);
    assert_stays_settled(rig);
}

static void only_an_enhanced_port_0_gets_an_sl_to_vl_table(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    model_enhance_port0(model_switch(rig->model, 1));
    rig_bring_up(rig, QOS);
    assert_null(model_switch(rig->model, 0)->ports[0].sl_to_vl);
    assert_int_equal(model_vl(model_switch(rig->model, 1)->ports, 2, 1), 1);
}

static void a_switch_that_refuses_one_mapping_for_all_gets_each(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    model_switch(rig->model, 1)->refuses_optimized_mapping = true;
    rig_bring_up(rig, QOS);
    const struct model_port *exit = rig_link(rig, 1, 3);
    for (uint8_t entry = 0; entry <= exit->node->port_count; entry++)
        assert_int_equal(model_vl(exit, entry, 1), 2);
    assert_stays_settled(rig);
}

static enum model_fate lose_mappings(struct sweep_rig *rig, const struct model_smp *smp)
{
    return smp->attribute == ATTR_SL_TO_VL && smp->node == rig_host(rig, 1)->node
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

/* The SA would otherwise serve a mapping that was never read or written. */
static void a_mapping_that_is_lost_is_not_published(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig->fate = lose_mappings;
    rig_apply(rig, QOS, NULL);
    rig_lead(rig, rig_host(rig, 0), true);
    assert_non_null(rig_published(rig, rig_host(rig, 2))->qos);
    assert_null(rig_published(rig, rig_host(rig, 1))->qos);
}

static void a_switch_that_refuses_its_multicast_top_still_forwards(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    model_switch(rig->model, 1)->refuses_multicast_top = true;
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    assert_int_equal(rig_logged(rig, "refuses SwitchInfo with a MulticastFDBTop"), 1);
    assert_int_not_equal(ib_get(model_switch(rig->model, 0)->switch_info, SI_MULTICAST_TOP), 0);
    assert_stays_settled(rig);

    rig_lead(rig, rig_host(rig, 4), false);
    model_cut(rig_link(rig, 1, 3));
    rig_settle(rig);
    assert_stays_settled(rig);
}

static void a_port_that_refuses_other_speeds_comes_up_at_its_own(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    struct model_port *host = rig_host(rig, 4);
    host->node->refuses_modes = host->peer->node->refuses_modes = true;
    ib_set(host->info, PI_WIDTH_ENABLED, 2);
    ib_set(host->peer->info, PI_WIDTH_ENABLED, 2);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    assert_int_equal(rig_logged(rig, "refuses a change of its enabled speeds or widths"), 2);
    assert_stays_settled(rig);

    host->node->refuses_modes = host->peer->node->refuses_modes = false;
    rig_apply(rig, "force_link_width 1", NULL);
    rig_settle(rig);
    assert_int_equal(ib_get(host->info, PI_WIDTH_ENABLED), 1);
}

static void answers_that_take_longer_than_the_timeout_are_heard(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    rig_host(rig, 1)->node->smp_time = 250 * MSEC;
    rig_host(rig, 1)->node->smp_buffers = 1;
    rig_lead(rig, rig_host(rig, 0), true);
    rig_run_for(rig, 20 * SECOND);
    rig_judge(rig);
}

static void a_port_that_does_not_take_its_pkeys_is_not_brought_up(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 2);
    rig_apply(rig, NULL, "Default=0x7fff : ALL=full;\ntenant=0x12 : ALL=full;");
    model_fail_sets(rig_host(rig, 1)->node, ATTR_PKEY_TABLE, MODEL_IGNORES_SETS);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_run_for(rig, 5 * SECOND);
    assert_int_equal(model_state(rig_host(rig, 1)), PORT_INIT);
    assert_true(rig_logged(rig, "keeps losing or refusing its P_Key table") > 0);

    model_fail_sets(rig_host(rig, 1)->node, 0, MODEL_TAKES_SETS);
    rig_run_for(rig, 10 * SECOND);
    assert_stays_settled(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(devices_come_up_from_their_power_on_values),
        RIG_TEST(the_state_of_a_base_port_0_means_nothing),
        RIG_TEST(an_adapter_may_be_cabled_to_itself),
        RIG_TEST(only_an_enhanced_port_0_gets_an_sl_to_vl_table),
        RIG_TEST(a_switch_that_refuses_one_mapping_for_all_gets_each),
        RIG_TEST(a_mapping_that_is_lost_is_not_published),
        RIG_TEST(a_switch_that_refuses_its_multicast_top_still_forwards),
        RIG_TEST(a_port_that_refuses_other_speeds_comes_up_at_its_own),
        RIG_TEST(a_port_that_does_not_take_its_pkeys_is_not_brought_up),
        RIG_TEST(answers_that_take_longer_than_the_timeout_are_heard),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
