#include "smd/core/policy.h"
#include "tests/support/policies.h"
#include "tests/unit/features/forwarding/forwarder_rig.h"

/* 12 switches and 64 hosts, so two blocks. */
#define SWITCHES 12
#define BLOCKS 2

static struct forwarder_rig *fat_tree(void **state, const char *settings)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 4, 8, 8);
    forwarder_bring_up(rig, settings);
    assert_routed(rig);
    return rig;
}

static struct forwarder_rig *settled_tree(void **state)
{
    struct forwarder_rig *rig = fat_tree(state, NULL);

    forwarder_clear_counts(rig);
    return rig;
}

static uint64_t routings(const struct forwarder_rig *rig)
{
    return rig->stats.routings;
}

static bool has_alarm(const struct forwarder_rig *rig, const char *kind)
{
    return alarm_is_raised(&rig->fabric->alarms, kind);
}

static void cold_switches_are_written_once_without_reading(void **state)
{
    struct forwarder_rig *rig = fat_tree(state, NULL);

    assert_int_equal(forwarder_gets(rig, ATTR_LFT), 0);
    assert_int_equal(forwarder_sets(rig, ATTR_LFT), SWITCHES * BLOCKS);
    assert_int_equal(rig->stats.lft_blocks_written, SWITCHES * BLOCKS);
}

static void unchanged_fabric_is_not_routed_again(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    forwarder_sweep(rig);
    assert_int_equal(routings(rig), 1);
    assert_int_equal(forwarder_sets(rig, ATTR_LFT) + forwarder_gets(rig, ATTR_LFT), 0);
    forwarder_run_for(rig, 30 * SECOND);
    assert_true(forward_step(rig->forward, model_now(rig->model)) == NEVER);
}

static void nothing_is_written_before_the_intent_is_committed(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    rig->hold_commits = true;
    model_cut(forwarder_uplink(model_switch(rig->model, 3), 1));
    forwarder_publish(rig);
    forwarder_run_for(rig, SECOND);
    assert_int_equal(routings(rig), 2);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_true(forward_is_busy(rig->forward));

    rig->hold_commits = false;
    forwarder_run(rig);
    assert_routed(rig);
    assert_in_range(forwarder_sets(rig, ATTR_LFT), 1, SWITCHES * BLOCKS - 1);
}

static void successor_with_all_chunks_neither_reads_nor_writes(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    forwarder_copy_chunks(rig);
    forwarder_fail_over(rig, 1);
    forwarder_sweep(rig);
    assert_int_equal(rig->model->counters.all_sets + rig->model->counters.all_gets, 0);
    assert_int_equal(routings(rig), 0);
}

static void successor_reads_missing_chunks_from_the_switches(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    forwarder_fail_over(rig, 1);
    assert_int_equal(forwarding_missing(rig->fabric, NULL, 0), SWITCHES);
    forwarder_sweep(rig);
    assert_int_equal(forwarder_gets(rig, ATTR_LFT), SWITCHES * BLOCKS);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_int_equal(routings(rig), 0);
}

static void successor_in_doubt_keeps_correct_tables(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    model_cut(forwarder_uplink(model_switch(rig->model, 3), 1));
    forwarder_sweep(rig);
    forwarder_copy_chunks(rig);
    forwarder_fail_over(rig, 1);
    forward_distrust(rig->forward, 0);
    forwarder_sweep(rig);
    assert_int_equal(forwarder_gets(rig, ATTR_LFT), SWITCHES * BLOCKS);
    assert_int_equal(rig->model->counters.all_sets, 0);
}

static void live_fabric_keeps_its_routes_under_a_node_without_a_store(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    model_cut(forwarder_uplink(model_switch(rig->model, 3), 1));
    forwarder_sweep(rig);
    forwarder_start_afresh(rig, 1);
    forwarder_sweep(rig);
    assert_int_equal(forwarder_sets(rig, ATTR_LFT), 0);
}

static void successor_finishes_a_reroute_from_any_point(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, 8, 2);
    forwarder_bring_up(rig, NULL);
    for (unsigned round = 0; round < 24; round++) {
        struct model_port *link = forwarder_uplink(model_switch(rig->model, round % 8), 0);

        forwarder_clear_counts(rig);
        rig->stop_after_sets = 1 + round / 3;
        model_cut(link);
        forwarder_publish(rig);
        forwarder_run(rig);
        if (round % 2)
            forwarder_copy_chunks(rig);
        forwarder_fail_over(rig, round % 3);
        forwarder_sweep(rig);
        model_mend(link);
        forwarder_sweep(rig);
        forward_route(rig->forward, true);
        forwarder_run(rig);
    }
}

static void job_of_an_ended_tenure_is_dropped(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    rig->hold_job = true;
    model_cut(forwarder_uplink(model_switch(rig->model, 3), 1));
    forwarder_publish(rig);
    forwarder_run_for(rig, MSEC);
    assert_non_null(rig->job);
    forward_free(rig->forward);
    rig->forward = NULL;

    uint64_t written = rig->written;
    rig->hold_job = false;
    forwarder_run_for(rig, SECOND);
    assert_int_equal(rig->written, written);
    assert_int_equal(rig->model->counters.all_sets, 0);
}

static enum model_fate lose_answers_to_sets(void *rig UNUSED, const struct model_smp *smp)
{
    return smp->method == METHOD_SET ? MODEL_LOSE_ANSWER : MODEL_DELIVER;
}

static enum model_fate lose_sets_until_read(void *context, const struct model_smp *smp)
{
    const struct forwarder_rig *rig = context;

    return smp->method == METHOD_SET && !forwarder_gets(rig, ATTR_LFT) ? MODEL_LOSE_REQUEST
                                                                       : MODEL_DELIVER;
}

static void set_that_times_out_is_read_back(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    rig->model->before_smp = lose_answers_to_sets;
    model_cut(forwarder_uplink(model_switch(rig->model, 3), 1));
    forwarder_sweep(rig);
    assert_true(forwarder_gets(rig, ATTR_LFT) > 0);

    forwarder_clear_counts(rig);
    rig->model->before_smp = lose_sets_until_read;
    model_cut(forwarder_uplink(model_switch(rig->model, 4), 2));
    forwarder_sweep(rig);
    assert_true(forwarder_gets(rig, ATTR_LFT) > 0);
    assert_int_equal(rig->failures, 0);
}

static void silent_switch_changes_no_table(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    model_switch(rig->model, 9)->silent = true;
    for (unsigned i = 0; i < 3; i++) {
        forward_audit(rig->forward);
        forwarder_run_for(rig, 10 * SECOND);
        forwarder_sweep(rig);
    }
    model_switch(rig->model, 9)->silent = false;
    forwarder_run_for(rig, 10 * SECOND);
    assert_int_equal(rig->model->counters.all_sets, 0);
    assert_int_equal(rig->failures, 1);
}

static void switch_that_was_silent_is_finished_when_it_answers(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);
    struct model_node *leaf = model_switch(rig->model, 3);

    leaf->silent = true;
    model_cut(forwarder_uplink(leaf, 1));
    forwarder_publish(rig);
    forwarder_run(rig);
    assert_true(has_alarm(rig, "tables-unwritten"));
    assert_true(forwarding_record(rig->fabric, leaf->guid)->unsettled[0] != 0);

    leaf->silent = false;
    forwarder_run_for(rig, 5 * SECOND);
    assert_routed(rig);
    assert_false(has_alarm(rig, "tables-unwritten"));
}

static void refusing_switch_is_tried_less_and_less_often(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);
    struct model_node *leaf = model_switch(rig->model, 3);
    uint16_t capacity = ib_get(leaf->switch_info, SI_LINEAR_CAP);

    forward_distrust(rig->forward, leaf->guid);
    forwarder_publish(rig);
    ib_set(leaf->switch_info, SI_LINEAR_CAP, LIDS_PER_BLOCK);
    forwarder_run_for(rig, 100 * SECOND);
    assert_true(has_alarm(rig, "tables-unwritten"));
    assert_in_range(routings(rig), 3, 15);
    assert_int_equal(rig->failures, 1);

    rig->model->violations = 0; /* the switch lied about its capacity */
    ib_set(leaf->switch_info, SI_LINEAR_CAP, capacity);
    forwarder_run_for(rig, 70 * SECOND);
    assert_routed(rig);
    assert_false(has_alarm(rig, "tables-unwritten"));
}

static void switch_that_reboots_during_the_writes_is_programmed_again(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);
    struct model_node *leaf = model_switch(rig->model, 3);

    model_cut(forwarder_uplink(leaf, 1));
    forwarder_publish(rig);
    rig->stop_after_sets = 3;
    forwarder_run(rig);
    rig->stop_after_sets = 0;
    model_reboot(leaf);
    forward_distrust(rig->forward, leaf->guid);
    forwarder_publish(rig);
    forwarder_run_for(rig, SECOND);
    forwarder_sweep(rig);
}

static void quarantined_link_carries_no_route(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);
    struct model_node *leaf = model_switch(rig->model, 3);

    rig->avoided = forwarder_uplink(leaf, 1);
    assert_non_null(memchr(leaf->lft, rig->avoided->number, BLOCKS * LIDS_PER_BLOCK));
    forwarder_sweep(rig);
    assert_null(memchr(leaf->lft, rig->avoided->number, BLOCKS * LIDS_PER_BLOCK));
}

static void rebalance_gives_the_tables_of_a_cold_start(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);
    struct model_node *leaf = model_switch(rig->model, 3);
    uint8_t first[BLOCKS * LIDS_PER_BLOCK];
    uint16_t lid = model_lid(model_host_port(rig->model, 5));

    memcpy(first, leaf->lft, sizeof(first));
    leaf->lft[lid] =
        forwarder_uplink(leaf, leaf->lft[lid] == forwarder_uplink(leaf, 0)->number)->number;
    forward_distrust(rig->forward, leaf->guid);
    forwarder_sweep(rig);
    forward_route(rig->forward, true);
    forwarder_run(rig);
    assert_memory_equal(first, leaf->lft, sizeof(first));
}

static void audit_mends_a_damaged_block(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    model_switch(rig->model, 5)->lft[70] = LFT_NO_PORT;
    forward_audit(rig->forward);
    forwarder_run_for(rig, 10 * SECOND);
    assert_routed(rig);
    assert_int_equal(forwarder_sets(rig, ATTR_LFT), 1);
    assert_int_equal(rig->stats.audit_mismatches, 1);
}

/* Mending the first begins while the answers of the others are on their way. */
static void audit_mends_blocks_that_it_reads_together(void **state)
{
    struct forwarder_rig *rig = settled_tree(state);

    for (size_t i = 0; i < 6; i++)
        model_switch(rig->model, i)->lft[70] = LFT_NO_PORT;
    forward_audit(rig->forward);
    forwarder_run_for(rig, 10 * SECOND);
    assert_routed(rig);
    assert_int_equal(rig->stats.audit_mismatches, 6);
}

static void moving_the_master_lid_takes_a_block_a_switch_and_no_routing(void **state)
{
    struct forwarder_rig *rig = fat_tree(state, "master_sm_lid 200");

    for (size_t host = 1; host < 4; host++) {
        forwarder_copy_chunks(rig);
        forwarder_fail_over(rig, host);
        forwarder_sweep(rig);
        assert_int_equal(model_lid(rig->port), 200);
        assert_in_range(forwarder_sets(rig, ATTR_LFT), 1, SWITCHES);
        assert_int_equal(forwarder_gets(rig, ATTR_LFT), 0);
        assert_int_equal(routings(rig), 0);
    }
}

static void small_switch_gets_only_the_blocks_that_fit(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 4, 8, 8);
    ib_set(model_switch(rig->model, 9)->switch_info, SI_LINEAR_CAP, LIDS_PER_BLOCK);
    forwarder_bring_up(rig, NULL);
    assert_int_equal(forwarder_sets(rig, ATTR_LFT), SWITCHES * BLOCKS - 1);
    assert_true(has_alarm(rig, "lft-capacity"));
    for (size_t i = 0; i < 64; i++) {
        struct model_port *host = model_host_port(rig->model, i);

        assert_ptr_equal(model_trace(rig->port, model_lid(host)), host);
    }
}

static void master_sm_lid_goes_round_a_switch_that_cannot_hold_it(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 4, 2);
    ib_set(model_switch(rig->model, 4)->switch_info, SI_LINEAR_CAP, LIDS_PER_BLOCK);
    forwarder_bring_up(rig, "master_sm_lid 200");
    for (size_t master = 0; master < 8; master++) {
        forwarder_copy_chunks(rig);
        forwarder_fail_over(rig, master);
        forwarder_publish(rig);
        forwarder_run(rig);
        assert_true(has_alarm(rig, "lft-capacity"));
        for (size_t i = 0; i < 8; i++)
            assert_ptr_equal(model_trace(model_host_port(rig->model, i), 200), rig->port);
    }
}

static void named_engine_with_a_credit_loop_raises_an_alarm_on_successors_too(void **state)
{
    struct forwarder_rig *rig = *state;
    struct error error;

    model_build_ring(rig->model, 8, 2);
    forwarder_bring_up(rig, "routing_engine minhop");
    assert_true(model_judge_reachable(rig->port, &error));
    assert_false(model_judge_credit_loops(rig->port, &error));
    assert_true(has_alarm(rig, "credit-loop"));

    forwarder_fail_over(rig, 1);
    forwarder_publish(rig);
    forwarder_run(rig);
    assert_true(has_alarm(rig, "credit-loop"));

    struct policy *safe = policy_default();
    fabric_policy_replace(rig->fabric, safe);
    policy_free(safe);
    forwarder_sweep(rig);
    assert_false(has_alarm(rig, "credit-loop"));
}

static void tables_that_fail_the_check_are_not_written(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, 7, 2);
    forwarder_bring_up(rig, "routing_engine ftree,no_fallback");
    assert_true(has_alarm(rig, "routing-failed"));
    assert_int_equal(forwarder_sets(rig, ATTR_LFT), 0);
}

static void random_faults_end_in_sound_routes(void **state)
{
    struct forwarder_rig *rig = *state;
    uint64_t seed = 7;

    model_build_random(rig->model, 14, 14, 60);
    forwarder_bring_up(rig, NULL);
    for (unsigned round = 0; round < 40; round++) {
        struct model_node *node = model_switch(rig->model, random_next(&seed) % 14);
        struct model_port *link = forwarder_uplink(node, 0);

        rig->model->loss_percent = round % 4 ? 0 : 20;
        (link->cut ? model_mend : model_cut)(link);
        forwarder_publish(rig);
        forwarder_run_for(rig, (usec_t)(random_next(&seed) % 400));
        if (round % 5 != 4)
            continue;
        forwarder_run_for(rig, SECOND);
        rig->model->loss_percent = 0;
        forwarder_run_for(rig, 10 * SECOND);
        forwarder_sweep(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDER_TEST(cold_switches_are_written_once_without_reading),
        FORWARDER_TEST(unchanged_fabric_is_not_routed_again),
        FORWARDER_TEST(nothing_is_written_before_the_intent_is_committed),
        FORWARDER_TEST(successor_with_all_chunks_neither_reads_nor_writes),
        FORWARDER_TEST(successor_reads_missing_chunks_from_the_switches),
        FORWARDER_TEST(successor_in_doubt_keeps_correct_tables),
        FORWARDER_TEST(live_fabric_keeps_its_routes_under_a_node_without_a_store),
        FORWARDER_TEST(successor_finishes_a_reroute_from_any_point),
        FORWARDER_TEST(job_of_an_ended_tenure_is_dropped),
        FORWARDER_TEST(set_that_times_out_is_read_back),
        FORWARDER_TEST(silent_switch_changes_no_table),
        FORWARDER_TEST(switch_that_was_silent_is_finished_when_it_answers),
        FORWARDER_TEST(refusing_switch_is_tried_less_and_less_often),
        FORWARDER_TEST(switch_that_reboots_during_the_writes_is_programmed_again),
        FORWARDER_TEST(quarantined_link_carries_no_route),
        FORWARDER_TEST(rebalance_gives_the_tables_of_a_cold_start),
        FORWARDER_TEST(audit_mends_a_damaged_block),
        FORWARDER_TEST(audit_mends_blocks_that_it_reads_together),
        FORWARDER_TEST(moving_the_master_lid_takes_a_block_a_switch_and_no_routing),
        FORWARDER_TEST(small_switch_gets_only_the_blocks_that_fit),
        FORWARDER_TEST(master_sm_lid_goes_round_a_switch_that_cannot_hold_it),
        FORWARDER_TEST(named_engine_with_a_credit_loop_raises_an_alarm_on_successors_too),
        FORWARDER_TEST(tables_that_fail_the_check_are_not_written),
        FORWARDER_TEST(random_faults_end_in_sound_routes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
