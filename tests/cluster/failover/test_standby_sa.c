/* SA requests that a host sends to a standby. */
#include "tests/cluster/failover/failover_cluster.h"

static struct host *host_that_asks_b(struct testbed *bed)
{
    struct host *host = bed->hosts[0];

    host->sm_lid = model_lid(bed->machines[1].port);
    return host;
}

static void a_standby_in_sync_answers_reads_as_the_master_does(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct host *host = bed->hosts[0];
    uint8_t from_master[sizeof(host->path)];

    host_query_path(host, bed->hosts[2]->port);
    testbed_run(bed, MSEC);
    memcpy(from_master, host->path, sizeof(from_master));

    unsigned paths = host->paths;
    machine_freeze(bed->machines);
    host_query_path(host_that_asks_b(bed), bed->hosts[2]->port);
    assert_within(bed, MSEC, host->paths > paths);
    assert_memory_equal(host->path, from_master, sizeof(from_master));
    testbed_free(bed);
}

static void a_standby_relays_a_write(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct host *host = host_that_asks_b(bed);

    host_join(host, 2);
    assert_within(bed, 10 * MSEC, host->groups[2].joined);
    assert_holds(bed,
                 fabric_mlid_of(machine_fabric(bed->machines), host, 2) == host->groups[2].mlid);
    testbed_free(bed);
}

static void expect_silence(struct testbed *bed)
{
    struct host *host = host_that_asks_b(bed);
    unsigned answers = host->successes + host->refusals, timeouts = host->timeouts;

    host_query_path(host, bed->hosts[2]->port);
    host_join(host, 2);
    assert_within(bed, 4 * SECOND, host->timeouts == timeouts + 2);
    assert_holds(bed, host->successes + host->refusals == answers);
    testbed_free(bed);
}

static void a_standby_that_is_behind_stays_silent(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");

    network_isolate(bed->machines, NETWORK_DROP);
    testbed_run(bed, 2 * T);
    expect_silence(bed);
}

static void standby_sa_false_silences_a_standby_in_sync(void **state UNUSED)
{
    expect_silence(failover_cluster_running(2, "standby_sa FALSE\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_standby_in_sync_answers_reads_as_the_master_does),
        cmocka_unit_test(a_standby_relays_a_write),
        cmocka_unit_test(a_standby_that_is_behind_stays_silent),
        cmocka_unit_test(standby_sa_false_silences_a_standby_in_sync),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
