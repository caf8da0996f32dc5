#include "replica/replica.h"
#include "smd/manager/state.h"
#include "tests/cluster/failover/failover_cluster.h"

static struct testbed *cluster_on(enum second_network network, size_t machines,
                                  const char *settings)
{
    struct testbed *bed = failover_cluster_new(machines, settings);

    bed->second_network = network;
    testbed_start_all(bed);
    assert_settles(bed);
    testbed_run(bed, 2 * T);
    return bed;
}

static void set_management_network(struct testbed *bed, enum network_fault fault)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        network_isolate(&bed->machines[i], fault);
}

static bool has_alarm(const struct machine *machine)
{
    return alarm_is_raised(&machine_fabric(machine)->alarms, "path-down");
}

static const struct peer *peer_of(const struct machine *machine, const char *name)
{
    const struct replica *replica = machine->manager->replica;

    return replica_peer(replica, (size_t)replica_slot_of(replica, name));
}

static void the_management_network_is_not_needed(void **state UNUSED)
{
    for (unsigned run = 0; run < 6; run++) {
        struct testbed *bed = cluster_on(run % 2 ? SECOND_IPOIB : SECOND_ETHERNET, 3, "");
        struct machine *a = bed->machines, *b = a + 1, *c = a + 2;

        set_management_network(bed, NETWORK_DROP + run / 2);
        host_join(bed->hosts[0], 1);
        assert_within(bed, T / 50, bed->hosts[0]->groups[1].joined);
        assert_throughout(bed, 10 * T, b->status.self->in_sync && c->status.self->in_sync);

        const struct path_status *paths = status_node(&a->status, "b")->paths;
        assert_holds(bed, has_alarm(a) && has_alarm(b) && !paths[0].works && paths[1].works);
        assert_holds(bed, !paths[0].over_fabric && paths[1].over_fabric == run % 2);

        machine_kill(a);
        assert_within(bed, T, machine_is_master(b));
        assert_throughout(bed, 10 * T, !b->status.in_doubt);
        assert_holds(bed, c->status.self->in_sync);

        set_management_network(bed, NETWORK_SOUND);
        assert_within(bed, 2 * T, !has_alarm(b) && !has_alarm(c));
        assert_settles(bed);
        testbed_free(bed);
    }
}

static void count_command(void *count, usec_t now UNUSED, const char *from UNUSED,
                          struct bytes message)
{
    assert_int_equal(message.data[0], (*(unsigned *)count)++ % 256);
}

/* The first path is the faster, and comes back while messages are on their way by the other. */
static void messages_come_once_and_in_order_as_paths_come_and_go(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_ETHERNET, 2, "");
    struct machine *a = bed->machines, *b = a + 1;
    unsigned sent = 0, received = 0;

    manager_set_command_handler(machine_enter(b), count_command, &received);
    a->second_connections[b->index].delay = 20 * MSEC;
    for (unsigned turn = 0; turn < 6; turn++) {
        network_set(a, b, turn % 2 ? NETWORK_SOUND : NETWORK_DROP + turn / 2);
        for (unsigned i = 0; i < 10; i++) {
            replica_send(machine_enter(a)->replica, "b", CHANNEL_COMMAND,
                         (struct bytes){&(uint8_t){sent++}, 1});
            testbed_run(bed, 5 * MSEC);
        }
        testbed_run(bed, T);
    }
    assert_int_equal(received, sent);
    testbed_free(bed);
}

/* As an older member does, which has no second address to listen at. */
static void one_path_that_is_refused_says_nothing_of_a_death(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_ETHERNET, 2, "");
    struct machine *a = bed->machines, *b = a + 1;

    second_network_isolate(a, NETWORK_REJECT);
    assert_throughout(bed, 10 * T, b->status.self->in_sync);
    assert_holds(bed, testbed_logged(bed, "second replication path to a is down: nothing listens"));

    network_isolate(a, NETWORK_HOLD);
    testbed_run(bed, 10 * T);
    assert_holds(bed, peer_of(b, "a")->link == LINK_CLOSED);
    testbed_free(bed);
}

static void a_path_over_the_fabric_is_no_evidence(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_IPOIB, 2, "");
    struct machine *a = bed->machines, *b = a + 1;
    const struct peer *peer = peer_of(b, "a");

    network_isolate(a, NETWORK_HOLD);
    testbed_run(bed, 10 * T);
    assert_holds(bed, peer->alive && peer->link == LINK_CLOSED);
    assert_holds(bed, peer->heard_at - peer->heard_out_of_band_at > 9 * T);

    second_network_isolate(a, NETWORK_REJECT);
    assert_within(bed, T, peer->paths[1].link == LINK_REFUSED);
    assert_throughout(bed, 4 * T, peer->link == LINK_CLOSED && !machine_is_master(b));
    testbed_free(bed);
}

static void late_copies_are_no_evidence_of_the_present(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_IPOIB, 2, "");
    struct machine *a = bed->machines, *b = a + 1;
    const struct peer *peer = peer_of(b, "a");

    a->connections[b->index].delay = 4 * T;
    testbed_run(bed, 10 * T);
    assert_throughout(bed, 10 * T, peer->heard_at - peer->heard_out_of_band_at > 3 * T);
    a->connections[b->index].delay = MSEC;
    testbed_run(bed, 10 * T);
    assert_throughout(bed, 10 * T, peer->heard_at - peer->heard_out_of_band_at < T / 4);
    testbed_free(bed);
}

/* The other member goes on sending by it, until it too is reloaded. */
static void a_path_that_was_removed_still_runs_over_the_fabric(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_IPOIB, 2, "");
    struct machine *a = bed->machines, *b = a + 1;
    const struct peer *peer = peer_of(b, "a");

    replica_set_path_count(machine_enter(b)->replica, "a", 1);
    network_isolate(a, NETWORK_HOLD);
    testbed_run(bed, 10 * T);
    assert_holds(bed, peer->heard_at - peer->heard_out_of_band_at > 9 * T);
    testbed_free(bed);
}

static void a_lost_link_shortens_the_timeout_only_with_a_path_off_the_fabric(void **state UNUSED)
{
    for (enum second_network network = SECOND_ETHERNET; network <= SECOND_IPOIB; network++) {
        struct testbed *bed = cluster_on(network, 2, "");
        struct machine *a = bed->machines, *b = a + 1;

        set_management_network(bed, NETWORK_DROP);
        testbed_run(bed, 2 * T);
        machine_power_off(a);
        testbed_run(bed, T / 2);
        assert_holds(bed, machine_is_master(b) == (network == SECOND_ETHERNET));
        assert_within(bed, T, machine_is_master(b));
        assert_holds(bed, !b->status.in_doubt);
        testbed_free(bed);
    }
}

/* The split takes the only path along, so to the standby it looks like a death. */
static void a_split_with_only_ipoib_leaves_a_master_on_each_side(void **settings)
{
    struct testbed *bed = cluster_on(SECOND_IPOIB, 2, *settings);

    set_management_network(bed, NETWORK_DROP);
    testbed_run(bed, 4 * T);
    detach_leaf(bed, 1);
    assert_throughout(bed, T * 3 / 4, testbed_master_count(bed) == 1);
    assert_within(bed, T, testbed_master_count(bed) == 2);
    assert_settles(bed);
    attach_leaf(bed, 1);
    assert_settles(bed);
    assert_within(bed, 10 * T,
                  bed->machines[0].status.self->in_sync && bed->machines[1].status.self->in_sync);
    testbed_free(bed);
}

static void ipoib_finds_the_lids_that_moved_with_the_role(void **state UNUSED)
{
    struct testbed *bed = cluster_on(SECOND_IPOIB, 3, MOVING_LID);
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2;
    unsigned reregistrations = bed->hosts[0]->port->reregistrations;

    assert_true(machine_hand_over(a, b));
    testbed_run(bed, 10 * T);
    set_management_network(bed, NETWORK_DROP);
    assert_throughout(bed, 10 * T, a->status.self->in_sync && c->status.self->in_sync);
    assert_holds(bed, status_node(&c->status, "a")->reachable);
    assert_int_equal(bed->hosts[0]->port->reregistrations, reregistrations);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_management_network_is_not_needed),
        cmocka_unit_test(messages_come_once_and_in_order_as_paths_come_and_go),
        cmocka_unit_test(one_path_that_is_refused_says_nothing_of_a_death),
        cmocka_unit_test(a_path_over_the_fabric_is_no_evidence),
        cmocka_unit_test(late_copies_are_no_evidence_of_the_present),
        cmocka_unit_test(a_path_that_was_removed_still_runs_over_the_fabric),
        cmocka_unit_test(a_lost_link_shortens_the_timeout_only_with_a_path_off_the_fabric),
        IN_BOTH_MODES(a_split_with_only_ipoib_leaves_a_master_on_each_side),
        cmocka_unit_test(ipoib_finds_the_lids_that_moved_with_the_role),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
