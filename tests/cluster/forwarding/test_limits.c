/* A cluster at the limits of the fabric, and the work that it must not do. */
#include "smd/features/multicast/groups.h"
#include "smd/ib/sa_wire.h"
#include "tests/cluster/forwarding/forwarding_cluster.h"

static struct model *fat_tree(unsigned spines, unsigned leaves, unsigned hosts_per_leaf)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, spines, leaves, hosts_per_leaf);
    return model;
}

/* An empty batch only shows that the disk works. */
static bool nobody_writes(const struct testbed *bed)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        if (bed->machines[i].disk.writing && bed->machines[i].disk.writing->count > 0)
            return false;
    return true;
}

static struct testbed *busy_cluster(void **state)
{
    struct testbed *bed = forwarding_cluster_start(state, fat_tree(2, 4, 5), NULL);

    for (size_t i = 0; i < bed->host_count; i++) {
        for (unsigned group = 1; group < HOST_GROUPS_MAX; group++)
            host_join(bed->hosts[i], group);
        host_register(bed->hosts[i], 0);
        host_subscribe(bed->hosts[i]);
    }
    assert_settles(bed);
    testbed_run(bed, 5 * SECOND);
    return bed;
}

static void idle_cluster_writes_nothing_to_its_stores(void **state)
{
    struct testbed *bed = busy_cluster(state);

    assert_throughout(bed, 1200 * SECOND, nobody_writes(bed));
    machine_start(forwarding_cluster_fail_over(bed));
    assert_settles(bed);
    testbed_run(bed, 5 * SECOND);
    assert_throughout(bed, 1200 * SECOND, nobody_writes(bed));
}

static unsigned successes(const struct testbed *bed)
{
    unsigned count = 0;

    for (size_t i = 0; i < bed->host_count; i++)
        count += bed->hosts[i]->successes;
    return count;
}

static void rejoin_by_every_host_commits_nothing(void **state)
{
    struct testbed *bed = busy_cluster(state);
    unsigned before = successes(bed);

    for (size_t i = 0; i < bed->host_count * HOST_GROUPS_MAX; i++) {
        bed->hosts[i / HOST_GROUPS_MAX]->groups[i % HOST_GROUPS_MAX].joined = false;
        host_join(bed->hosts[i / HOST_GROUPS_MAX], i % HOST_GROUPS_MAX);
    }
    assert_throughout(bed, 5 * SECOND, nobody_writes(bed));
    assert_int_equal(successes(bed) - before, bed->host_count * HOST_GROUPS_MAX);
}

static void rejoin_after_a_takeover_changes_no_group_and_no_block(void **state)
{
    struct testbed *bed = busy_cluster(state);
    uint64_t version = groups_version(machine_fabric(&bed->machines[1]));
    unsigned before = successes(bed);

    bed->model->counters = (struct model_counters){0};
    forwarding_cluster_fail_over(bed);
    assert_ptr_equal(testbed_master(bed), &bed->machines[1]);
    assert_int_equal(successes(bed) - before, bed->host_count * HOST_GROUPS_MAX);
    assert_int_equal(groups_version(machine_fabric(&bed->machines[1])), version);
    assert_int_equal(
        forwarding_cluster_sets(bed, ATTR_LFT) + forwarding_cluster_sets(bed, ATTR_MFT), 0);
}

static bool is_active(const struct host *host)
{
    return model_state(host->port) == PORT_ACTIVE;
}

/* Each active host is told the path to the next, and the switches carry it. Returns how many. */
static size_t assert_active_hosts_work(struct testbed *bed)
{
    struct host *last = NULL;
    size_t count = 0;

    for (size_t i = 0; i < bed->host_count; i++) {
        struct host *host = bed->hosts[i];

        if (!is_active(host))
            continue;
        assert_holds(bed, host->groups[0].joined);
        if (last) {
            unsigned paths = last->paths;

            host_query_path(last, host->port);
            assert_within(bed, SECOND, last->paths > paths);
            assert_ptr_equal(model_trace(last->port, ib_get(last->path, PR_DLID)), host->port);
        }
        last = host;
        count++;
    }
    return count;
}

/* With 128 LIDs to an adapter there is room for 383. The standbys are the last to be found. */
static void hosts_past_the_lid_space_stay_down_and_the_rest_work(void **state)
{
    struct model *model = model_new(1);
    struct model_node *near = model_add_switch(model, 0, 200), *far = model_add_switch(model, 0, 4);
    struct model_node *middle = model_add_switch(model, 0, 200);

    model_add_host(near);
    model_add_host(far);
    model_add_host(far);
    for (unsigned i = 0; i < 390; i++)
        model_add_host(i % 2 ? near : middle);
    model_join(near, middle);
    model_join(middle, far);

    struct testbed *bed = forwarding_cluster_start(state, model, "lmc 7");
    assert_within(bed, TESTBED_PATIENCE, forwarding_cluster_is_quiet(bed));
    assert_holds(bed, strstr(forwarding_cluster_alarm(bed, "lids-exhausted"), "10 ports"));
    assert_int_equal(assert_active_hosts_work(bed), 380);

    forwarding_cluster_fail_over(bed);
    assert_within(bed, SECOND, strstr(forwarding_cluster_alarm(bed, "lids-exhausted"), "10 ports"));
    assert_int_equal(assert_active_hosts_work(bed), 380);
}

static void routes_go_round_a_spine_that_is_too_small(void **state)
{
    struct model *model = fat_tree(2, 4, 20);

    ib_set(model_switch(model, 4)->switch_info, SI_LINEAR_CAP, 64);

    struct testbed *bed = forwarding_cluster_start(state, model, NULL);
    assert_within(bed, TESTBED_PATIENCE, forwarding_cluster_is_quiet(bed));
    for (unsigned round = 0; round < 2; round++) {
        assert_within(bed, SECOND, *forwarding_cluster_alarm(bed, "lft-capacity"));
        assert_within(bed, SECOND,
                      strstr(forwarding_cluster_alarm(bed, "switch-capacity"), "up to 63"));
        assert_int_equal(assert_active_hosts_work(bed), bed->host_count);
        forwarding_cluster_fail_over(bed);
    }
}

static void assert_group_works(const struct testbed *bed, unsigned group)
{
    struct model_port *members[] = {bed->hosts[0]->port, bed->hosts[group]->port};
    struct error error;

    assert_true(bed->hosts[0]->groups[group].joined && bed->hosts[group]->groups[group].joined);
    if (!model_judge_multicast(bed->hosts[0]->groups[group].mlid, members, 2, &error))
        fail_msg("%s", error.text);
}

static void groups_past_the_mlids_of_a_switch_are_refused_and_the_rest_work(void **state)
{
    struct model *model = fat_tree(2, 4, 2);

    ib_set(model_switch(model, 5)->switch_info, SI_MULTICAST_CAP, 4);

    struct testbed *bed = forwarding_cluster_start(state, model, NULL);
    for (unsigned group = 1; group < 4; group++) {
        assert_settles(bed);
        assert_string_equal(forwarding_cluster_alarm(bed, "mft-capacity"), "");
        host_join(bed->hosts[group], group);
        assert_within(bed, SECOND, bed->hosts[group]->groups[group].joined);
        host_join(bed->hosts[0], group);
    }
    assert_settles(bed);
    assert_holds(bed,
                 strstr(forwarding_cluster_alarm(bed, "mft-capacity"), "new groups are refused"));
    forwarding_cluster_fail_over(bed);
    assert_holds(bed,
                 strstr(forwarding_cluster_alarm(bed, "mft-capacity"), "new groups are refused"));

    host_join(bed->hosts[4], 4);
    assert_within(bed, SECOND, bed->hosts[4]->last_status == SA_NO_RESOURCES);
    for (unsigned group = 1; group < 4; group++)
        assert_group_works(bed, group);

    for (unsigned group = 2; group < 4; group++) {
        host_leave(bed->hosts[0], group);
        host_leave(bed->hosts[group], group);
    }
    assert_settles(bed);
    assert_true(bed->hosts[4]->groups[4].joined);
    assert_string_equal(forwarding_cluster_alarm(bed, "mft-capacity"), "");
}

/* Installing the snapshot of a full subnet takes a standby several failover timeouts. */
static void standby_that_stalls_over_a_snapshot_does_not_take_over(void **state)
{
    struct testbed *bed = busy_cluster(state);
    struct machine *successor = &bed->machines[1], *former = forwarding_cluster_fail_over(bed);

    machine_lose_store(former);
    machine_start(former);
    assert_within(bed, 5 * SECOND, former->status.self->sequence > 0);
    machine_freeze(former);
    testbed_run(bed, 4 * SECOND);
    machine_thaw(former);
    assert_throughout(bed, 5 * SECOND, machine_is_master(successor) && !machine_is_master(former));
    assert_settles(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDING_TEST(idle_cluster_writes_nothing_to_its_stores),
        FORWARDING_TEST(rejoin_by_every_host_commits_nothing),
        FORWARDING_TEST(rejoin_after_a_takeover_changes_no_group_and_no_block),
        FORWARDING_TEST(hosts_past_the_lid_space_stay_down_and_the_rest_work),
        FORWARDING_TEST(routes_go_round_a_spine_that_is_too_small),
        FORWARDING_TEST(groups_past_the_mlids_of_a_switch_are_refused_and_the_rest_work),
        FORWARDING_TEST(standby_that_stalls_over_a_snapshot_does_not_take_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
