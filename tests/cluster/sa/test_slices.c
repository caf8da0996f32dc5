/* No request, policy or snapshot keeps a node from its turns, whatever its pieces cost. */
#include "smd/core/policy.h"
#include "smd/features/qos/levels.h"
#include "smd/sa/sa.h"
#include "smd/topology/topology.h"
#include "tests/cluster/sa/sa_cluster.h"
#include "tests/support/pace.h"
#include "tests/support/policies.h"
#include "tests/support/tenants.h"

#define COSTLY (SLICE_LENGTH * 1000) /* a piece of work that takes a whole slice */
#define LONG_JOB (4 * SECOND)        /* far longer than a lease */

static struct {
    unsigned count;
    unsigned nodes, most_nodes; /* that were published in one */
} turns;

static void note_turn(struct machine *machine)
{
    if (machine != testbed_master(bed))
        return;
    turns.count++;
    turns.most_nodes = MAX(turns.most_nodes, turns.nodes);
    turns.nodes = 0;
}

static void note_record(void *context UNUSED, uint8_t table, const uint8_t *key UNUSED,
                        bool erased UNUSED)
{
    turns.nodes += table == TABLE_NODES;
}

static void make_work_costly(void)
{
    pace_set(COSTLY);
    bed->after_step = note_turn;
    memset(&turns, 0, sizeof(turns));
}

static void assert_answered_a_path_a_turn(const struct question *question)
{
    assert_int_equal(ask_at(host(0), question, testbed_master(bed)), SA_OK);

    size_t paths = row_count(host(0)), size = paths * PATH_RECORD_SIZE;
    uint8_t *at_once = xmemdup(row(host(0), 0), size);
    make_work_costly();
    assert_int_equal(ask_at(host(0), question, testbed_master(bed)), SA_OK);
    assert_int_equal(row_count(host(0)), paths);
    assert_memory_equal(row(host(0), 0), at_once, size);
    assert_true(paths >= 16);
    assert_in_range(turns.count, paths / 2, UINT32_MAX);
    free(at_once);
    pace_set(PACE_USUAL);
}

static void costly_paths_take_a_turn_each_and_give_the_same_table(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "lmc 2"});

    struct question paths = path_question(host(0), host(1)->port, SA_BIT(PR_HAS_SGID));
    paths.method = METHOD_GET_TABLE;
    assert_answered_a_path_a_turn(&paths);
    paths.mask |= SA_BIT(PR_HAS_DGID);
    assert_answered_a_path_a_turn(&paths);

    struct question multi = {.method = METHOD_GET_MULTI,
                             .attribute = SA_MULTIPATH_RECORD,
                             .mask = SA_BIT(MPR_HAS_SGID_COUNT) | SA_BIT(MPR_HAS_DGID_COUNT)};
    ib_set(multi.record, MPR_SGID_COUNT, 2);
    ib_set(multi.record, MPR_DGID_COUNT, 2);
    for (size_t i = 0; i < 4; i++)
        gid_make(multi.record + MULTIPATH_RECORD_SIZE + i * GID_SIZE, GID_PREFIX_DEFAULT,
                 host(i)->port->guid);
    assert_answered_a_path_a_turn(&multi);
}

static void a_sweep_of_costly_ports_takes_a_turn_for_each(void **state UNUSED)
{
    static struct fabric_watcher watcher = {.changed = note_record};
    char *partitions = tenants_open_partitions(20);

    sa_cluster_start_plain();
    make_work_costly();
    fabric_watch(sa_cluster_fabric(), &watcher);
    sa_cluster_apply((struct sa_cluster_policy){.partitions = partitions});
    assert_in_range(turns.most_nodes, 1, 2);
    free(partitions);
}

static void apply_large_policy(void)
{
    char *partitions = tenants_open_partitions(2), *qos = tenants_qos(1000);
    struct policy *policy = policy_from_text("qos TRUE", partitions, qos);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy));
    policy_free(policy);
    free(partitions);
    free(qos);
}

static bool has_large_policy(const struct machine *machine)
{
    return policy_qos_levels(machine_fabric(machine)->policy) != NULL;
}

static void a_standby_keeps_its_lease_while_a_job_parses_a_large_policy(void **state UNUSED)
{
    sa_cluster_start_plain();

    struct machine *standby = sa_cluster_standby();
    bed->job_time = 200 * MSEC;
    apply_large_policy();
    assert_throughout(bed, bed->job_time,
                      !has_large_policy(standby) && standby->status.self->in_sync);
    assert_within(bed, SECOND, has_large_policy(standby));
    sa_cluster_calm();
    assert_ptr_equal(sa_cluster_standby(), standby);
    assert_int_equal(standby->status.self->digest, testbed_master(bed)->status.self->digest);
}

/* Leaves a standby in the middle of a snapshot, where it waits for the policy to be parsed. */
static struct machine *start_long_installation(void)
{
    sa_cluster_start_plain();
    apply_large_policy();
    sa_cluster_calm();

    /* Enough has happened since that the master's log no longer reaches back to the start. */
    struct machine *standby = sa_cluster_standby();
    machine_kill(standby);
    for (size_t tenants = 4000; tenants < 4004; tenants++) {
        char *qos = tenants_qos(tenants);
        struct policy *policy = policy_from_text("qos TRUE", NULL, qos);

        fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy);
        testbed_run(bed, SECOND);
        policy_free(policy);
        free(qos);
    }
    bed->job_time = LONG_JOB;
    machine_start(standby);
    assert_within(bed, LONG_JOB, manager_is_installing(standby->manager));
    bed->job_time = MSEC;
    return standby;
}

static void a_node_amid_a_snapshot_does_not_lead_until_it_is_whole(void **state UNUSED)
{
    struct machine *standby = start_long_installation();
    uint64_t generation = fabric_policy_generation(sa_cluster_fabric());

    machine_kill(testbed_master(bed));
    assert_throughout(bed, LONG_JOB - SECOND, !machine_is_master(standby));
    assert_within(bed, TESTBED_PATIENCE, machine_is_master(standby));
    assert_int_equal(fabric_policy_generation(sa_cluster_fabric()), generation);
    assert_settles(bed);
}

static void a_crash_amid_a_snapshot_leaves_the_old_state_whole(void **state UNUSED)
{
    struct machine *standby = start_long_installation();
    uint64_t digest = standby->status.self->digest;

    testbed_run(bed, SECOND);
    machine_kill(standby);
    machine_start(standby);
    assert_int_equal(standby->status.self->digest, digest);
    assert_settles(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(costly_paths_take_a_turn_each_and_give_the_same_table),
        SA_TEST(a_sweep_of_costly_ports_takes_a_turn_for_each),
        SA_TEST(a_standby_keeps_its_lease_while_a_job_parses_a_large_policy),
        SA_TEST(a_node_amid_a_snapshot_does_not_lead_until_it_is_whole),
        SA_TEST(a_crash_amid_a_snapshot_leaves_the_old_state_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
