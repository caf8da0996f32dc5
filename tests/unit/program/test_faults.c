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

static void a_repair_reads_only_the_switches_concerned(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 6, 2);
    rig_bring_up(rig, NULL);
    unsigned far_gets = model_switch(rig->model, 4)->gets, host_gets = rig_host(rig, 2)->node->gets;
    usec_t start = model_now(rig->model);

    /* The SMPs to this leaf have been going over the link that fails. */
    model_cut(rig_link(rig, 2, 6));
    rig_settle(rig);
    rig_judge(rig);
    assert_true(model_now(rig->model) - start < 100 * MSEC);
    assert_int_equal(model_switch(rig->model, 4)->gets, far_gets);
    assert_int_equal(rig_host(rig, 2)->node->gets, host_gets);
    assert_int_equal(rig_sets(rig, ATTR_PORT_INFO), 0);
    assert_int_equal(rig_logged(rig, "link down"), 1);

    model_mend(rig_link(rig, 2, 6));
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig->arrivals + rig->departures, 0);
    assert_false(ib_get(model_switch(rig->model, 2)->switch_info, SI_PORT_STATE_CHANGE));
}

static void a_change_is_committed_before_its_evidence_is_cleared(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig->hold_commits = true;
    model_cut(rig_host(rig, 4));
    rig_run_for(rig, SECOND);
    assert_true(rig_published(rig, rig_host(rig, 4)->peer)->node->unsettled);
    assert_true(ib_get(rig_host(rig, 4)->peer->node->switch_info, SI_PORT_STATE_CHANGE));
    assert_int_equal(rig->departures, 1);
}

static void the_periodic_sweep_finds_what_no_trap_told(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "sweep_on_trap FALSE");
    model_cut(rig_host(rig, 4));
    rig_run_for(rig, 5 * SECOND);
    assert_non_null(rig_published(rig, rig_host(rig, 4)));
    rig_run_for(rig, 6 * SECOND);
    assert_null(rig_published(rig, rig_host(rig, 4)));
}

static void a_silent_newcomer_is_named_once_and_tried_again(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_host(rig, 4)->node->silent = true;
    rig_lead(rig, rig_host(rig, 0), true);
    assert_int_equal(model_state(rig_host(rig, 8)), PORT_ACTIVE);
    rig_run_for(rig, 60 * SECOND);
    assert_int_equal(rig_logged(rig, "does not answer"), 1);
    assert_true(rig_alarm(rig, "peer-silent"));
    assert_true(alarm_names(rig, rig_host(rig, 4)->peer));

    rig_host(rig, 4)->node->silent = false;
    rig_run_for(rig, 10 * SECOND);
    rig_judge(rig);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void a_host_that_falls_silent_keeps_its_place(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_host(rig, 4)->node->silent = true;
    rig_lead(rig, rig_host(rig, 1), true);
    rig_run_for(rig, 30 * SECOND);
    assert_int_equal(rig->verifications, 1);
    assert_int_equal(rig->departures, 0);
    assert_int_equal(port_lid(rig_published(rig, rig_host(rig, 4))), model_lid(rig_host(rig, 4)));
    assert_int_equal(rig_logged(rig, "does not answer"), 1);
    assert_true(alarm_names_link(rig, rig_host(rig, 4)));

    rig_host(rig, 4)->node->silent = false;
    rig_run_for(rig, 10 * SECOND);
    rig_judge(rig);
    assert_int_equal(rig_host(rig, 4)->reregistrations, 1);
}

static void nodes_that_lose_half_their_packets_come_up(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_host(rig, 4)->node->loss_percent = model_switch(rig->model, 2)->loss_percent = 50;
    rig->disorderly = true;
    rig_lead(rig, rig_host(rig, 0), true);
    rig_run_for(rig, 60 * SECOND);
    rig_judge(rig);
}

static void a_switch_that_answers_nothing_changes_no_route(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_switch(rig->model, 3)->silent = true;
    sweep_request(rig->sweep, false);
    rig_run_for(rig, 30 * SECOND);
    assert_true(rig_alarm(rig, "port-silent"));
    model_switch(rig->model, 3)->silent = false;
    rig_run_for(rig, 10 * SECOND);
    assert_int_equal(rig->fabric->alarms.count, 0);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_int_equal(rig->departures, 0);
}

static void a_dead_spine_is_routed_around(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    model_power(model_switch(rig->model, 3), false);
    rig_settle(rig);
    rig_judge(rig);
    assert_null(rig_published(rig, model_switch(rig->model, 3)->ports));
    assert_int_equal(rig->fabric->alarms.count, 0);
}

/* As when Sets that were lost to the reboot are repeated after it. */
static void a_reboot_is_noticed_though_the_switch_has_its_lid_again(void **state)
{
    struct sweep_rig *rig = *state;
    uint8_t port_info[PORT_INFO_SIZE], switch_info[SWITCH_INFO_SIZE];

    rig_bring_up_tree(rig, NULL);
    struct model_node *node = model_switch(rig->model, 0);
    memcpy(port_info, node->ports->info, sizeof(port_info));
    memcpy(switch_info, node->switch_info, sizeof(switch_info));
    rig->disorderly = true;
    model_reboot(node);
    memcpy(node->ports->info, port_info, sizeof(port_info));
    memcpy(node->switch_info, switch_info, sizeof(switch_info));
    rig_run_for(rig, 3 * SECOND);
    rig_judge(rig);
}

static void reboot_at_countdown(struct sweep_rig *rig, const struct model_smp *smp UNUSED)
{
    if (--rig->countdown == 0)
        model_reboot(model_switch(rig->model, 1));
}

static void a_switch_that_reboots_at_any_point_is_programmed_again(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 1, 2, 1);
    rig->disorderly = true;
    rig->after_set = reboot_at_countdown;
    for (unsigned sets = 1; sets == 1 || rig->countdown > sets; sets++) {
        rig_lose_store(rig);
        for (size_t i = 0; i < rig->model->node_count; i++)
            model_reboot(rig->model->nodes[i]);
        model_run_for(rig->model, 50 * MSEC);
        rig->countdown = sets;
        rig_lead(rig, rig_host(rig, 0), true);
        rig_run_for(rig, 12 * SECOND);
        rig_judge(rig);
    }
}

static void a_storm_of_traps_is_repressed_and_coalesced(void **state)
{
    struct sweep_rig *rig = *state;
    uint8_t notice[NOTICE_SIZE] = {0};

    rig_bring_up_tree(rig, NULL);
    uint64_t written = rig->written;
    ib_set(notice, NOTICE_IS_GENERIC, 1);
    for (unsigned i = 0; i < 5000; i++) {
        ib_set(notice, NOTICE_NUMBER, TRAP_LINK_STATE + i % 4);
        ib_set(notice, NOTICE_PORT, i % 256);
        model_send_trap(model_switch(rig->model, i % 5)->ports, notice);
        rig_run_for(rig, MSEC);
    }
    rig_settle(rig);
    assert_true(rig->model->counters.traps_repressed >= 4900);
    assert_int_equal(rig->traps, rig->model->counters.traps_sent);
    assert_true(rig->model->counters.gets[ATTR_NODE_INFO] < 500);
    assert_true(rig_logged(rig, "\n") <= 11);
    assert_int_equal(rig->written, written);
}

static void strike(struct sweep_rig *rig, uint64_t *random)
{
    struct model_node *node = rig->model->nodes[random_next(random) % rig->model->node_count];
    struct model_port *port = &node->ports[1 + random_next(random) % node->port_count];
    uint64_t kind = random_next(random) % 8;

    if (kind < 2 && port->peer)
        model_cut(port);
    else if (kind < 5 && port->peer)
        model_mend(port);
    else if (kind == 5 && node != rig->port->node)
        model_reboot(node);
    else if (kind == 6 && node != rig->port->node)
        node->silent = !node->silent && random_next(random) % 2;
    else if (kind == 7 && node->type == NODE_ADAPTER) {
        node->silent = false;
        rig_move(rig, port);
        sweep_lead(rig->sweep, random_next(random) % 3 == 0);
    }
}

static void heal(struct model *model)
{
    model->loss_percent = 0;
    for (size_t i = 0; i < model->node_count; i++) {
        model->nodes[i]->silent = false;
        for (unsigned j = 1; j <= model->nodes[i]->port_count; j++)
            if (model->nodes[i]->ports[j].cut)
                model_mend(&model->nodes[i]->ports[j]);
    }
}

/* SWEEP_SEEDS in the environment asks for more than the few that are quick. */
static void the_fabric_recovers_from_random_faults(void **state)
{
    const char *asked = getenv("SWEEP_SEEDS");

    for (uint64_t seed = 1; seed <= (asked ? strtoull(asked, NULL, 10) : 20); seed++) {
        rig_tear_down(state);
        rig_set_up(state);

        struct sweep_rig *rig = *state;
        uint64_t random = rig->model->random = seed;
        model_build_random(rig->model, 6, 4, 8);
        model_mix_speeds(rig->model);
        rig_bring_up(rig, seed % 3 ? "qos TRUE" : "master_sm_lid 3\nm_key 5");
        rig->disorderly = true;
        rig->model->loss_percent = seed % 4 ? 0 : 5;
        log_notice("seed %" PRIu64, seed);
        for (unsigned i = 0; i < 40; i++) {
            strike(rig, &random);
            rig_run_for(rig, (usec_t)(random_next(&random) % (1U << random_next(&random) % 21)));
        }
        heal(rig->model);
        rig_run_for(rig, 20 * SECOND);
        while (quarantine_at(rig->fabric, 0))
            quarantine_lift(rig->fabric, quarantine_at(rig->fabric, 0));
        rig_settle(rig);
        rig_judge(rig);
        if (rig->fabric->alarms.count > 0)
            fail_msg("%s\n%s", rig->fabric->alarms.list[0].text, rig->log);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_repair_reads_only_the_switches_concerned),
        RIG_TEST(a_change_is_committed_before_its_evidence_is_cleared),
        RIG_TEST(the_periodic_sweep_finds_what_no_trap_told),
        RIG_TEST(a_silent_newcomer_is_named_once_and_tried_again),
        RIG_TEST(a_host_that_falls_silent_keeps_its_place),
        RIG_TEST(nodes_that_lose_half_their_packets_come_up),
        RIG_TEST(a_switch_that_answers_nothing_changes_no_route),
        RIG_TEST(a_dead_spine_is_routed_around),
        RIG_TEST(a_reboot_is_noticed_though_the_switch_has_its_lid_again),
        RIG_TEST(a_switch_that_reboots_at_any_point_is_programmed_again),
        RIG_TEST(a_storm_of_traps_is_repressed_and_coalesced),
        RIG_TEST(the_fabric_recovers_from_random_faults),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
