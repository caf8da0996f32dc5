#include "tests/support/sweep_rig.h"

static void a_cold_fabric_comes_up(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    assert_int_equal(rig_logged(rig, "SUBNET UP"), 1);
    assert_int_equal(rig->arrivals, 9 + 5);
    assert_int_equal(rig->departures, 0);
    assert_int_equal(rig->moves, 1);
    assert_int_equal(rig->verifications, 1);
    assert_int_equal(rig->fabric->alarms.count, 0);
    assert_int_equal(rig->model->counters.refused_transitions, 0);
    for (size_t i = 0; i < 9; i++) {
        assert_int_equal(port_state(rig_published(rig, rig_host(rig, i))), PORT_ACTIVE);
        assert_false(rig_published(rig, rig_host(rig, i))->node->unsettled);
    }
}

/* Until a link has been probed, nobody knows whose buffer the probe will take. */
static void only_discovery_overflows_a_device_and_seldom(void **state)
{
    struct sweep_rig *rig = *state;
    const struct model_counters *counters = &rig->model->counters;

    model_build_fat_tree3(rig->model, 8, 6, 6);
    rig_move(rig, rig_host(rig, 0));
    sweep_survey(rig->sweep);
    rig_settle(rig);
    assert_true(counters->overflows * 100 < counters->all_gets);

    rig_clear_counts(rig);
    sweep_lead(rig->sweep, true);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(counters->overflows, 0);
    rig_lead(rig, rig_host(rig, 1), false);
    assert_int_equal(counters->overflows, 0);
}

static void discovery_reads_each_switch_once(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree3(rig->model, 8, 6, 6);
    rig_move(rig, rig_host(rig, 0));
    sweep_survey(rig->sweep);
    rig_settle(rig);

    size_t count, switches = 0;
    struct node *const *nodes = topology_nodes(sweep_view(rig->sweep), &count);
    for (size_t i = 0; i < count; i++)
        switches += nodes[i]->type == NODE_SWITCH;
    assert_int_equal(rig->model->counters.gets[ATTR_SWITCH_INFO], switches);
}

static void hosts_get_their_lids_leaf_by_leaf_wherever_the_master_is(void **state)
{
    struct sweep_rig *rig = *state;
    size_t pods = 4, width = 3;
    uint16_t last = 0;

    model_build_fat_tree3(rig->model, pods, width, width);
    rig_lead(rig, rig_host(rig, 16), true);
    rig_judge(rig);
    for (size_t leaf = 0, seen = 0; seen < pods * width * width; leaf++) {
        const struct model_node *node = model_switch(rig->model, leaf);

        for (const struct model_port *port = node->ports; port <= node->ports + node->port_count;
             port++) {
            if (!port->peer || port->peer->node->type == NODE_SWITCH)
                continue;
            assert_true(model_lid(port->peer) > last);
            last = model_lid(port->peer);
            seen++;
        }
    }
}

static void a_survey_writes_nothing_and_is_not_repeated(void **state)
{
    struct sweep_rig *rig = *state;
    size_t count;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_move(rig, rig_host(rig, 0));
    sweep_survey(rig->sweep);
    rig_settle(rig);
    topology_nodes(sweep_view(rig->sweep), &count);
    assert_int_equal(count, 9 + 5);
    assert_int_equal(rig->discoveries, 1);
    assert_int_equal(rig->model->counters.all_sets + rig->written, 0);

    rig_clear_counts(rig);
    sweep_lead(rig->sweep, true);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->model->counters.gets[ATTR_NODE_DESCRIPTION], 0);
}

static void nothing_is_set_while_held_or_uncommitted(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    rig_move(rig, rig_host(rig, 0));
    sweep_lead(rig->sweep, true);
    sweep_hold(rig->sweep, true);
    rig_run_for(rig, SECOND);
    assert_int_equal(rig->discoveries, 1);
    assert_int_equal(rig->written, 0);
    assert_false(sweep_is_serving(rig->sweep));

    rig->hold_commits = true;
    sweep_hold(rig->sweep, false);
    rig_run_for(rig, SECOND);
    assert_true(sweep_is_serving(rig->sweep));
    assert_int_equal(rig->model->counters.all_sets, 0);

    rig->hold_commits = false;
    rig_settle(rig);
    rig_judge(rig);
}

static void the_manager_may_sit_on_a_switch(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 2);
    ib_set(model_switch(rig->model, 3)->switch_info, SI_ENHANCED_PORT0, 1);
    ib_set(model_switch(rig->model, 3)->ports[0].info, PI_STATE, PORT_INIT);
    rig_lead(rig, model_switch(rig->model, 3)->ports, true);
    rig_judge(rig);
    assert_int_equal(model_state(rig->port), PORT_ACTIVE);
    rig_lead(rig, rig_host(rig, 1), false);
    rig_judge(rig);
}

static void the_manager_may_sit_on_either_port_of_an_adapter(void **state)
{
    struct sweep_rig *rig = *state;
    struct model_node *adapter = model_add_adapter(rig->model, 0, 2);

    model_build_fat_tree(rig->model, 1, 2, 1);
    model_join(adapter, model_switch(rig->model, 0));
    model_join(adapter, model_switch(rig->model, 1));
    rig_lead(rig, &adapter->ports[2], true);
    rig_judge(rig);
    rig_lead(rig, &adapter->ports[1], false);
    rig_judge(rig);

    model_cut(&adapter->ports[2]);
    rig_settle(rig);
    assert_null(rig_published(rig, &adapter->ports[2]));
    assert_non_null(rig_published(rig, &adapter->ports[1]));
    model_mend(&adapter->ports[2]);
    rig_settle(rig);
    rig_judge(rig);
}

static void two_adapters_need_no_switch(void **state)
{
    struct sweep_rig *rig = *state;

    model_join(model_add_adapter(rig->model, 0, 1), model_add_adapter(rig->model, 0, 1));
    rig_bring_up(rig, NULL);
}

static void a_cable_from_a_switch_to_itself_is_harmless(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    model_connect(&model_switch(rig->model, 0)->ports[4], &model_switch(rig->model, 0)->ports[5]);
    rig_bring_up(rig, NULL);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void an_idle_master_writes_nothing_anywhere(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_random(rig->model, 6, 5, 12);
    model_mix_speeds(rig->model);
    rig_bring_up(rig, "qos TRUE\nlmc 1");

    uint64_t written = rig->written;
    rig_run_for(rig, 60 * SECOND);
    assert_true(rig->model->counters.gets[ATTR_PKEY_TABLE] > 0);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_int_equal(rig->written, written);
    assert_int_equal(rig->discoveries, 0);
    assert_int_equal(rig->log_size, 0);

    sweep_request(rig->sweep, false);
    rig_settle(rig);
    assert_int_equal(rig->model->counters.all_sets, 0);
}

static void a_running_fabric_is_adopted_with_only_the_reregistration(void **state)
{
    struct sweep_rig *rig = *state;
    uint16_t lids[9];

    rig_bring_up_tree(rig, "qos TRUE");
    for (size_t i = 0; i < 9; i++)
        lids[i] = model_lid(rig_host(rig, i));
    rig_lose_store(rig);
    rig_apply(rig, "qos TRUE", NULL);
    rig_lead(rig, rig_host(rig, 4), true);
    rig_judge(rig);
    for (size_t i = 0; i < 9; i++) {
        assert_int_equal(model_lid(rig_host(rig, i)), lids[i]);
        assert_int_equal(rig_host(rig, i)->reregistrations, 1);
        assert_int_equal(rig_host(rig, i)->link_downs, 0);
    }
    assert_int_equal(rig_sets(rig, ATTR_PORT_INFO), 9 + 5);
    assert_int_equal(rig->model->counters.all_sets, 9 + 5 + rig_sets(rig, ATTR_LFT));
}

/* As if the firmware had no such fields. */
static enum model_fate discard_some_fields(struct sweep_rig *rig UNUSED,
                                           const struct model_smp *smp)
{
    if (smp->method == METHOD_SET && smp->attribute == ATTR_PORT_INFO) {
        ib_set((uint8_t *)smp->data, PI_SUBNET_TIMEOUT, 3);
        ib_set((uint8_t *)smp->data, PI_VL_STALL_COUNT, 1);
    }
    return MODEL_DELIVER;
}

static void values_that_do_not_stick_are_asked_for_once(void **state)
{
    struct sweep_rig *rig = *state;

    rig->fate = discard_some_fields;
    rig_bring_up_tree(rig, NULL);
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    assert_int_equal(rig->model->counters.all_sets, 0);
    rig_lead(rig, rig_host(rig, 1), false);
    assert_int_equal(rig->model->counters.all_sets, 9 + 5);
}

static void an_absent_host_keeps_its_lid_across_a_failover(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    uint16_t lid = model_lid(rig_host(rig, 5));
    model_power(rig_host(rig, 5)->node, false);
    rig_lead(rig, rig_host(rig, 1), false);
    assert_null(rig_published(rig, rig_host(rig, 5)));

    struct model_port *newcomer = model_add_host(model_switch(rig->model, 0));
    ib_set(newcomer->info, PI_LID, lid);
    model_cut(newcomer);
    model_mend(newcomer);
    rig_settle(rig);
    model_power(rig_host(rig, 5)->node, true);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(model_lid(rig_host(rig, 5)), lid);
}

static void an_active_port_wins_a_lid_from_an_absent_one(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    uint16_t lid = model_lid(rig_host(rig, 5)), other = model_lid(rig_host(rig, 6));
    rig_lose_store(rig);
    lids_set(rig->fabric, 0x1234, (struct lid_range){lid, 0});
    ib_set(rig_host(rig, 7)->info, PI_LID, other);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    assert_int_equal(model_lid(rig_host(rig, 5)), lid);
    assert_int_equal(lids_of(rig->fabric, 0x1234).lid, 0);
    assert_int_equal(rig_logged(rig, "LID clash"), 2);
}

static void a_switch_that_is_too_small_raises_an_alarm(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    ib_set(model_switch(rig->model, 0)->switch_info, SI_LINEAR_CAP, 64);
    ib_set(rig_host(rig, 2)->info, PI_LID, 100);
    rig->disorderly = true;
    rig_lead(rig, rig_host(rig, 0), true);
    assert_true(rig_alarm(rig, "switch-capacity"));
    assert_ptr_equal(model_trace(rig_host(rig, 1), model_lid(rig->port)), rig->port);
    assert_int_equal(rig->model->violations, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_cold_fabric_comes_up),
        RIG_TEST(only_discovery_overflows_a_device_and_seldom),
        RIG_TEST(discovery_reads_each_switch_once),
        RIG_TEST(hosts_get_their_lids_leaf_by_leaf_wherever_the_master_is),
        RIG_TEST(a_survey_writes_nothing_and_is_not_repeated),
        RIG_TEST(nothing_is_set_while_held_or_uncommitted),
        RIG_TEST(the_manager_may_sit_on_a_switch),
        RIG_TEST(the_manager_may_sit_on_either_port_of_an_adapter),
        RIG_TEST(two_adapters_need_no_switch),
        RIG_TEST(a_cable_from_a_switch_to_itself_is_harmless),
        RIG_TEST(an_idle_master_writes_nothing_anywhere),
        RIG_TEST(a_running_fabric_is_adopted_with_only_the_reregistration),
        RIG_TEST(values_that_do_not_stick_are_asked_for_once),
        RIG_TEST(an_absent_host_keeps_its_lid_across_a_failover),
        RIG_TEST(an_active_port_wins_a_lid_from_an_absent_one),
        RIG_TEST(a_switch_that_is_too_small_raises_an_alarm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
