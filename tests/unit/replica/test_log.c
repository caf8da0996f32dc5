#include <stdio.h>

#include "base/message.h"
#include "proto/replication.pb-c.h"
#include "tests/unit/replica/three_replicas.h"

static void commit_waits_for_every_leased_disk(void **state)
{
    struct three_replicas *replicas = *state;

    for (int slow = A; slow < NODES; slow++) {
        replicas->nodes[slow].disk_hangs = true;
        uint64_t mark = replicas_put(replicas, A, "member", (const char[]){(char)('0' + slow), 0});
        replicas_run(replicas, 100 * MSEC);
        assert_false(replicas_committed(replicas, A, mark));
        assert_false(replicas_committed(replicas, B, mark));

        replicas->nodes[slow].disk_hangs = false;
        replicas_run(replicas, 10 * MSEC);
        assert_true(replicas_committed(replicas, A, mark));
        assert_true(replicas_committed(replicas, B, mark));
    }
    replicas_assert_same(replicas, A, C);
}

static void assert_lease_ends_before_commit(struct three_replicas *replicas, usec_t within)
{
    uint64_t mark = replicas_put(replicas, A, "member", "1");
    usec_t start = replicas->now;

    assert_true(replicas_is_leased(replicas, C));
    while (!replicas_committed(replicas, A, mark)) {
        assert_true(replicas->now - start < within);
        replicas_run(replicas, MSEC);
    }
    assert_false(replicas_is_leased(replicas, C));
    assert_true(replicas_is_leased(replicas, B));
}

static void lost_standby_holds_commits_only_while_leased(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[C].cut_off = true;
    assert_lease_ends_before_commit(replicas, 5 * TIMEOUT / 2);
}

static void standby_with_a_hung_disk_loses_its_lease(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[C].disk_hangs = true;
    assert_lease_ends_before_commit(replicas, 5 * TIMEOUT);
}

static void released_lease_is_not_waited_out(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[C].disk_fails = true;
    assert_lease_ends_before_commit(replicas, 20 * MSEC);

    replicas->nodes[C].disk_fails = false;
    replicas_run(replicas, 6 * SECOND);
    assert_true(replicas_is_leased(replicas, C));
    replicas_assert_same(replicas, A, C);
}

static void rewriting_a_record_logs_nothing(void **state)
{
    struct three_replicas *replicas = *state;
    uint64_t mark = replicas_put(replicas, A, "member", "1");

    replicas_run(replicas, 5 * SECOND);
    assert_int_equal(replicas_put(replicas, A, "member", "1"), mark);
    assert_int_equal(replicas_put(replicas, A, "absent", NULL), mark);
}

static void new_master_waits_out_leases_that_it_did_not_grant(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[A].cut_off = true;
    replica_lead(replicas->nodes[B].replica, replicas->now, true);
    uint64_t mark = replicas_put(replicas, B, "member", "1");
    while (replicas_is_leased(replicas, C)) {
        assert_false(replicas_committed(replicas, B, mark));
        replicas_run(replicas, MSEC);
    }
    replicas_run(replicas, TIMEOUT);
    assert_true(replicas_committed(replicas, B, mark));
}

static void predecessor_is_not_waited_for(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[A].cut_off = true;
    replica_lead(replicas->nodes[B].replica, replicas->now, true);
    uint64_t mark = replicas_put(replicas, B, "member", "1");
    replicas_follow(replicas, C, B);
    assert_true(replicas_committed(replicas, B, mark));
    assert_true(replicas_is_leased(replicas, C));
}

static void short_absence_is_made_up_by_deltas(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[C].cut_off = true;
    replicas_put(replicas, A, "missed", "1");
    replicas_run(replicas, 3 * TIMEOUT);
    replicas->nodes[C].cut_off = false;
    replicas_run(replicas, TIMEOUT);
    assert_true(replicas_is_leased(replicas, C));
    assert_int_equal(replicas->nodes[C].snapshots, 0);
    replicas_assert_same(replicas, A, C);
}

static void long_absence_is_made_up_by_a_snapshot(void **state)
{
    struct three_replicas *replicas = *state;
    char key[16], value[50000] = {0};

    replicas_put(replicas, A, "erased meanwhile", "1");
    replicas_run(replicas, 10 * MSEC);
    replicas->nodes[C].cut_off = true;
    replicas_put(replicas, A, "erased meanwhile", NULL);
    memset(value, 'v', sizeof(value) - 1);
    for (int i = 0; i < 200; i++) {
        snprintf(key, sizeof(key), "node %d", i);
        replicas_put(replicas, A, key, value);
    }
    replicas_run(replicas, 3 * TIMEOUT);
    replicas->nodes[C].cut_off = false;
    replicas_restart(replicas, C);
    replicas_follow(replicas, C, A);
    replicas_run(replicas, TIMEOUT);
    assert_int_equal(replicas->nodes[C].snapshots, 1);
    assert_true(replicas_is_leased(replicas, C));
    replicas_assert_same(replicas, A, C);
}

/* A writes alone for `alone`, while B takes over under A's lease. Then A restarts and follows. */
static void part_and_rejoin(struct three_replicas *replicas, usec_t alone)
{
    replicas_put(replicas, A, "service that B deletes", "1");
    replicas_run(replicas, 10 * MSEC);
    replicas->nodes[A].cut_off = true;
    replicas_put(replicas, A, "service of A", "1");
    replicas_put(replicas, A, "member of A", "1");
    replica_lead(replicas->nodes[B].replica, replicas->now, true);
    replicas_put(replicas, B, "service that B deletes", NULL);
    replicas_run(replicas, alone);
    replicas_restart(replicas, A);
    replicas->nodes[A].cut_off = false;
    replicas_follow(replicas, C, B);
    replicas_follow(replicas, A, B);
    replicas_assert_same(replicas, A, B);
    assert_false(replicas_has(replicas, B, "service that B deletes"));
    assert_false(replicas_has(replicas, A, "member of A"));
}

static void unacknowledged_tail_is_dropped(void **state)
{
    struct three_replicas *replicas = *state;

    part_and_rejoin(replicas, 10 * MSEC);
    assert_int_equal(replicas->nodes[B].divergences, 0);
    assert_false(replicas_has(replicas, A, "service of A"));
}

static void acknowledged_tail_is_merged(void **state)
{
    struct three_replicas *replicas = *state;

    part_and_rejoin(replicas, 3 * TIMEOUT);
    assert_int_equal(replicas->nodes[B].divergences, 1);
    assert_true(replicas_has(replicas, C, "service of A"));
}

static void unknown_record_leaves_a_standby_whole_and_behind(void **state)
{
    struct three_replicas *replicas = *state;
    uint64_t digest = replicas->nodes[C].state.digest;

    replicas->nodes[C].refuses = 'n';
    replicas_put(replicas, A, "known", "1");
    uint64_t mark = replicas_put(replicas, A, "newer", "1");
    replicas_run(replicas, 50 * MSEC);
    assert_true(replicas_committed(replicas, A, mark));
    assert_false(replicas_is_leased(replicas, C));
    assert_int_equal(replicas->nodes[C].state.digest, digest);
    assert_true(alarm_is_raised(&replicas->nodes[C].alarms, "replica-rejected"));

    replicas_put(replicas, A, "newer", NULL);
    replicas_run(replicas, 30 * TIMEOUT);
    assert_true(replicas_is_leased(replicas, C));
    assert_false(alarm_is_raised(&replicas->nodes[C].alarms, "replica-rejected"));
    replicas_assert_same(replicas, A, C);
}

static void removed_member_keeps_its_lease(void **state)
{
    struct three_replicas *replicas = *state;

    replica_set_members(replicas->nodes[A].replica, (const char *const[]){"a", "b"}, 2);
    assert_lease_ends_before_commit(replicas, 5 * TIMEOUT / 2);
}

static void standby_that_is_heard_but_receives_nothing_holds_up_writes_once(void **state)
{
    struct three_replicas *replicas = *state;
    struct replica *deaf = replicas->nodes[C].replica;

    replicas->nodes[C].deaf = true;
    replica_follow(deaf, replicas->now, (size_t)deaf->follower.master);
    replicas_put(replicas, A, "member", "first");
    replicas_run(replicas, 5 * TIMEOUT);
    for (int i = 0; i < 100; i++) {
        uint64_t mark = replicas_put(replicas, A, "member", i % 2 ? "odd" : "even");

        replicas_run(replicas, TIMEOUT / 5);
        assert_true(replicas_committed(replicas, A, mark));
    }
    replicas->nodes[C].deaf = false;
    replicas_run(replicas, 2 * TIMEOUT);
    assert_true(replicas_is_leased(replicas, C));
}

/* As a change of policy, which only A and B hear of. */
static void change_timeout_without_c(struct three_replicas *replicas, usec_t timeout)
{
    replicas->nodes[C].cut_off = true;
    replicas_put(replicas, A, "policy", "another timeout");
    replica_set_timeout(replicas->nodes[A].replica, timeout);
    replicas_run(replicas, 2 * MSEC);
    replica_set_timeout(replicas->nodes[B].replica, timeout);
    replicas_run(replicas, 20 * MSEC);
}

static void assert_outwaits(struct three_replicas *replicas, int successor, int holder)
{
    replicas->nodes[A].cut_off = true;
    assert_true(replicas_is_leased(replicas, holder));
    replica_lead(replicas->nodes[successor].replica, replicas->now,
                 replicas_is_leased(replicas, successor));

    uint64_t mark = replicas_put(replicas, successor, "member", "1");
    while (replicas_is_leased(replicas, holder)) {
        assert_false(replicas_committed(replicas, successor, mark));
        replicas_run(replicas, MSEC);
    }
    replicas_run(replicas, TIMEOUT);
    assert_true(replicas_committed(replicas, successor, mark));
}

static void successor_waits_out_a_lease_from_before_the_timeout_was_lowered(void **state)
{
    change_timeout_without_c(*state, TIMEOUT / 10);
    assert_outwaits(*state, B, C);
}

static void master_that_leads_again_waits_out_its_own_longer_leases(void **state)
{
    change_timeout_without_c(*state, TIMEOUT / 10);
    assert_outwaits(*state, A, C);
}

static void no_lease_outlasts_the_barrier_of_a_node_that_missed_a_raised_timeout(void **state)
{
    change_timeout_without_c(*state, 10 * TIMEOUT);
    assert_outwaits(*state, C, B);
}

static void leases_grow_once_a_raised_timeout_is_committed(void **state)
{
    struct three_replicas *replicas = *state;

    change_timeout_without_c(replicas, 10 * TIMEOUT);
    replicas_run(replicas, 10 * TIMEOUT);
    assert_true(replica_lease_end(replicas->nodes[B].replica) > replicas->now + 10 * TIMEOUT);
}

static struct bytes with_unknown_field(struct bytes message)
{
    static const uint8_t field[] = {0xa0, 0x06, 1}; /* number 100, a varint */
    uint8_t *data = xreallocarray((void *)message.data, message.size + sizeof(field), 1);

    memcpy(data + message.size, field, sizeof(field));
    return (struct bytes){data, message.size + sizeof(field)};
}

static struct bytes as_from_a_later_release(struct bytes message)
{
    Wire__Envelope *envelope = wire__envelope__unpack(NULL, message.size, message.data);

    bytes_free(message);
    if (envelope->body_case == WIRE__ENVELOPE__BODY_HEARTBEAT)
        envelope->heartbeat->progress->format++;
    if (envelope->body_case == WIRE__ENVELOPE__BODY_DELTA)
        envelope->delta = to_wire(with_unknown_field(from_wire(envelope->delta)));
    message = with_unknown_field(message_pack(&envelope->base));
    wire__envelope__free_unpacked(envelope, NULL);
    return message;
}

static void later_release_with_more_fields_and_formats_leads_and_follows(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[A].rewrite = as_from_a_later_release;
    uint64_t mark = replicas_put(replicas, A, "member", "1");
    replicas_run(replicas, 5 * TIMEOUT);
    assert_true(replicas_committed(replicas, B, mark) && replicas_is_leased(replicas, B));

    replica_lead(replicas->nodes[B].replica, replicas->now, true);
    replicas_follow(replicas, A, B);
    replicas_follow(replicas, C, B);
    assert_true(replicas_is_leased(replicas, A));
    replicas_assert_same(replicas, A, B);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, replicas_setup, replicas_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(commit_waits_for_every_leased_disk),
        TEST(lost_standby_holds_commits_only_while_leased),
        TEST(standby_with_a_hung_disk_loses_its_lease),
        TEST(released_lease_is_not_waited_out),
        TEST(rewriting_a_record_logs_nothing),
        TEST(new_master_waits_out_leases_that_it_did_not_grant),
        TEST(predecessor_is_not_waited_for),
        TEST(short_absence_is_made_up_by_deltas),
        TEST(long_absence_is_made_up_by_a_snapshot),
        TEST(unacknowledged_tail_is_dropped),
        TEST(acknowledged_tail_is_merged),
        TEST(unknown_record_leaves_a_standby_whole_and_behind),
        TEST(removed_member_keeps_its_lease),
        TEST(standby_that_is_heard_but_receives_nothing_holds_up_writes_once),
        TEST(successor_waits_out_a_lease_from_before_the_timeout_was_lowered),
        TEST(master_that_leads_again_waits_out_its_own_longer_leases),
        TEST(no_lease_outlasts_the_barrier_of_a_node_that_missed_a_raised_timeout),
        TEST(leases_grow_once_a_raised_timeout_is_committed),
        TEST(later_release_with_more_fields_and_formats_leads_and_follows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
