/*
 * The table of faults in docs/operators/failover.md. Each fault strikes clusters of 2, 3 and 5
 * nodes, at moments all over a heartbeat's period. The times are simulated, so every run gives the
 * same.
 */
#include "tests/cluster/failover/failover_cluster.h"

#define MOMENTS 7
#define ROUND_TRIPS (10 * MSEC)
#define RECONNECTION (40 * MSEC) /* of the fake network, at most */
#define DISCOVERY (30 * MSEC)    /* of this small fabric, at most */
#define LOST_SMP (200 * MSEC)    /* when several standbys discover at once */
#define POLL (T / 5)
#define REROUTING (5 * MSEC) /* of one LID: a job, two deltas, and a write to each switch */

struct row {
    void (*strike)(struct machine *master);
    usec_t least, most;
    bool in_doubt;
    bool strands_leaf; /* the hosts beside the old master are out of its successor's reach */
};

static void hand_over(struct machine *master)
{
    assert_true(machine_hand_over(master, NULL));
}

static void restart(struct machine *master)
{
    machine_kill(master);
    machine_start(master);
}

static enum model_fate lose_sminfo_for_a(void *context, const struct model_smp *smp)
{
    const struct testbed *bed = context;

    return smp->attribute == ATTR_SM_INFO && smp->node == bed->machines[0].port->node
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

static void kill_and_answer_nothing(struct machine *master)
{
    master->bed->model->before_smp = lose_sminfo_for_a;
    machine_kill(master);
}

static void freeze_with_adapter(struct machine *master)
{
    master->port->node->silent = true;
    machine_freeze(master);
}

static void pull_cable(struct machine *master)
{
    model_cut(master->port);
}

static void hang_switch(struct machine *master)
{
    master->bed->model->before_smp = hang_first_switch;
}

static void split_fabric(struct machine *master)
{
    detach_leaf(master->bed, 0);
}

static void cut_network_and_then_power(struct machine *master)
{
    network_isolate(master, NETWORK_DROP);
    testbed_run(master->bed, 4 * T);
    machine_power_off(master);
}

static void cut_network_and_then_freeze(struct machine *master)
{
    network_isolate(master, NETWORK_DROP);
    testbed_run(master->bed, 4 * T);
    machine_freeze(master);
}

static void move_cable(struct machine *master)
{
    model_disconnect(master->port);
    model_join(master->port->node, model_switch(master->bed->model, 3));
}

static void hand_over_across_split(struct machine *master)
{
    split_fabric(master);
    assert_true(machine_hand_over(master, master + 1));
}

static void slow_all_disks_and_kill(struct machine *master)
{
    for (size_t i = 0; i < master->bed->machine_count; i++)
        master[i].disk.latency = SECOND / 2;
    machine_kill(master);
}

static void fill_disk(struct machine *master)
{
    master->disk.fault = DISK_FULL;
    host_join(master->bed->hosts[0], 2);
}

static void fail_sync(struct machine *master)
{
    master->disk.fault = DISK_SYNC_FAILED;
    host_join(master->bed->hosts[0], 2);
}

static void hang_disk(struct machine *master)
{
    master->disk.latency = 3600 * SECOND;
    host_join(master->bed->hosts[0], 2);
}

static void black_out_and_start_one(struct machine *master)
{
    for (size_t i = 0; i < master->bed->machine_count; i++)
        machine_power_off(&master->bed->machines[i]);
    machine_start(master + 1);
}

static struct testbed *at_moment(unsigned trial, const char *settings)
{
    static const size_t sizes[] = {2, 3, 5};
    struct testbed *bed = failover_cluster_running(sizes[trial % COUNT_OF(sizes)], settings);

    testbed_run(bed, 3 * T + trial * POLL / MOMENTS);
    return bed;
}

static void expect_between(struct testbed *bed, usec_t time, const struct row *row, usec_t *range)
{
    range[0] = MIN(range[0], time);
    range[1] = MAX(range[1], time);
    testbed_note(bed, "it took %" PRId64 " us", time);
    assert_holds(bed, time >= row->least && time <= row->most);
}

static void print_range(const usec_t *range)
{
    print_message("%.1f to %.1f ms\n", (double)range[0] / MSEC, (double)range[1] / MSEC);
}

static void time_takeover(void **state)
{
    const struct row *row = *state;
    usec_t range[] = {NEVER, 0};

    for (unsigned trial = 0; trial < MOMENTS; trial++) {
        struct testbed *bed = at_moment(trial, "");
        struct machine *b = &bed->machines[1];

        row->strike(bed->machines);
        usec_t start = testbed_now(bed);
        assert_within(bed, 30 * SECOND, machine_is_master(b));
        expect_between(bed, testbed_now(bed) - start, row, range);
        assert_holds(bed, b->status.in_doubt == row->in_doubt);
        assert_throughout(bed, 4 * T, machine_is_master(b));
        testbed_free(bed);
    }
    print_range(range);
}

static bool hosts_reach(const struct machine *successor, const struct row *row)
{
    const struct testbed *bed = successor->bed;

    for (size_t i = 0; i < bed->host_count; i++) {
        const struct host *host = bed->hosts[i];

        if (row->strands_leaf && host->port->peer->node == model_switch(bed->model, 0))
            continue;
        if (model_trace(host->port, host->sm_lid) != successor->port)
            return false;
    }
    return true;
}

struct wait {
    usec_t from_fault, from_takeover;
};

static struct wait time_until_served(const struct row *row, unsigned trial, const char *settings)
{
    struct testbed *bed = at_moment(trial, settings);
    struct machine *b = &bed->machines[1];
    struct host *asker = bed->hosts[bed->host_count - 1];
    unsigned paths = asker->paths;

    row->strike(bed->machines);
    usec_t fault = testbed_now(bed);
    assert_within(bed, 30 * SECOND, machine_is_master(b));
    usec_t start = testbed_now(bed);
    assert_within(bed, 30 * SECOND, hosts_reach(b, row));
    assert_true(host_query_path(asker, b->port));
    assert_within(bed, SECOND, asker->paths > paths);

    struct wait wait = {testbed_now(bed) - fault, testbed_now(bed) - start};
    testbed_free(bed);
    return wait;
}

/* Chance moves the takeover by a lost SMP, but not the end of the barrier that may follow. */
static void compare_modes(void **state)
{
    for (unsigned trial = 0; trial < MOMENTS; trial++) {
        struct wait plain = time_until_served(*state, trial, "");
        struct wait moving = time_until_served(*state, trial, MOVING_LID);

        if (moving.from_fault > plain.from_fault + REROUTING)
            assert_in_range(moving.from_takeover, 0, plain.from_takeover + REROUTING);
    }
}

static void kill_standby(struct machine *master)
{
    machine_kill(master + 1);
}

static void stop_standby(struct machine *master)
{
    machine_stop(master + 1);
}

static void hang_disk_of_standby(struct machine *master)
{
    master[1].disk.latency = 3600 * SECOND;
}

static void cut_network(struct machine *master)
{
    network_isolate(master, NETWORK_DROP);
}

static void cut_network_outwards(struct machine *master)
{
    network_set(master, master + 1, NETWORK_DROP);
}

static void cut_network_inwards(struct machine *master)
{
    network_set(master + 1, master, NETWORK_DROP);
}

static void time_write(void **state)
{
    const struct row *row = *state;
    usec_t range[] = {NEVER, 0};

    for (unsigned trial = 0; trial < MOMENTS; trial++) {
        struct testbed *bed = at_moment(trial, "");
        struct host *writer = bed->hosts[0], *reader = bed->hosts[1];
        unsigned paths = reader->paths;
        usec_t start = testbed_now(bed);

        row->strike(bed->machines);
        host_join(writer, 2);
        testbed_run(bed, MSEC / 2);
        host_query_path(reader, writer->port);
        assert_within(bed, MSEC, reader->paths > paths);
        assert_within(bed, 30 * SECOND, writer->groups[2].joined);
        expect_between(bed, testbed_now(bed) - start, row, range);

        host_join(writer, 3);
        assert_within(bed, ROUND_TRIPS, writer->groups[3].joined);
        assert_throughout(bed, 6 * T, ledger_totals(bed).takeovers == 0);
        testbed_free(bed);
    }
    print_range(range);
}

#define ROW(test, name, ...)                                                                       \
    {                                                                                              \
        name, test, NULL, NULL, &(struct row)                                                      \
        {                                                                                          \
            .strike = __VA_ARGS__                                                                  \
        }                                                                                          \
    }
#define MODES(name, ...) ROW(compare_modes, "a moving LID is no slower after " name, __VA_ARGS__)
#define TAKEOVER(name, ...)                                                                        \
    ROW(time_takeover, "takeover after " name, __VA_ARGS__), MODES(name, __VA_ARGS__)
#define WRITE(name, ...) ROW(time_write, "a write after " name, __VA_ARGS__)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TAKEOVER("a handover", hand_over, .most = ROUND_TRIPS),
        TAKEOVER("SIGTERM", machine_stop, .most = ROUND_TRIPS),
        TAKEOVER("a crash", machine_kill, .most = RECONNECTION + ROUND_TRIPS),
        TAKEOVER("a crash and a restart", restart, .most = RECONNECTION + ROUND_TRIPS),
        TAKEOVER("a crash with no answer to SMInfo", kill_and_answer_nothing, 3 * T / 10,
                 3 * T / 10 + RECONNECTION + ROUND_TRIPS),
        TAKEOVER("a freeze", machine_freeze, T - POLL, T + ROUND_TRIPS),
        TAKEOVER("a freeze of the adapter too", freeze_with_adapter, T - POLL, T + ROUND_TRIPS),
        TAKEOVER("a loss of power", machine_power_off, T / 50, T / 10 + ROUND_TRIPS),
        TAKEOVER("a pulled cable", pull_cable, T / 50, T / 10 + ROUND_TRIPS),
        TAKEOVER("a hung switch", hang_switch, 4 * T - POLL, 4 * T + ROUND_TRIPS,
                 .strands_leaf = true),
        TAKEOVER("a split", split_fabric, T - POLL, T + DISCOVERY + 2 * LOST_SMP, true,
                 .strands_leaf = true),
        TAKEOVER("a cut network and then a loss of power", cut_network_and_then_power, T - POLL,
                 T + DISCOVERY, true),
        TAKEOVER("a cut network and then a freeze", cut_network_and_then_freeze, T - POLL,
                 2 * T + DISCOVERY, true),
        TAKEOVER("a full disk", fill_disk, .most = ROUND_TRIPS),
        TAKEOVER("a failed sync", fail_sync, .most = ROUND_TRIPS),
        TAKEOVER("a hung disk", hang_disk, 3 * SECOND, 3 * SECOND + POLL + ROUND_TRIPS),
        TAKEOVER("a blackout", black_out_and_start_one, 3 * T, 3 * T + DISCOVERY, true),
        MODES("a moved cable", move_cable),
        MODES("a handover across a split", hand_over_across_split, .strands_leaf = true),
        MODES("a crash among slow disks", slow_all_disks_and_kill),
        WRITE("a standby's SIGTERM", stop_standby, .most = ROUND_TRIPS),
        WRITE("a standby's crash", kill_standby, 2 * T, 22 * T / 10 + ROUND_TRIPS),
        WRITE("a standby's disk hangs", hang_disk_of_standby, 2 * T, 44 * T / 10 + ROUND_TRIPS),
        WRITE("a cut network", cut_network, 2 * T, 22 * T / 10 + ROUND_TRIPS),
        WRITE("a cut from the master", cut_network_outwards, 2 * T, 44 * T / 10 + ROUND_TRIPS),
        WRITE("a cut towards the master", cut_network_inwards, 2 * T, 22 * T / 10 + ROUND_TRIPS),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
