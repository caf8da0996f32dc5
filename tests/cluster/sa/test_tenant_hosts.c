/* Members of partitions that are named by their host. */
#include "smd/config/name_map.h"
#include "smd/features/partitions/whole.h"
#include "tests/cluster/sa/tenant_commands.h"
#include "tests/support/policies.h"

static void rename_host(size_t n, const char *name)
{
    struct model_node *node = host_port(bed->model, n)->node;

    snprintf(node->description, sizeof(node->description), "%s", name);
    succeed("sweep", "{}");
}

static void a_host_cannot_join_by_renaming_itself(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    rename_host(0, "gpu7 mlx5_0");
    rename_host(1, "gpu7.example.org mlx5_1");
    rename_host(2, "gpu70 mlx5_0");
    succeed("partition add", "{'name': 'blue', 'port': ['GPU7']}");
    assert_int_equal(json_array_size(json_object_get(errand.result, "ports")), 2);
    assert_true(entry_of(0, BLUE) && entry_of(1, BLUE) && !entry_of(2, BLUE));

    rename_host(2, "gpu7 mlx5_2");
    rename_host(1, "elsewhere mlx5_1");
    assert_true(entry_of(1, BLUE) && !entry_of(2, BLUE));
    succeed("partition remove", "{'name': 'blue', 'port': ['gpu7']}");
    assert_true(!entry_of(0, BLUE) && !entry_of(1, BLUE));
    assert_refused("'gpu8' is neither", "partition add", "{'name': 'blue', 'port': ['gpu8']}");
}

/* Gives the first hosts the name gpu7. */
static void map_names(size_t count)
{
    struct policy_source source = policy_source_copy(&sa_cluster_fabric()->policy->source);
    struct reader writer = {0};
    struct error error;

    for (size_t n = 0; n < count; n++)
        reader_emit(&writer, GUID_FORMAT " \"gpu7 mlx5_%zu\"\n",
                    host_port(bed->model, n)->node->guid, n);
    free(source.text[PART_NAMES]);
    source.text[PART_NAMES] = reader_finish(&writer);

    struct policy *policy = policy_load(&source, &error);
    fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy);
    policy_free(policy);
    policy_source_free(&source);
    sa_cluster_calm();
}

/* Removals that nothing needs are erased by then, and a new master considers every port. */
static void let_time_pass(void)
{
    testbed_run(bed, 5 * SECOND);
    sa_cluster_fail_over();
    succeed("sweep", "{}");
}

static void the_name_map_admits_adapters_later(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    map_names(2);
    rename_host(5, "gpu7 mlx5_5");
    model_cut(host_port(bed->model, 1));
    sa_cluster_calm();
    succeed("partition add", "{'name': 'blue', 'port': ['gpu7'], 'limited': true}");
    assert_true(entry_of(0, BLUE) && !entry_of(5, BLUE));

    model_mend(host_port(bed->model, 1));
    map_names(3);
    assert_int_equal(entry_of(1, BLUE), BLUE);
    assert_int_equal(entry_of(2, BLUE), BLUE);

    remove_from_blue(2);
    let_time_pass();
    assert_int_equal(entry_of(2, BLUE), 0);
}

static void start_with_gpu7_in_blue(void)
{
    tenants_start(small_tree(), NULL, NULL);
    map_names(2);
    succeed("partition add", "{'name': 'blue', 'port': ['gpu7'], 'limited': true}");
}

static void an_adapter_that_was_removed_by_its_own_name_stays_out(void **state UNUSED)
{
    start_with_gpu7_in_blue();
    succeed("partition remove", "{'name': 'blue', 'port': ['gpu7 mlx5_1']}");
    let_time_pass();
    assert_true(entry_of(0, BLUE) && !entry_of(1, BLUE));

    succeed("partition add", "{'name': 'blue', 'port': ['gpu7']}");
    assert_true(entry_of(1, BLUE));
}

static void an_adapter_that_a_replacement_left_out_stays_out(void **state UNUSED)
{
    start_with_gpu7_in_blue();
    succeed("partition change",
            "{'pkey': 16, 'replace': true, 'add': [{'guid': " GUID ", 'limited': true}]}",
            guid_of(0));
    let_time_pass();
    assert_true(entry_of(0, BLUE) && !entry_of(1, BLUE));
}

static void a_change_of_one_adapter_reaches_no_other(void **state UNUSED)
{
    start_with_gpu7_in_blue();
    add_to_blue(0, "");
    map_names(3);
    assert_int_equal(entry_of(2, BLUE), BLUE);

    remove_from_blue(1);
    add_to_blue(2, "");
    let_time_pass();
    assert_int_equal(entry_of(1, BLUE), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TENANT_TEST(a_host_cannot_join_by_renaming_itself),
        TENANT_TEST(the_name_map_admits_adapters_later),
        TENANT_TEST(an_adapter_that_was_removed_by_its_own_name_stays_out),
        TENANT_TEST(an_adapter_that_a_replacement_left_out_stays_out),
        TENANT_TEST(a_change_of_one_adapter_reaches_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
