#include "tests/unit/features/forwarding/forwarder_rig.h"

#define FIRST LID_MULTICAST_MIN
#define HOSTS 32

static void set_top_support(struct forwarder_rig *rig, bool supported)
{
    struct model_node *node;

    for (size_t i = 0; (node = model_switch(rig->model, i)); i++) {
        uint32_t others = ib_get(node->ports[0].info, PI_CAPABILITIES) & ~CAP_MULTICAST_TOP;

        ib_set(node->ports[0].info, PI_CAPABILITIES, others | (supported ? CAP_MULTICAST_TOP : 0));
    }
}

/* Each leaf has more than 16 ports, so two positions. Every host is in the first group. */
static struct forwarder_rig *fat_tree(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 8, 4, HOSTS / 4);
    forwarder_bring_up(rig, NULL);
    for (size_t host = 0; host < HOSTS; host++)
        forwarder_join(rig, FIRST, host, JOIN_FULL);
    forwarder_run(rig);
    assert_tree(rig, FIRST);
    forwarder_clear_counts(rig);
    return rig;
}

static struct forwarder_rig *ring(void **state, unsigned groups)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, 6, 2);
    forwarder_bring_up(rig, NULL);
    for (unsigned group = 0; group < groups; group++)
        for (size_t host = 0; host < 12; host += 1 + group % 3)
            forwarder_join(rig, FIRST + group, host, JOIN_FULL);
    forwarder_run(rig);
    return rig;
}

static void assert_trees(const struct forwarder_rig *rig, unsigned groups)
{
    for (unsigned group = 0; group < groups; group++)
        assert_tree(rig, FIRST + group);
}

/* As another SM might have left it. */
static void plant_entry(struct model_node *node, uint16_t mlid, uint8_t port)
{
    unsigned positions = node->port_count / PORTS_PER_POSITION + 1;
    size_t size = ib_get(node->switch_info, SI_MULTICAST_CAP) * positions;

    node->mft = xreallocarray(node->mft, size, sizeof(*node->mft));
    memset(node->mft + node->mft_size, 0, (size - node->mft_size) * sizeof(*node->mft));
    node->mft_size = size;
    node->mft[(mlid - FIRST) * positions + port / PORTS_PER_POSITION] |= 1U << port % 16;
}

static void join_and_leave_change_only_their_own_port(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);
    const struct model_port *exit = model_host_port(rig->model, 9)->peer;

    forwarder_join(rig, FIRST, 9, 0);
    forwarder_run(rig);
    assert_false(model_forwards(exit->node, FIRST, exit->number));
    forwarder_join(rig, FIRST, 9, JOIN_FULL);
    forwarder_run(rig);
    assert_tree(rig, FIRST);
    assert_int_equal(forwarder_sets(rig, ATTR_MFT), 2);
    assert_int_equal(forwarder_gets(rig, ATTR_MFT), 0);
}

static void sender_is_connected_but_receives_nothing(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);
    const struct model_port *exit = model_host_port(rig->model, 1)->peer;

    forwarder_join(rig, FIRST + 1, 0, JOIN_FULL);
    forwarder_join(rig, FIRST + 1, 1, JOIN_SEND_ONLY);
    forwarder_run(rig);
    assert_false(model_forwards(exit->node, FIRST + 1, exit->number));

    unsigned uplinks = 0;
    for (unsigned i = 0; forwarder_uplink(exit->node, i); i++)
        uplinks += model_forwards(exit->node, FIRST + 1, forwarder_uplink(exit->node, i)->number);
    assert_int_equal(uplinks, 1);
}

static void last_leave_erases_the_tree(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);

    for (size_t host = 0; host < HOSTS; host++)
        forwarder_join(rig, FIRST, host, 0);
    forwarder_run(rig);
    assert_null(trees_find(rig->fabric, FIRST));
    assert_tree(rig, FIRST);
}

static void burst_of_joins_is_written_together(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);

    for (unsigned i = 0; i < 31 * HOSTS; i++) {
        forwarder_join(rig, FIRST + 1 + i % 31, i / 31, JOIN_FULL);
        forwarder_run_for(rig, 10);
    }
    forwarder_run(rig);
    assert_trees(rig, 32);
    assert_true(forwarder_sets(rig, ATTR_MFT) < 31 * HOSTS / 8);
}

static void tree_waits_for_the_commit(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);

    rig->hold_commits = true;
    forwarder_join(rig, FIRST, 9, 0);
    forwarder_run_for(rig, SECOND);
    assert_int_equal(forwarder_sets(rig, ATTR_MFT), 0);
    assert_false(forward_is_idle(rig->forward));
    assert_false(forward_is_busy(rig->forward));
}

static void successor_rewrites_no_block(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);

    forwarder_fail_over(rig, 1);
    forwarder_sweep(rig);
    assert_int_equal(forwarder_gets(rig, ATTR_MFT) + forwarder_sets(rig, ATTR_MFT), 0);

    forward_distrust(rig->forward, 0);
    forwarder_sweep(rig);
    assert_true(forwarder_gets(rig, ATTR_MFT) > 0);
    assert_int_equal(forwarder_sets(rig, ATTR_MFT), 0);
    assert_tree(rig, FIRST);
}

static void successor_builds_the_tree_for_a_join_that_was_only_logged(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);

    forwarder_join(rig, FIRST + 40, 3, JOIN_FULL);
    forwarder_join(rig, FIRST + 40, 4, JOIN_FULL);
    forwarder_fail_over(rig, 1);
    forwarder_sweep(rig);
    assert_tree(rig, FIRST + 40);
}

/* The rig checks for loops after every write. */
static void moving_tree_never_loops_even_across_a_takeover(void **state)
{
    struct forwarder_rig *rig = ring(state, 40);

    for (unsigned round = 0; round < 36; round++) {
        struct model_port *link = forwarder_uplink(model_switch(rig->model, round % 6), 1);

        model_cut(link);
        forwarder_sweep(rig);
        assert_trees(rig, 40);
        model_mend(link);
        forwarder_publish(rig);
        forwarder_run_for(rig, 20 * round);
        forwarder_fail_over(rig, round % 3);
        forwarder_sweep(rig);
        assert_trees(rig, 40);
    }
}

static void moving_tree_never_loops_through_a_silent_switch(void **state)
{
    struct forwarder_rig *rig = ring(state, 3);

    for (unsigned i = 0; i < 6 * 6; i++) {
        struct model_port *link = forwarder_uplink(model_switch(rig->model, i / 6), 1);

        model_cut(link);
        forwarder_sweep(rig);
        model_switch(rig->model, i % 6)->silent = true;
        model_mend(link);
        forwarder_publish(rig);
        forward_route(rig->forward, true);
        forwarder_run(rig);
        model_switch(rig->model, i % 6)->silent = false;
        forwarder_run_for(rig, 5 * SECOND);
        assert_trees(rig, 3);
    }
}

static void rebooted_switch_gets_its_trees_again(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);
    struct model_node *leaf = model_switch(rig->model, 2);

    model_reboot(leaf);
    forward_distrust(rig->forward, leaf->guid);
    forwarder_sweep(rig);
    assert_tree(rig, FIRST);
}

static void stale_entries_of_another_manager_are_cleared(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 2, 2);
    set_top_support(rig, false);

    struct model_node *node = model_switch(rig->model, 1);
    plant_entry(node, FIRST + 3, 1);
    plant_entry(node, FIRST + 900, 2);
    assert_true(model_forwards(node, FIRST + 3, 1) && model_forwards(node, FIRST + 900, 2));
    forwarder_bring_up(rig, NULL);
    assert_false(model_forwards(node, FIRST + 3, 1));
    forwarder_run_for(rig, 5 * SECOND);
    assert_false(model_forwards(node, FIRST + 900, 2));
    assert_int_equal(forwarder_sets(rig, ATTR_MFT), 2);
}

static enum model_fate top_stays_low(void *rig, const struct model_smp *smp UNUSED)
{
    assert_int_equal(forward_multicast_top(((struct forwarder_rig *)rig)->forward), FIRST + 31);
    return MODEL_DELIVER;
}

static void top_rises_only_over_blocks_that_were_cleared(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 2, 2);
    set_top_support(rig, true);
    plant_entry(model_switch(rig->model, 1), FIRST + 35, 1);
    forwarder_bring_up(rig, NULL);
    forwarder_run_for(rig, 5 * SECOND);
    assert_int_equal(forwarder_gets(rig, ATTR_MFT), 4);

    rig->model->before_smp = top_stays_low;
    forwarder_join(rig, FIRST + 70, 0, JOIN_FULL);
    forwarder_join(rig, FIRST + 70, 1, JOIN_FULL);
    forwarder_run(rig);
    assert_int_equal(forward_multicast_top(rig->forward), FIRST + 95);
    assert_tree(rig, FIRST + 35);
    assert_tree(rig, FIRST + 70);
}

static void group_beyond_the_capacity_of_a_switch_raises_an_alarm(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 2, 2);
    ib_set(model_switch(rig->model, 1)->switch_info, SI_MULTICAST_CAP, 32);
    forwarder_bring_up(rig, NULL);
    for (size_t host = 0; host < 4; host++) {
        forwarder_join(rig, FIRST + 31, host, JOIN_FULL);
        forwarder_join(rig, FIRST + 32, host, JOIN_FULL);
    }
    forwarder_run(rig);
    assert_tree(rig, FIRST + 31);
    assert_true(alarm_is_raised(&rig->fabric->alarms, "mft-capacity"));
}

static void audit_mends_a_damaged_tree(void **state)
{
    struct forwarder_rig *rig = fat_tree(state);
    struct model_node *leaf = model_switch(rig->model, 2);

    leaf->mft[0] = 0;
    forward_audit(rig->forward);
    forwarder_run_for(rig, 10 * SECOND);
    assert_tree(rig, FIRST);
    assert_int_equal(forwarder_sets(rig, ATTR_MFT), 1);
}

static void trees_follow_random_joins_faults_and_loss(void **state)
{
    struct forwarder_rig *rig = *state;
    uint64_t seed = 3;

    model_build_random(rig->model, 10, 10, 30);
    forwarder_bring_up(rig, NULL);
    for (unsigned round = 1; round <= 400; round++) {
        struct model_port *link =
            forwarder_uplink(model_switch(rig->model, random_next(&seed) % 10), 0);
        uint16_t mlid = FIRST + random_next(&seed) % 8 * 9;

        forwarder_join(rig, mlid, random_next(&seed) % 30, round % 4 ? JOIN_FULL : 0);
        if (round % 10 == 5) {
            (link->cut ? model_mend : model_cut)(link);
            forwarder_publish(rig);
        }
        rig->model->loss_percent = round / 50 % 2 * 20;
        forwarder_run_for(rig, (usec_t)(random_next(&seed) % 1500));
        if (round % 50)
            continue;
        rig->model->loss_percent = 0;
        forwarder_run_for(rig, 10 * SECOND);
        forwarder_sweep(rig);
        assert_trees(rig, 64);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDER_TEST(join_and_leave_change_only_their_own_port),
        FORWARDER_TEST(sender_is_connected_but_receives_nothing),
        FORWARDER_TEST(last_leave_erases_the_tree),
        FORWARDER_TEST(burst_of_joins_is_written_together),
        FORWARDER_TEST(tree_waits_for_the_commit),
        FORWARDER_TEST(successor_rewrites_no_block),
        FORWARDER_TEST(successor_builds_the_tree_for_a_join_that_was_only_logged),
        FORWARDER_TEST(moving_tree_never_loops_even_across_a_takeover),
        FORWARDER_TEST(moving_tree_never_loops_through_a_silent_switch),
        FORWARDER_TEST(rebooted_switch_gets_its_trees_again),
        FORWARDER_TEST(stale_entries_of_another_manager_are_cleared),
        FORWARDER_TEST(top_rises_only_over_blocks_that_were_cleared),
        FORWARDER_TEST(group_beyond_the_capacity_of_a_switch_raises_an_alarm),
        FORWARDER_TEST(audit_mends_a_damaged_tree),
        FORWARDER_TEST(trees_follow_random_joins_faults_and_loss),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
