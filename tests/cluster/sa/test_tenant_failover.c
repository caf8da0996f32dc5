/* Partitions that commands make, through failovers and through histories that part and merge. */
#include "smd/features/partitions/whole.h"
#include "smd/features/services/services.h"
#include "tests/cluster/sa/tenant_commands.h"
#include "tests/support/policies.h"

static struct machine *a, *b;

static void start(void)
{
    tenants_start(small_tree(), NULL, NULL);
    a = &bed->machines[0];
    b = &bed->machines[1];
}

/* The one leads alone, and knows nothing of what the other has done since they last met. */
static void lead_alone(struct machine *machine)
{
    machine_kill(machine == a ? b : a);
    machine_start(machine);
    assert_within(bed, TESTBED_PATIENCE, machine_is_master(machine) && !machine->status.in_doubt);
    testbed_run(bed, 3 * SECOND);
}

static void reunite(void)
{
    testbed_start_all(bed);
    sa_cluster_calm();
}

static void change(const char *verb, size_t host)
{
    succeed_at(testbed_master(bed), "partition change",
               "{'pkey': 16, 'vanish': true, '%s': [" GUID "]}", verb, guid_of(host));
    assert_null(json_object_get(errand.result, "error"));
}

/* A bit for each host that holds the P_Key. */
static unsigned holders(void)
{
    unsigned hosts = 0;

    for (size_t n = 0; n < 8; n++)
        hosts |= (unsigned)(entry_of(n, BLUE) != 0) << n;
    return hosts;
}

static void a_successor_finishes_a_change_and_keeps_it(void **state UNUSED)
{
    start();
    add_to_blue(0, "");
    errand_start(&errand, a, "partition add", "{'name': 'blue', 'port': [" GUID "]}", guid_of(1));
    assert_within(bed, SECOND, tenant_member_find(machine_fabric(b), BLUE, guid_of(1)));
    assert_int_equal(holders(), 1);
    sa_cluster_fail_over();
    assert_int_equal(holders(), 3);
    succeed("events", "{}");
    assert_true(result_says("events", "changed by uid 1000 on a; added 1"));
}

static void the_last_word_on_each_member_survives_a_merge(void **state UNUSED)
{
    start();
    for (size_t n = 0; n < 4; n++)
        add_to_blue(n, "");
    lead_alone(a);
    change("remove", 0);
    change("add", 4);
    change("remove", 2);
    change("add", 6);
    lead_alone(b);
    change("remove", 1);
    change("add", 5);
    change("add", 2);    /* a repeat, as far as this side knows */
    change("remove", 6); /* and this is no member here */
    reunite();
    assert_int_equal(holders(), 1 << 2 | 1 << 3 | 1 << 4 | 1 << 5);
}

static void a_merge_brings_back_no_service_of_a_removed_member(void **state UNUSED)
{
    start();
    add_to_blue(0, "");
    add_to_blue(1, "");
    lead_alone(a);
    for (size_t n = 0; n < 2; n++) {
        struct question service = service_question(host(n), 1);

        ib_set(service.record, SR_PKEY, PKEY_FULL | BLUE);
        assert_int_equal(ask_at(host(n), &service, a), SA_OK);
    }
    lead_alone(b);
    change("remove", 0);
    reunite();
    assert_int_equal(services_all(sa_cluster_fabric())->count, 1);
}

static void a_deletion_ends_only_what_came_before_it(void **state UNUSED)
{
    start();
    add_to_blue(0, "");
    lead_alone(b);
    change("add", 1);
    lead_alone(a);
    succeed_at(a, "partition delete", "{'name': 'blue'}");
    lead_alone(b);
    change("add", 2);
    reunite();
    assert_int_equal(holders(), 1 << 2);
}

static void a_partition_that_vanished_returns_for_the_other_sides_member(void **state UNUSED)
{
    start();
    add_to_blue(0, "");
    lead_alone(a);
    change("add", 1);
    lead_alone(b);
    change("remove", 0);
    assert_null(partition_find(machine_fabric(b), BLUE));
    reunite();
    assert_int_equal(holders(), 1 << 1);

    struct question join = broadcast_question(host(1), PKEY_FULL | BLUE);
    assert_int_equal(ask(host(1), &join), SA_OK);
}

static void two_tenants_with_one_pkey_are_not_joined(void **state UNUSED)
{
    static const char creation[] = "{'pkey': 5, 'create': true, 'name': '%s', 'add': [" GUID "]}";

    start();
    lead_alone(a);
    succeed_at(a, "partition change", creation, "red", guid_of(0));
    lead_alone(b);
    succeed_at(b, "partition change", creation, "green", guid_of(1));
    reunite();
    assert_true(!entry_of(0, 5) && entry_of(1, 5));
    assert_true(testbed_logged(bed, "red and its members are gone"));
}

static void after_a_merge_the_file_keeps_its_pkey(void **state UNUSED)
{
    struct policy *policy = policy_from_text(NULL, CLOSED "storage=5: SELF;", NULL);

    start();
    lead_alone(a);
    succeed_at(a, "partition change", "{'pkey': 5, 'create': true, 'add': [" GUID "]}", guid_of(0));
    lead_alone(b);
    fabric_policy_replace(manager_fabric(machine_enter(b)), policy);
    reunite();
    assert_int_equal(entry_of(0, 5), 0);
    assert_true(alarm_is_raised(&sa_cluster_fabric()->alarms, "partition-clash"));
    succeed("partition delete", "{'name': 'api_pkey_0x5'}");
    assert_false(alarm_is_raised(&sa_cluster_fabric()->alarms, "partition-clash"));
    policy_free(policy);
}

/* With no file, a master that lacks the records takes the P_Key for another manager's. */
static void records_outrank_what_was_found_in_the_ports(void **state UNUSED)
{
    sa_cluster_start_plain();
    a = &bed->machines[0];
    b = &bed->machines[1];
    lead_alone(a);
    succeed_at(a, "partition create", "{'name': 'blue', 'pkey': '0x10'}");
    change("add", 0);
    change("add", 1);
    lead_alone(b);
    assert_non_null(machine_fabric(b)->policy->found);
    assert_int_equal(holders(), 3);
    reunite();
    remove_from_blue(0);
    assert_int_equal(holders(), 2);
    succeed("partition delete", "{'name': 'blue'}");
    testbed_run(bed, 5 * SECOND);
    succeed("sweep", "{}");
    assert_int_equal(holders(), 0);
}

static void removals_are_remembered_until_every_node_has_them(void **state UNUSED)
{
    start();
    add_to_blue(0, "");
    lead_alone(a);
    succeed_at(a, "partition delete", "{'name': 'blue'}");
    assert_throughout(bed, 5 * SECOND, tenant_find(machine_fabric(a), BLUE));
    reunite();
    assert_within(bed, 5 * SECOND,
                  !tenants_of(machine_fabric(a))->list.count &&
                      !tenants_of(machine_fabric(b))->list.count);
    assert_int_equal(holders(), 0);
}

static void nothing_changes_until_every_node_is_known_to_follow(void **state UNUSED)
{
    bed = testbed_new(small_tree(), 2, "");
    machine_start(bed->machines);
    assert_within(bed, TESTBED_PATIENCE, testbed_master(bed));
    succeed_at(bed->machines, "partition change", "{'pkey': 5, 'create': true}");
    assert_true(result_says("error", "unavailable"));
    assert_int_equal(tenants_of(sa_cluster_fabric())->list.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TENANT_TEST(a_successor_finishes_a_change_and_keeps_it),
        TENANT_TEST(the_last_word_on_each_member_survives_a_merge),
        TENANT_TEST(a_merge_brings_back_no_service_of_a_removed_member),
        TENANT_TEST(a_deletion_ends_only_what_came_before_it),
        TENANT_TEST(a_partition_that_vanished_returns_for_the_other_sides_member),
        TENANT_TEST(two_tenants_with_one_pkey_are_not_joined),
        TENANT_TEST(after_a_merge_the_file_keeps_its_pkey),
        TENANT_TEST(records_outrank_what_was_found_in_the_ports),
        TENANT_TEST(removals_are_remembered_until_every_node_has_them),
        TENANT_TEST(nothing_changes_until_every_node_is_known_to_follow),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
