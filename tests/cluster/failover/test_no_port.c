#include "tests/cluster/failover/failover_cluster.h"

static void a_node_without_a_port_says_why_and_is_not_elected(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *master = &bed->machines[0], *standby = &bed->machines[1];
    struct local_port port = model_local_port(standby->port);

    manager_set_port(machine_enter(standby), NULL, "mlx5_0 was removed");
    machine_kill(master);
    testbed_run(bed, 60 * T);
    assert_true(testbed_logged(bed, "cannot be elected: mlx5_0 was removed"));
    assert_null(testbed_master(bed));

    manager_set_port(machine_enter(standby), &port, NULL);
    testbed_run(bed, 20 * T);
    assert_ptr_equal(testbed_master(bed), standby);
    assert_false(bed->broken);
    testbed_free(bed);
}

static unsigned count_watchers(const struct machine *machine)
{
    unsigned count = 0;

    for (const struct fabric_watcher *each = machine_fabric(machine)->watchers; each;
         each = each->next)
        count++;
    return count;
}

static void a_port_that_is_reset_amid_routing_leaves_nothing_behind(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(1, "");
    struct machine *a = bed->machines;
    struct local_port port = model_local_port(a->port);

    bed->job_time = T;
    machine_start(a);
    assert_settles(bed);

    unsigned watchers = count_watchers(a);
    model_cut(&model_switch(bed->model, 2)->ports[4]);
    assert_within(bed, 10 * T, a->jobs);
    manager_set_port(machine_enter(a), NULL, "mlx5_0 was reset");
    manager_set_port(machine_enter(a), &port, NULL);
    assert_settles(bed);
    assert_int_equal(count_watchers(a), watchers);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_port_that_is_reset_amid_routing_leaves_nothing_behind),
        cmocka_unit_test(a_node_without_a_port_says_why_and_is_not_elected),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
