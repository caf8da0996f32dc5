/* Edits that race each other and a failover, at moments that real processes seldom hit. */
#include "base/message.h"
#include "proto/control.pb-c.h"
#include "smd/control/control.h"
#include "smd/core/policy.h"
#include "smd/features/files/apply.h"
#include "smd/features/partitions/partitions.h"
#include "smd/io/config_files.h"
#include "tests/model/build.h"
#include "tests/support/expect.h"
#include "tests/support/policies.h"

#define NODES 3
#define OPEN "Default=0x7fff, ipoib: ALL=full;"

static const struct alarm_kind store_failed_alarm = {.name = "store-failed"};

/* What the daemon is to a machine: its files, its memos, and one client. */
struct node {
    struct machine *machine;
    struct control *control;
    const char *settings, *partitions;
    struct config *own;
    uint8_t priority; /* as last taken up */
    struct bytes base;
    uint64_t reading;
    Control__Reply__Kind outcome;
};

static struct testbed *bed;
static struct node nodes[NODES];

static void on_reply(void *node, uint64_t client UNUSED, struct bytes message, bool last)
{
    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);

    if (last)
        ((struct node *)node)->outcome = reply->kind;
    control__reply__free_unpacked(reply, NULL);
}

static void start_reading(void *node, uint64_t call, bool adopt UNUSED)
{
    ((struct node *)node)->reading = call;
}

static void take_up(void *node, struct config *config)
{
    ((struct node *)node)->priority = config->sm_priority;
}

static void remember(void *context, enum memo memo UNUSED, struct bytes content)
{
    struct node *node = context;

    bytes_free(node->base);
    node->base = content;
}

static bool is_remembering(void *context UNUSED)
{
    return false;
}

static void read_files(struct node *node)
{
    struct error error;
    struct config *config =
        config_load_node(&(struct config_request){.path = "smd.conf"}, node->settings, &error);

    policy_free(config->policy);
    config->policy = policy_from_text(node->settings, node->partitions, NULL);
    manager_set_own_policy(machine_enter(node->machine), config->policy);
    config_free(node->own);
    node->own = config;
}

static void start(struct node *node)
{
    machine_start(node->machine);
    read_files(node);
    node->control = control_new(&(struct control_env){
        .manager = machine_enter(node->machine),
        .seed = testbed_random(bed, UINT64_MAX),
        .context = node,
        .reply = on_reply,
        .read_files = start_reading,
        .take_up = take_up,
        .remember = remember,
        .is_remembering = is_remembering,
    });
    files_on_start(node->control, machine_now(node->machine), node->own, NULL, node->base);
}

static void crash(struct node *node)
{
    control_free(node->control);
    node->control = NULL;
    machine_kill(node->machine);
}

static void run(usec_t duration)
{
    for (; duration > 0; duration -= MSEC) {
        for (struct node *node = nodes; node < nodes + NODES; node++) {
            if (!node->control)
                continue;
            if (node->reading) {
                read_files(node);
                files_on_read(node->control, node->reading, node->own, NULL);
                node->reading = 0;
            }
            machine_enter(node->machine);
            control_step(node->control, machine_now(node->machine));
        }
        testbed_run(bed, MSEC);
    }
}

static void apply(struct node *node, const char *partitions)
{
    Control__Request request = CONTROL__REQUEST__INIT;

    node->partitions = partitions;
    node->outcome = CONTROL__REPLY__KIND__PROGRESS;
    request.command = "config apply";

    struct bytes packed = message_pack(&request.base);
    control_on_request(node->control, machine_now(node->machine), 1, packed);
    bytes_free(packed);
}

static void reload(struct node *node)
{
    files_on_reload(node->control, machine_now(node->machine), 0);
}

static bool succeeded(const struct node *node)
{
    assert_int_not_equal(node->outcome, CONTROL__REPLY__KIND__PROGRESS);
    return node->outcome == CONTROL__REPLY__KIND__DONE;
}

static const struct policy *in_force(void)
{
    return machine_fabric(testbed_master(bed))->policy;
}

static int set_up(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 3, 2);
    bed = testbed_new(model, NODES, "");
    for (size_t i = 0; i < NODES; i++) {
        nodes[i] = (struct node){&bed->machines[i], .settings = "", .partitions = OPEN};
        start(&nodes[i]);
    }
    run(3 * SECOND);
    assert_settles(bed);
    assert_ptr_equal(testbed_master(bed), nodes[0].machine);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    assert_false(bed->broken);
    for (size_t i = 0; i < NODES; i++)
        control_free(nodes[i].control);
    testbed_free(bed);
    for (size_t i = 0; i < NODES; i++) {
        config_free(nodes[i].own);
        bytes_free(nodes[i].base);
    }
    return 0;
}

static void of_applies_in_one_instant_only_the_one_that_clashes_fails(void **state UNUSED)
{
    nodes[0].settings = "sweep_interval 33";
    apply(&nodes[0], OPEN);
    apply(&nodes[1], OPEN "b=2: ALL;");
    apply(&nodes[2], OPEN "c=3: ALL;");
    run(2 * SECOND);
    assert_true(succeeded(&nodes[0]) && succeeded(&nodes[1]) != succeeded(&nodes[2]));
    assert_int_equal(in_force()->sweep_interval, 33);
    assert_non_null(policy_partition(in_force(), succeeded(&nodes[1]) ? 2 : 3));
}

/* The second node's edit reaches the master and itself, and never the node that then leads. */
static void lose_an_apply_in_a_failover(void)
{
    network_set(nodes[0].machine, nodes[2].machine, NETWORK_DROP);
    apply(&nodes[1], OPEN "b=2: ALL;");
    run(20 * MSEC);
    assert_non_null(policy_partition(machine_fabric(nodes[1].machine)->policy, 2));
    crash(&nodes[1]);
    crash(&nodes[0]);
    run(5 * SECOND);
    assert_null(policy_partition(in_force(), 2));
}

static void an_edit_that_a_failover_dropped_is_still_an_edit(void **state UNUSED)
{
    lose_an_apply_in_a_failover();
    start(&nodes[1]);
    run(5 * SECOND);
    assert_non_null(policy_partition(in_force(), 2));
}

static void an_edit_that_a_failover_dropped_does_not_undo_a_later_one(void **state UNUSED)
{
    lose_an_apply_in_a_failover();
    apply(&nodes[2], OPEN "c=3: ALL;");
    run(2 * SECOND);
    start(&nodes[1]);
    run(5 * SECOND);
    assert_true(alarm_is_raised(&machine_fabric(nodes[1].machine)->alarms, "files-refused"));
    apply(&nodes[1], OPEN "b=2: ALL;");
    run(SECOND);
    assert_true(succeeded(&nodes[2]) && !succeeded(&nodes[1]));
    assert_non_null(policy_partition(in_force(), 3));
}

static void a_second_edit_may_follow_before_the_first_is_committed(void **state UNUSED)
{
    nodes[0].machine->connections[1].delay = nodes[1].machine->connections[0].delay = 20 * MSEC;
    nodes[1].partitions = OPEN "b=2: ALL;";
    reload(&nodes[1]);
    run(5 * MSEC);
    nodes[1].partitions = OPEN "b=2: ALL; c=3: ALL;";
    reload(&nodes[1]);
    run(2 * SECOND);
    assert_non_null(policy_partition(in_force(), 3));
    assert_int_equal(machine_fabric(nodes[1].machine)->alarms.count, 0);
}

static void a_slow_apply_does_not_bring_back_node_keys_that_a_reload_replaced(void **state UNUSED)
{
    nodes[0].machine->connections[1].delay = nodes[1].machine->connections[0].delay = 20 * MSEC;
    nodes[1].settings = "sm_priority 3";
    apply(&nodes[1], OPEN);
    run(5 * MSEC);
    nodes[1].settings = "sm_priority 4";
    reload(&nodes[1]);
    run(SECOND);
    assert_true(succeeded(&nodes[1]));
    assert_int_equal(nodes[1].priority, 4);
}

static void what_the_master_refuses_changes_no_key_of_the_node(void **state UNUSED)
{
    alarm_raise(&machine_fabric(nodes[0].machine)->alarms, &store_failed_alarm, 1, "a test");
    nodes[1].settings = "sm_priority 3";
    apply(&nodes[1], OPEN "b=2: ALL;");
    run(100 * MSEC);
    assert_false(succeeded(&nodes[1]));
    assert_int_equal(nodes[1].priority, 0);
}

#define EDIT_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EDIT_TEST(of_applies_in_one_instant_only_the_one_that_clashes_fails),
        EDIT_TEST(an_edit_that_a_failover_dropped_is_still_an_edit),
        EDIT_TEST(an_edit_that_a_failover_dropped_does_not_undo_a_later_one),
        EDIT_TEST(a_second_edit_may_follow_before_the_first_is_committed),
        EDIT_TEST(a_slow_apply_does_not_bring_back_node_keys_that_a_reload_replaced),
        EDIT_TEST(what_the_master_refuses_changes_no_key_of_the_node),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
