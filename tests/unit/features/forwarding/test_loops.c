/* Forwarding loops beside a switch that lacks some routes. The rig checks after every write. */
#include "tests/unit/features/forwarding/forwarder_rig.h"

#define SWITCHES 8
#define ROUNDS 200

static void no_loop_forms_round_a_switch_that_cannot_be_written(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, 8, 2);
    forwarder_bring_up(rig, NULL);
    for (unsigned i = 0; i < 8 * 8; i++) {
        struct model_port *link = forwarder_uplink(model_switch(rig->model, i / 8), 1);

        model_switch(rig->model, i % 8)->silent = true;
        model_cut(link);
        forwarder_publish(rig);
        forwarder_run(rig);
        model_switch(rig->model, i % 8)->silent = false;
        forwarder_run_for(rig, 5 * SECOND);
        assert_routed(rig);
        model_mend(link);
        forwarder_sweep(rig);
    }
}

static void change_something(struct forwarder_rig *rig, struct model_port **cut, uint64_t *seed)
{
    struct model_node *node = model_switch(rig->model, random_next(seed) % SWITCHES);
    unsigned choice = random_next(seed) % 5;

    if (choice == 0 && !node->silent) {
        model_reboot(node);
        forward_distrust(rig->forward, node->guid);
    } else if (choice == 1) {
        forward_route(rig->forward, true);
    } else if (choice == 2) {
        forward_distrust(rig->forward, 0);
    } else if (*cut) {
        model_mend(*cut);
        *cut = NULL;
    } else if (forwarder_uplink(node, 1)) {
        *cut = forwarder_uplink(node, random_next(seed) % 2);
        model_cut(*cut);
    }
}

static void change_much_while_switches_are_silent(struct forwarder_rig *rig)
{
    struct model_port *cut = NULL;
    uint64_t seed = 1;

    forwarder_bring_up(rig, NULL);
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct model_node *silent = model_switch(rig->model, random_next(&seed) % SWITCHES);

        forwarder_clear_counts(rig);
        rig->stop_after_sets = 1 + random_next(&seed) % (2 * SWITCHES);
        silent->silent = round % 2;
        for (unsigned i = 0; i < 5; i++) {
            change_something(rig, &cut, &seed);
            forwarder_publish(rig);
            forwarder_run(rig);
            silent->silent = true; /* perhaps in the middle of the writes */
            rig->stop_after_sets = 0;
            forwarder_run(rig);
            assert_no_loops(rig);
        }
        silent->silent = false;
        forwarder_run_for(rig, 10 * SECOND);
        assert_routed(rig);
    }
}

static void returning_links_and_reboots_close_no_loop_on_a_ring(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, SWITCHES, 10);
    change_much_while_switches_are_silent(rig);
}

static void nor_on_an_irregular_fabric(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_random(rig->model, SWITCHES, 8, 70);
    change_much_while_switches_are_silent(rig);
}

static void nor_where_a_switch_cannot_hold_master_sm_lid(void **state)
{
    struct forwarder_rig *rig = *state;

    model_build_ring(rig->model, SWITCHES, 2);
    ib_set(model_switch(rig->model, 3)->switch_info, SI_LINEAR_CAP, LIDS_PER_BLOCK);
    forwarder_bring_up(rig, "master_sm_lid 200");
    for (unsigned i = 0; i < 2 * SWITCHES; i++) {
        struct model_port *link = forwarder_uplink(model_switch(rig->model, i / 2), 1);

        (i % 2 ? model_mend : model_cut)(link);
        forwarder_publish(rig);
        forwarder_run(rig);
        assert_no_loops(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDER_TEST(no_loop_forms_round_a_switch_that_cannot_be_written),
        FORWARDER_TEST(returning_links_and_reboots_close_no_loop_on_a_ring),
        FORWARDER_TEST(nor_on_an_irregular_fabric),
        FORWARDER_TEST(nor_where_a_switch_cannot_hold_master_sm_lid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
