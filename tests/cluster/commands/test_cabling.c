/* What the cluster remembers of its switches and links, and what it says when they go. */
#include "smd/features/cabling/faults.h"
#include "smd/features/cabling/watch.h"
#include "smd/features/maintenance/drains.h"
#include "tests/model/build.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"

#define LEAVES 3
#define SPINES 3

static struct testbed *bed;
static struct errand errand;

/* Machine a is on leaf 0, and b on leaf 1. */
static struct model_node *leaf(unsigned index)
{
    return model_switch(bed->model, index);
}

static struct model_node *spine(unsigned index)
{
    return model_switch(bed->model, LEAVES + index);
}

/* Its port 3, 4 or 5. The far port is the leaf's index plus 1. */
static struct model_port *uplink(unsigned from_leaf, unsigned to_spine)
{
    return &leaf(from_leaf)->ports[3 + to_spine];
}

static void settle(void)
{
    testbed_run(bed, SECOND);
    assert_settles(bed);
    testbed_run(bed, SECOND);
}

static void start_with(const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, SPINES, LEAVES, 2);
    for (unsigned i = 0; i < LEAVES + SPINES; i++)
        snprintf(model_switch(model, i)->description, NODE_DESCRIPTION_SIZE, "%s%u",
                 i < LEAVES ? "leaf" : "spine", i < LEAVES ? i : i - LEAVES);
    bed = testbed_new(model, 2, settings);
    testbed_start_all(bed);
    settle();
}

static int start(void **state UNUSED)
{
    start_with("");
    return 0;
}

static int stop(void **state UNUSED)
{
    errand_clear(&errand);
    testbed_free(bed);
    return 0;
}

static const struct alarms *alarms(void)
{
    return &machine_fabric(testbed_master(bed))->alarms;
}

/* The master's alarms of this feature, in order of kind, a line each. */
static const char *raised(void)
{
    static const char *const kinds[] = {"switch-missing", "link-missing", "link-slow",
                                        "link-miscabled"};
    static char text[32768];
    size_t used = 0;

    text[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (const struct alarm *alarm = alarm_first(alarms(), kinds[i]); alarm;
             alarm = alarm_next(alarms(), alarm))
            used += (size_t)snprintf(text + used, sizeof(text) - used, "%s: %s\n", kinds[i],
                                     alarm->text);
    return text;
}

#define assert_raised(expected) assert_string_equal(raised(), expected)

#define SPINE2_MISSING                                                                             \
    "switch-missing: the switch \"spine2\" is missing, with 3 links to other switches\n"
#define LINK_MISSING                                                                               \
    "link-missing: the link between \"leaf2\" port 3 and \"spine0\" port 3 is missing\n"
#define LINK_SLOW                                                                                  \
    "link-slow: the link between \"leaf2\" port 4 and \"spine1\" port 3 is slow: 1x EDR instead "  \
    "of 4x EDR\n"

static bool forget_on(struct machine *machine, const char *name)
{
    errand_start(&errand, machine, "switch forget", "{'switch': '%s'}", name);
    return errand_finish(&errand);
}

static bool forget(const char *name)
{
    return forget_on(&bed->machines[1], name);
}

static const json_t *listed(const char *filter)
{
    errand_start(&errand, &bed->machines[1], "cabling", "{'filter': '%s'}", filter);
    assert_true(errand_finish(&errand));
    return json_object_get(errand.result, "faults");
}

static void retrain(struct model_port *port, struct link_mode mode)
{
    model_cut(port);
    model_port_support(port, mode);
    model_mend(port);
    settle();
}

static void swap_cables(struct model_port *one, struct model_port *other)
{
    struct model_port *ones = one->peer, *others = other->peer;

    model_disconnect(one);
    model_disconnect(other);
    model_connect(one, others);
    model_connect(other, ones);
    settle();
}

static void break_three_things(void)
{
    model_power(spine(2), false);
    model_cut(uplink(2, 0));
    retrain(uplink(2, 1), (struct link_mode){SPEED_EDR, 1});
    assert_raised(SPINE2_MISSING LINK_MISSING LINK_SLOW);
}

static void what_is_gone_or_slower_is_named_until_it_returns(void **state UNUSED)
{
    assert_int_equal(alarms()->count, 0);
    break_three_things();
    assert_int_equal(json_array_size(listed("")), 3);

    const json_t *fault = json_array_get(listed("kind=missing-switch"), 0);
    assert_int_equal(hex_of(json_object_get(fault, "from"), "guid"), spine(2)->guid);
    assert_int_equal(json_array_size(json_object_get(fault, "cables")), LEAVES);
    assert_string_equal(text_of(json_array_get(listed("kind=slow"), 0), "active"), "1x EDR");

    model_power(spine(2), true);
    model_mend(uplink(2, 0));
    retrain(uplink(2, 1), (struct link_mode){SPEED_EDR, 4});
    assert_int_equal(alarms()->count, 0);
}

static void hosts_come_and_go_and_an_idle_memory_stays_as_it_is(void **state UNUSED)
{
    uint64_t version = known_version(machine_fabric(testbed_master(bed)));

    model_power(model_host_port(bed->model, 5)->node, false);
    retrain(model_host_port(bed->model, 4), (struct link_mode){SPEED_EDR, 1});
    testbed_add_host(bed, model_add_host(leaf(2)));
    testbed_run(bed, 30 * SECOND);
    assert_raised("");
    assert_int_equal(known_version(machine_fabric(testbed_master(bed))), version);
}

/* Every pass moves it. */
static usec_t end_of_rest(const struct machine *machine)
{
    const struct cabling_watch *watch = manager_sm(machine->manager)->state[FEATURE_CABLING];

    return watch->rests_until;
}

static void an_idle_cluster_makes_no_pass(void **state UNUSED)
{
    usec_t master = end_of_rest(&bed->machines[0]), standby = end_of_rest(&bed->machines[1]);

    testbed_run(bed, 70 * SECOND);
    assert_int_equal(end_of_rest(&bed->machines[0]), master);
    assert_int_equal(end_of_rest(&bed->machines[1]), standby);
}

static enum model_fate lose_routes(void *context UNUSED, const struct model_smp *smp)
{
    return smp->attribute == ATTR_LFT ? MODEL_LOSE_REQUEST : MODEL_DELIVER;
}

static void no_pass_runs_during_a_long_repair(void **state UNUSED)
{
    start_with("transaction_timeout 2000\n");

    usec_t before = end_of_rest(&bed->machines[0]);
    bed->model->before_smp = lose_routes;
    model_cut(uplink(2, 0));
    testbed_run(bed, 5 * SECOND);
    assert_true(bed->machines[0].status.busy);
    assert_int_equal(end_of_rest(&bed->machines[0]), before);
    bed->model->before_smp = NULL;
    settle();
    assert_raised(LINK_MISSING);
}

/* One link also trains up in steps. */
static void a_site_that_powers_up_in_any_order_ends_with_no_alarm(void **state UNUSED)
{
    const unsigned count = LEAVES + SPINES;

    for (unsigned first = 0; first < count; first++) {
        for (unsigned i = 0; i < bed->machine_count; i++)
            machine_kill(&bed->machines[i]);
        for (unsigned i = 0; i < count; i++)
            model_power(model_switch(bed->model, i), false);
        model_port_support(uplink(2, 1), (struct link_mode){SPEED_SDR, 1});
        testbed_start_all(bed);
        for (unsigned i = 0; i < count; i++) {
            model_power(model_switch(bed->model, (first + (first % 2 ? count - i : i)) % count),
                        true);
            testbed_run(bed, (usec_t)testbed_random(bed, 8 * SECOND));
        }
        retrain(uplink(2, 1), (struct link_mode){SPEED_SDR, 4});
        retrain(uplink(2, 1), (struct link_mode){SPEED_EDR, 4});
        assert_raised("");
    }
    assert_false(testbed_logged(bed, "link-miscabled") || testbed_logged(bed, " replaces "));
}

static void a_link_is_held_to_the_best_that_it_has_done(void **state UNUSED)
{
    model_port_support(uplink(2, 1)->peer, (struct link_mode){SPEED_HDR, 4});
    retrain(uplink(2, 1), (struct link_mode){SPEED_HDR, 4});
    assert_raised("");
    retrain(uplink(2, 1), (struct link_mode){SPEED_EDR, 4});
    assert_non_null(strstr(raised(), "is slow: 4x EDR instead of 4x HDR"));
}

static void faults_outlast_a_failover_and_a_restart_of_every_node(void **state UNUSED)
{
    break_three_things();
    machine_kill(&bed->machines[0]);
    assert_within(bed, 10 * SECOND, testbed_master(bed));
    assert_raised(SPINE2_MISSING LINK_MISSING LINK_SLOW);
    settle();
    machine_kill(&bed->machines[1]);
    model_cut(uplink(0, 1));
    testbed_start_all(bed);
    settle();
    assert_int_equal(json_array_size(listed("")), 4);
    assert_non_null(strstr(raised(), SPINE2_MISSING));
}

static void each_fault_can_be_forgotten_alone(void **state UNUSED)
{
    break_three_things();
    assert_true(forget("spine0/3"));
    assert_raised(SPINE2_MISSING LINK_SLOW);
    assert_true(forget("leaf2"));
    assert_raised(SPINE2_MISSING);
    assert_true(forget("SPINE2"));
    assert_raised("");

    machine_kill(&bed->machines[0]);
    settle();
    assert_raised("");
    retrain(uplink(2, 1), (struct link_mode){SPEED_SDR, 1});
    assert_non_null(strstr(raised(), "is slow: 1x SDR instead of 1x EDR"));
    model_power(spine(2), true);
    settle();
    model_power(spine(2), false);
    settle();
    assert_non_null(strstr(raised(), SPINE2_MISSING));
}

static void assert_refused(const char *name, const char *complaint)
{
    assert_false(forget(name));
    if (!strstr(errand.failure.text, complaint))
        fail_msg("%s", errand.failure.text);
}

static void a_mistaken_forget_changes_nothing(void **state UNUSED)
{
    char *host = xasprintf("%u", model_lid(model_host_port(bed->model, 3)));
    char *guid = xasprintf(GUID_FORMAT, spine(2)->guid);

    for (unsigned i = 1; i < SPINES; i++)
        snprintf(spine(i)->description, NODE_DESCRIPTION_SIZE, "twin");
    errand_start(&errand, &bed->machines[0], "sweep", "{}");
    assert_true(errand_finish(&errand));
    model_power(spine(1), false);
    model_power(spine(2), false);
    settle();
    assert_refused("twin", "is ambiguous");
    assert_refused("nobody", "no node is named");
    assert_refused("", "no port was named");
    assert_refused(host, "is not a switch");
    assert_refused("leaf0", "lists none of its links");
    assert_refused("leaf0/3", "no link at leaf0 port 3 is");
    assert_refused("leaf0/4", "forget that switch");
    errand_start(&errand, &bed->machines[0], "cabling accept", "{'filter': 'knd!=slow'}");
    assert_false(errand_finish(&errand));
    assert_int_equal(json_array_size(listed("")), 2);
    assert_true(forget(guid));
    assert_int_equal(json_array_size(listed("")), 1);
    free(host);
    free(guid);
}

static void a_swapped_pair_is_one_fault(void **state UNUSED)
{
    swap_cables(uplink(2, 0), uplink(2, 1));
    assert_raised("link-miscabled: the cables at \"leaf2\" port 3 and port 4 are swapped: "
                  "they should lead to \"spine0\" port 3 and \"spine1\" port 3\n");
    swap_cables(uplink(2, 0), uplink(2, 1));
    assert_raised("");

    swap_cables(uplink(1, 2), uplink(2, 2));
    assert_raised("link-miscabled: the cables at \"spine2\" port 2 and port 3 are "
                  "swapped: they should lead to \"leaf1\" port 5 and \"leaf2\" port 5\n");
    assert_true(forget("leaf2/5"));
    settle();
    assert_raised("");
    swap_cables(uplink(1, 2), uplink(2, 2));
    assert_int_equal(json_array_size(listed("kind=swapped")), 1);
}

static void a_cable_in_another_port_is_moved_until_accepted(void **state UNUSED)
{
    model_disconnect(uplink(2, 0));
    model_connect(uplink(2, 0), &spine(0)->ports[5]);
    model_power(spine(2), false);
    settle();
    assert_raised(SPINE2_MISSING "link-miscabled: \"leaf2\" port 3 leads to \"spine0\" port 5 "
                                 "instead of \"spine0\" port 3\n");
    errand_start(&errand, &bed->machines[1], "cabling accept", "{'filter': 'kind=moved'}");
    assert_true(errand_finish(&errand));
    assert_raised(SPINE2_MISSING);
    settle();
    model_cut(uplink(2, 0));
    settle();
    assert_non_null(strstr(raised(), "\"leaf2\" port 3 and \"spine0\" port 5 is missing"));
}

static struct model_node *add_switch(const char *name)
{
    struct model_node *node = model_add_switch(bed->model, 0, 8);

    snprintf(node->description, NODE_DESCRIPTION_SIZE, "%s", name);
    return node;
}

static void move_cable(struct model_port *from, struct model_port *to)
{
    struct model_port *far = from->peer;

    model_disconnect(from);
    model_connect(to, far);
}

static void a_replacement_inherits_the_links_as_it_is_cabled(void **state UNUSED)
{
    struct model_node *old = spine(2), *new = add_switch("new");

    errand_start(&errand, &bed->machines[0], "switch drain", "{'switch': 'spine2'}");
    assert_true(errand_finish(&errand));
    model_power(old, false);
    move_cable(&old->ports[1], &new->ports[1]);
    settle();
    assert_raised(SPINE2_MISSING);
    move_cable(&old->ports[2], &new->ports[2]);
    settle();
    assert_true(testbed_logged(bed, "replaces \"spine2\""));
    assert_null(drain_at(machine_fabric(testbed_master(bed)), 0));
    assert_raised(
        "link-missing: the link between \"leaf2\" port 5 and \"new\" port 3 is missing\n");
    model_port_support(&new->ports[3], (struct link_mode){SPEED_QDR, 4});
    move_cable(&old->ports[3], &new->ports[3]);
    settle();
    assert_non_null(strstr(raised(), "\"new\" port 3 is slow: 4x QDR instead of 4x EDR"));
    retrain(&new->ports[3], (struct link_mode){SPEED_EDR, 4});
    assert_raised("");
}

static void a_switch_that_has_a_place_replaces_none(void **state UNUSED)
{
    model_power(spine(2), false);
    for (unsigned i = 1; i <= 2; i++)
        move_cable(&spine(2)->ports[i], &spine(1)->ports[3 + i]);
    settle();
    assert_raised(SPINE2_MISSING);
}

static void the_only_switch_can_be_replaced_too(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_star(model, 3);
    bed = testbed_new(model, 2, "");
    testbed_start_all(bed);
    settle();

    struct model_node *new = add_switch("new");
    for (unsigned i = 1; i <= 3; i++)
        move_cable(&leaf(0)->ports[i], &new->ports[i]);
    settle();
    assert_true(testbed_logged(bed, ") replaces \""));
    assert_raised("");
}

static void a_link_in_quarantine_is_not_missing(void **state UNUSED)
{
    errand_start(&errand, &bed->machines[0], "quarantine set", "{'port': 'spine0/3'}");
    assert_true(errand_finish(&errand));
    model_cut(uplink(2, 0));
    settle();
    assert_raised("");
    errand_start(&errand, &bed->machines[0], "quarantine lift", "{'port': 'spine0/3'}");
    assert_true(errand_finish(&errand));
    settle();
    assert_raised(LINK_MISSING);
}

/* Each side learns of a new switch and loses it again, and forgets another. */
static void a_merge_keeps_what_either_side_learnt_or_forgot(void **state UNUSED)
{
    struct model_node *lost[2], *added[2];

    for (unsigned side = 0; side < 2; side++) {
        model_join(lost[side] = add_switch(side ? "lost1" : "lost0"), leaf(side));
        added[side] = add_switch(side ? "added1" : "added0");
    }
    settle();
    network_isolate(&bed->machines[1], NETWORK_DROP);
    for (unsigned i = 0; i < SPINES; i++)
        model_cut(uplink(1, i));
    testbed_run(bed, 10 * SECOND);
    assert_int_equal(testbed_master_count(bed), 2);
    for (unsigned side = 0; side < 2; side++) {
        model_power(lost[side], false);
        model_join(added[side], leaf(side));
        testbed_run(bed, 5 * SECOND);
        model_power(added[side], false);
        assert_true(forget_on(&bed->machines[side], lost[side]->description));
    }
    network_isolate(&bed->machines[1], NETWORK_SOUND);
    for (unsigned i = 0; i < SPINES; i++)
        model_mend(uplink(1, i));
    testbed_run(bed, 10 * SECOND);
    settle();
    assert_int_equal(json_array_size(listed("")), 2);
    assert_non_null(strstr(raised(), "\"added0\" is missing, with 1 link "));
    assert_non_null(strstr(raised(), "\"added1\" is missing, with 1 link "));
}

/* A member that was never heard counts as an old one. */
static void the_master_remembers_alone_until_the_table_may_be_used(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, SPINES, LEAVES, 2);
    bed = testbed_new(model, 3, "");
    machine_start(&bed->machines[0]);
    machine_start(&bed->machines[1]);
    testbed_run(bed, 10 * SECOND);
    model_power(spine(2), false);
    settle();
    assert_int_equal(known_all(machine_fabric(&bed->machines[1]))->count, 0);
    assert_int_equal(json_array_size(listed("kind=missing-switch")), 1);
    assert_true(json_is_string(json_object_get(errand.result, "unreplicated_because")));

    machine_start(&bed->machines[2]);
    settle();
    machine_kill(&bed->machines[0]);
    settle();
    assert_int_equal(json_array_size(listed("kind=missing-switch")), 1);
    assert_true(json_is_null(json_object_get(errand.result, "unreplicated_because")));
    assert_false(testbed_logged(bed, "record-refused"));
}

static void without_the_table_faults_are_still_found_and_forgotten(void **state UNUSED)
{
    start_with("record_format_max 1\n");
    break_three_things();
    assert_true(forget("spine2"));
    assert_raised(LINK_MISSING LINK_SLOW);
    assert_int_equal(known_all(machine_fabric(&bed->machines[1]))->count, 0);
}

static void remember_absent(struct fabric *fabric, uint64_t guid, bool forgotten)
{
    struct known_switch *edit = known_edit(fabric, guid);

    edit->forgotten = forgotten;
    known_save(fabric, edit);
}

static void a_flood_of_faults_raises_few_alarms(void **state UNUSED)
{
    machine_enter(&bed->machines[0]);
    for (uint64_t i = 1; i <= 300; i++)
        remember_absent(machine_fabric(&bed->machines[0]), 0x100000 + i, false);
    settle();
    assert_int_equal(alarms()->count, 65);
    assert_non_null(strstr(raised(), "236 more are listed by smctl cabling kind=missing-switch"));
    assert_int_equal(json_array_size(listed("")), 300);
    errand_start(&errand, &bed->machines[1], "cabling accept", "{}");
    assert_true(errand_finish(&errand));
    assert_int_equal(alarms()->count, 0);
}

static void a_full_memory_drops_only_what_is_forgotten(void **state UNUSED)
{
    struct policy *policy = policy_default();
    struct fabric *fabric = fabric_new(policy);

    for (uint64_t guid = 1; guid <= KNOWN_SWITCHES_MAX + 2; guid++)
        remember_absent(fabric, guid, guid == 7);
    assert_int_equal(known_all(fabric)->count, KNOWN_SWITCHES_MAX);
    assert_non_null(known_switch(fabric, 1));
    assert_non_null(known_switch(fabric, KNOWN_SWITCHES_MAX + 1));
    assert_null(known_switch(fabric, KNOWN_SWITCHES_MAX + 2));
    fabric_free(fabric);
    policy_free(policy);
}

#define ON_A_FAT_TREE(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_FAT_TREE(what_is_gone_or_slower_is_named_until_it_returns),
        ON_A_FAT_TREE(hosts_come_and_go_and_an_idle_memory_stays_as_it_is),
        ON_A_FAT_TREE(an_idle_cluster_makes_no_pass),
        cmocka_unit_test_teardown(no_pass_runs_during_a_long_repair, stop),
        ON_A_FAT_TREE(a_site_that_powers_up_in_any_order_ends_with_no_alarm),
        ON_A_FAT_TREE(a_link_is_held_to_the_best_that_it_has_done),
        ON_A_FAT_TREE(faults_outlast_a_failover_and_a_restart_of_every_node),
        ON_A_FAT_TREE(each_fault_can_be_forgotten_alone),
        ON_A_FAT_TREE(a_mistaken_forget_changes_nothing),
        ON_A_FAT_TREE(a_swapped_pair_is_one_fault),
        ON_A_FAT_TREE(a_cable_in_another_port_is_moved_until_accepted),
        ON_A_FAT_TREE(a_replacement_inherits_the_links_as_it_is_cabled),
        ON_A_FAT_TREE(a_switch_that_has_a_place_replaces_none),
        ON_A_FAT_TREE(a_link_in_quarantine_is_not_missing),
        ON_A_FAT_TREE(a_merge_keeps_what_either_side_learnt_or_forgot),
        ON_A_FAT_TREE(a_flood_of_faults_raises_few_alarms),
        cmocka_unit_test_teardown(the_only_switch_can_be_replaced_too, stop),
        cmocka_unit_test_teardown(the_master_remembers_alone_until_the_table_may_be_used, stop),
        cmocka_unit_test_teardown(without_the_table_faults_are_still_found_and_forgotten, stop),
        cmocka_unit_test(a_full_memory_drops_only_what_is_forgotten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
