#include "smd/features/forwarding/phases.h"
#include "smd/manager/sm.h"
#include "tests/support/sweep_rig.h"

static void a_takeover_only_points_ports_at_the_new_master(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "qos TRUE");
    rig_move(rig, rig_host(rig, 1));
    rig->hold_commits = true;
    sweep_lead(rig->sweep, false);
    assert_true(sweep_is_serving(rig->sweep));
    rig_run_for(rig, 10 * MSEC);
    assert_int_equal(rig->moves, 1);

    rig->hold_commits = false;
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->moves, 1);
    assert_int_equal(rig->arrivals + rig->departures, 0);
    assert_int_equal(rig->model->counters.all_sets, 9 + 5);
    assert_int_equal(rig->model->counters.gets[ATTR_NODE_DESCRIPTION], 0);
    assert_true(rig->model->counters.all_gets < 2 * (9 + 5));
    for (size_t i = 0; i < 9; i++) {
        assert_int_equal(rig_host(rig, i)->reregistrations, 1);
        assert_int_equal(ib_get(rig_published(rig, rig_host(rig, i))->info, PI_SM_LID),
                         model_lid(rig->port));
    }
}

static void assert_same_port(const struct port *copy, const struct port *port)
{
    assert_memory_equal(copy->info, port->info, PORT_INFO_SIZE);
    assert_int_equal(copy->peer ? port_subject(copy->peer) : 0,
                     port->peer ? port_subject(port->peer) : 0);
}

static void assert_ready(struct sweep *standby, const struct topology *published)
{
    size_t count, copies;
    struct node *const *nodes = topology_nodes(published, &count);

    assert_true(sweep_get_ready(standby));
    topology_nodes(sweep_view(standby), &copies);
    assert_int_equal(copies, count);
    for (size_t i = 0; i < count; i++) {
        const struct node *copy = topology_node(sweep_view(standby), nodes[i]->guid);

        assert_non_null(copy);
        for (unsigned number = 0; number <= copy->port_count; number++)
            assert_same_port(&copy->ports[number], &nodes[i]->ports[number]);
    }
}

static void a_standby_keeps_its_view_equal_to_the_replica(void **state)
{
    struct sweep_rig *rig = *state;
    struct sm *sm = sm_new(&(struct sm_env){.fabric = rig->fabric});
    struct sweep *standby = sm->sweep;

    rig_bring_up_tree(rig, NULL);
    assert_ready(standby, rig->fabric->topology);
    uint64_t version = topology_version(sweep_view(standby));
    assert_ready(standby, rig->fabric->topology);
    assert_int_equal(topology_version(sweep_view(standby)), version);

    struct model_port *link = rig_link(rig, 1, 3);
    model_cut(link);
    model_power(rig_host(rig, 8)->node, false);
    rig_settle(rig);
    assert_ready(standby, rig->fabric->topology);
    assert_null(topology_port(sweep_view(standby), rig_host(rig, 8)->guid));

    model_mend(link);
    model_power(rig_host(rig, 8)->node, true);
    rig_settle(rig);
    assert_ready(standby, rig->fabric->topology);
    assert_non_null(topology_port(sweep_view(standby), rig_host(rig, 8)->guid)->peer);
    sm_free(sm);
}

static void a_takeover_copies_only_what_changed_since_it_got_ready(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_move(rig, rig_host(rig, 1));
    assert_true(sweep_get_ready(rig->sweep));

    /* Marks that only the copies bear. */
    struct node *kept = topology_port(sweep_view(rig->sweep), rig_host(rig, 4)->guid)->node;
    kept->description[0] = '*';
    topology_port(sweep_view(rig->sweep), rig_host(rig, 5)->guid)->node->description[0] = '*';
    struct node renamed = *rig_published(rig, rig_host(rig, 5))->node;
    renamed.description[0] = '+';
    topology_publish(rig->fabric, &renamed);

    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->model->counters.all_sets, 9 + 5);
    assert_int_equal(rig_published(rig, rig_host(rig, 4))->node->description[0], '*');
    assert_int_equal(rig_published(rig, rig_host(rig, 5))->node->description[0], '+');
}

static void a_takeover_keeps_what_was_changed_behind_its_back(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    ib_set(rig_host(rig, 4)->info, PI_VL_HIGH_LIMIT, 77);
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    ib_set(rig_host(rig, 4)->info, PI_M_KEY_VIOLATIONS, 3);
    rig_lead(rig, rig_host(rig, 1), false);
    assert_int_equal(ib_get(rig_host(rig, 4)->info, PI_VL_HIGH_LIMIT), 77);
    assert_int_equal(ib_get(rig_host(rig, 4)->info, PI_M_KEY_VIOLATIONS), 3);
    assert_int_equal(ib_get(rig_host(rig, 5)->info, PI_M_KEY_VIOLATIONS), 0);

    ib_set(rig_host(rig, 5)->info, PI_VL_HIGH_LIMIT, 78);
    rig_lead(rig, rig_host(rig, 0), true);
    assert_int_equal(ib_get(rig_host(rig, 5)->info, PI_VL_HIGH_LIMIT), 78);
}

/* A bit for each host whose PortInfo was read before it was pointed at the new master. */
static enum model_fate note_reads(struct sweep_rig *rig, const struct model_smp *smp)
{
    for (unsigned i = 0; i < 9; i++)
        if (smp->node == rig_host(rig, i)->node && smp->attribute == ATTR_PORT_INFO &&
            smp->method == METHOD_GET && rig_host(rig, i)->reregistrations == 0)
            rig->countdown |= 1U << i;
    return MODEL_DELIVER;
}

static void only_hosts_that_no_switch_vouches_for_are_read_first(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_move(rig, rig_host(rig, 1));
    model_power(rig_host(rig, 8)->node, false);
    model_run_for(rig->model, SECOND);
    rig->fate = note_reads;
    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->countdown, 1 << 1 | 1 << 2 | 1 << 5); /* its own, and that leaf's */
}

static void hosts_that_swapped_cables_unseen_keep_their_lids(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    struct model_port *one = rig_host(rig, 4), *other = rig_host(rig, 7);
    struct model_port *ones = one->peer, *others = other->peer;
    uint16_t lids[] = {model_lid(one), model_lid(other)};

    rig_move(rig, rig_host(rig, 1));
    model_disconnect(one);
    model_disconnect(other);
    model_connect(one, others);
    model_connect(other, ones);
    model_run_for(rig->model, SECOND);
    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(model_lid(one), lids[0]);
    assert_int_equal(model_lid(other), lids[1]);
}

static void get_wholly_ready(struct sweep_rig *rig)
{
    for (unsigned calls = 0; calls < 3; calls++)
        while (!sweep_get_ready(rig->sweep))
            continue;
}

static void a_standby_plans_the_move_of_the_lid(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "master_sm_lid 2");
    rig_move(rig, rig_host(rig, 4));
    rig_clear_counts(rig);
    uint64_t written = rig->written;
    get_wholly_ready(rig);
    assert_int_equal(rig->job_count, 1);
    assert_int_equal(rig->written, written);
    rig_run_for(rig, 10 * MSEC);
    assert_int_equal(rig->model->counters.all_gets + rig->model->counters.all_sets, 0);

    const struct forwarding_state *forwarding = rig->sm->state[FEATURE_FORWARDING];
    assert_int_equal(forwarding->move.plan->state, PLAN_FINISHED);
    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->jobs_run, 1);
    assert_ptr_equal(model_trace(rig_host(rig, 8), 2), rig_host(rig, 4));
}

static void a_plan_is_dropped_if_the_fabric_has_changed(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "master_sm_lid 2");
    for (size_t spine = 3; spine <= 4; spine++) {
        struct model_port *link = rig_link(rig, 1, spine), *port = rig_host(rig, spine);

        rig_move(rig, port);
        get_wholly_ready(rig);
        model_cut(link);
        model_run_for(rig->model, SECOND);
        sweep_lead(rig->sweep, false);
        rig_settle(rig);
        rig_judge(rig);
        assert_ptr_equal(model_trace(rig_host(rig, 8), 2), port);
        model_mend(link);
        rig_settle(rig);
    }
}

static void changes_while_there_was_no_master_are_found(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_move(rig, rig_host(rig, 1));
    model_power(rig_host(rig, 0)->node, false);
    model_cut(rig_link(rig, 1, 3));
    model_reboot(rig_host(rig, 8)->node);
    model_run_for(rig->model, SECOND);
    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->moves, 1);
    assert_int_equal(rig->departures, 2);
    assert_int_equal(rig->arrivals, 1);
}

static void cut_a_link_once(struct sweep_rig *rig, const struct model_smp *smp UNUSED)
{
    rig->after_set = NULL;
    model_cut(rig_link(rig, 2, 4));
}

static void a_change_whose_trap_went_to_the_old_master_is_found(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig->model->lose_traps = rig->disorderly = true;
    rig->after_set = cut_a_link_once;
    rig_lead(rig, rig_host(rig, 1), false);
    assert_null(rig_published(rig, rig_link(rig, 2, 4))->peer);
}

static void a_successor_finishes_a_repair_from_any_point(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig->after_set = rig_stop_at_countdown;
    for (unsigned sets = 1;; sets++) {
        rig->countdown = sets;
        model_reboot(model_switch(rig->model, 2));
        rig_settle(rig);

        bool finished = !rig->stop;
        rig->countdown = 0;
        rig_lead(rig, rig_host(rig, sets % 2), false);
        rig_judge(rig);
        if (finished)
            break;
    }
}

static void a_moving_lid_leaves_hosts_alone(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "master_sm_lid 2");
    assert_int_equal(model_lid(rig_host(rig, 0)), 2);
    uint16_t home = lids_of(rig->fabric, rig_host(rig, 0)->guid).lid;
    uint16_t next_home = model_lid(rig_host(rig, 1));

    rig_lead(rig, rig_host(rig, 1), false);
    rig_judge(rig);
    assert_int_equal(model_lid(rig_host(rig, 1)), 2);
    assert_int_equal(model_lid(rig_host(rig, 0)), home);
    assert_int_equal(rig_sets(rig, ATTR_PORT_INFO), 2);
    assert_int_equal(rig->model->counters.reregistrations, 0);
    assert_int_equal(rig->moves, 1);

    /* The port that returns with the LID is renumbered before it is used. */
    model_cut(rig_host(rig, 1));
    rig_lead(rig, rig_host(rig, 0), false);
    model_mend(rig_host(rig, 1));
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(model_lid(rig_host(rig, 1)), next_home);
}

static void doubt_makes_every_host_reregister(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_switch(rig->model, 1)->lft[model_lid(rig_host(rig, 5))] = LFT_NO_PORT;
    for (unsigned times = 1; times <= 2; times++) {
        sweep_verify(rig->sweep);
        rig_settle(rig);
        rig_judge(rig);
        assert_int_equal(rig->verifications, times);
        for (size_t i = 0; i < 9; i++)
            assert_int_equal(rig_host(rig, i)->reregistrations, times);
    }
}

static void hosts_that_another_manager_took_are_won_back(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_lead(rig, rig_host(rig, 0), false);
    rig_clear_counts(rig);
    ib_set(rig_host(rig, 7)->info, PI_SM_LID, 999);
    rig_run_for(rig, 15 * SECOND);
    rig_judge(rig);
    assert_int_equal(rig->discoveries, 1);
    assert_int_equal(rig->model->counters.reregistrations, 1);
}

static enum model_fate lose_host_sets(struct sweep_rig *rig, const struct model_smp *smp)
{
    if (smp->node != rig_host(rig, 4)->node || smp->method != METHOD_SET || rig->countdown == 0)
        return MODEL_DELIVER;
    return rig->countdown-- > 4 ? MODEL_LOSE_REQUEST : MODEL_LOSE_ANSWER;
}

static void a_set_that_times_out_is_read_back_and_repeated(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig->fate = lose_host_sets;
    rig->countdown = 8;
    rig_lead(rig, rig_host(rig, 1), false);
    rig_judge(rig);
    assert_int_equal(rig->countdown, 0);
    assert_true(rig_host(rig, 4)->reregistrations > 0);
    assert_false(rig_published(rig, rig_host(rig, 4))->owes_reregistration);
}

static void a_master_that_is_cut_off_publishes_nothing(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    uint64_t written = rig->written;
    model_cut(rig->port);
    rig_run_for(rig, 5 * SECOND);
    assert_true(sweep_status(rig->sweep).isolated);
    assert_int_equal(rig->discoveries, 1);

    rig_move(rig, rig->port);
    sweep_lead(rig->sweep, true);
    rig_run_for(rig, 5 * SECOND);
    assert_true(sweep_status(rig->sweep).isolated);
    assert_false(sweep_is_serving(rig->sweep));
    assert_int_equal(rig->written, written);

    model_mend(rig->port);
    rig_run_for(rig, SECOND);
    assert_false(sweep_status(rig->sweep).isolated);
    rig_judge(rig);
}

static void a_master_behind_a_silent_switch_publishes_nothing(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    uint64_t written = rig->written;
    rig->port->peer->node->silent = true;
    rig_run_for(rig, 5 * SECOND);
    assert_true(sweep_status(rig->sweep).isolated);
    assert_int_equal(rig->written, written);

    rig->port->peer->node->silent = false;
    rig_run_for(rig, 2 * SECOND);
    assert_false(sweep_status(rig->sweep).isolated);
    assert_int_equal(rig->model->counters.all_sets, 0);
}

static void a_tenure_that_begins_behind_a_silent_switch_ends_well(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    for (size_t in_doubt = 0; in_doubt < 2; in_doubt++) {
        struct model_port *port = rig_host(rig, 1 + in_doubt);

        rig_move(rig, port);
        port->peer->node->silent = true;
        sweep_lead(rig->sweep, in_doubt);
        rig_run_for(rig, 5 * SECOND);
        assert_true(sweep_status(rig->sweep).isolated);

        port->peer->node->silent = false;
        rig_run_for(rig, 2 * SECOND);
        rig_settle(rig);
        rig_judge(rig);
        assert_int_equal(ib_get(port->peer->node->switch_info, SI_LINEAR_TOP), 9 + 5);
    }
}

static void a_new_manager_shows_in_the_view(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_attach_sm(rig_host(rig, 5), NULL, NULL);
    rig_settle(rig);
    assert_int_equal(rig->discoveries, 1);
    assert_true(port_capabilities(topology_port(sweep_view(rig->sweep), rig_host(rig, 5)->guid)) &
                CAP_IS_SM);
}

static void show_manager_without_trap(struct model_port *port)
{
    ib_set(port->info, PI_CAPABILITIES, ib_get(port->info, PI_CAPABILITIES) | CAP_IS_SM);
}

/* A port need not repeat the trap that went to the dead master. Then only a Set's answer tells. */
static void a_manager_that_started_while_there_was_no_master_is_noticed(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    show_manager_without_trap(rig_host(rig, 1));
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    rig_move(rig, rig_host(rig, 1));
    show_manager_without_trap(rig_host(rig, 0));
    show_manager_without_trap(rig_host(rig, 5));
    rig_clear_counts(rig);
    sweep_lead(rig->sweep, false);
    rig_settle(rig);
    assert_int_equal(rig->discoveries, 1);
}

static enum model_fate count_switch_port_reads(struct sweep_rig *rig, const struct model_smp *smp)
{
    for (size_t i = 0; i < 5; i++)
        rig->countdown += smp->node == model_switch(rig->model, i) && smp->method == METHOD_GET &&
                          smp->attribute == ATTR_PORT_INFO && (uint8_t)smp->modifier > 0;
    return MODEL_DELIVER;
}

static void a_request_that_only_waits_its_turn_casts_no_doubt_on_its_route(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    for (size_t i = 0; i < 5; i++)
        model_switch(rig->model, i)->smp_time = 60 * MSEC;
    rig->fate = count_switch_port_reads;
    rig_apply(rig, "max_wire_smps 1", NULL);
    rig_move(rig, rig_host(rig, 0));
    sweep_lead(rig->sweep, true);
    while (rig->verifications == 0 && model_now(rig->model) < 60 * SECOND)
        rig_run_for(rig, MSEC);
    assert_int_equal(rig->verifications, 1);
    /* To find each port, and again once PortStateChange is cleared. */
    assert_in_range(rig->countdown, 1, 2 * (3 * 5 + 2 * 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_takeover_only_points_ports_at_the_new_master),
        RIG_TEST(a_standby_keeps_its_view_equal_to_the_replica),
        RIG_TEST(a_takeover_copies_only_what_changed_since_it_got_ready),
        RIG_TEST(a_takeover_keeps_what_was_changed_behind_its_back),
        RIG_TEST(only_hosts_that_no_switch_vouches_for_are_read_first),
        RIG_TEST(hosts_that_swapped_cables_unseen_keep_their_lids),
        RIG_TEST(a_standby_plans_the_move_of_the_lid),
        RIG_TEST(a_plan_is_dropped_if_the_fabric_has_changed),
        RIG_TEST(changes_while_there_was_no_master_are_found),
        RIG_TEST(a_change_whose_trap_went_to_the_old_master_is_found),
        RIG_TEST(a_successor_finishes_a_repair_from_any_point),
        RIG_TEST(a_moving_lid_leaves_hosts_alone),
        RIG_TEST(doubt_makes_every_host_reregister),
        RIG_TEST(hosts_that_another_manager_took_are_won_back),
        RIG_TEST(a_set_that_times_out_is_read_back_and_repeated),
        RIG_TEST(a_master_that_is_cut_off_publishes_nothing),
        RIG_TEST(a_master_behind_a_silent_switch_publishes_nothing),
        RIG_TEST(a_tenure_that_begins_behind_a_silent_switch_ends_well),
        RIG_TEST(a_new_manager_shows_in_the_view),
        RIG_TEST(a_request_that_only_waits_its_turn_casts_no_doubt_on_its_route),
        RIG_TEST(a_manager_that_started_while_there_was_no_master_is_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
