#include <stdio.h>

#include "base/message.h"
#include "proto/replication.pb-c.h"
#include "tests/unit/replica/three_replicas.h"

static void commit_waits_for_every_leased_disk(void **state)
{
    struct trio *trio = *state;

    for (int slow = A; slow < NODES; slow++) {
        trio->nodes[slow].disk_hangs = true;
        uint64_t mark = trio_put(trio, A, "member", (const char[]){(char)('0' + slow), 0});
        trio_run(trio, 100 * MSEC);
        assert_false(trio_committed(trio, A, mark));
        assert_false(trio_committed(trio, B, mark));

        trio->nodes[slow].disk_hangs = false;
        trio_run(trio, 10 * MSEC);
        assert_true(trio_committed(trio, A, mark));
        assert_true(trio_committed(trio, B, mark));
    }
    trio_assert_same(trio, A, C);
}

static void assert_lease_ends_before_commit(struct trio *trio, usec_t within)
{
    uint64_t mark = trio_put(trio, A, "member", "1");
    usec_t start = trio->now;

    assert_true(trio_is_leased(trio, C));
    while (!trio_committed(trio, A, mark)) {
        assert_true(trio->now - start < within);
        trio_run(trio, MSEC);
    }
    assert_false(trio_is_leased(trio, C));
    assert_true(trio_is_leased(trio, B));
}

static void lost_standby_holds_commits_only_while_leased(void **state)
{
    struct trio *trio = *state;

    trio->nodes[C].cut_off = true;
    assert_lease_ends_before_commit(trio, 5 * TIMEOUT / 2);
}

static void standby_with_a_hung_disk_loses_its_lease(void **state)
{
    struct trio *trio = *state;

    trio->nodes[C].disk_hangs = true;
    assert_lease_ends_before_commit(trio, 5 * TIMEOUT);
}

static void released_lease_is_not_waited_out(void **state)
{
    struct trio *trio = *state;

    trio->nodes[C].disk_fails = true;
    assert_lease_ends_before_commit(trio, 20 * MSEC);

    trio->nodes[C].disk_fails = false;
    trio_run(trio, 6 * SECOND);
    assert_true(trio_is_leased(trio, C));
    trio_assert_same(trio, A, C);
}

static void rewriting_a_record_logs_nothing(void **state)
{
    struct trio *trio = *state;
    uint64_t mark = trio_put(trio, A, "member", "1");

    trio_run(trio, 5 * SECOND);
    assert_int_equal(trio_put(trio, A, "member", "1"), mark);
    assert_int_equal(trio_put(trio, A, "absent", NULL), mark);
}

static void new_master_waits_out_leases_that_it_did_not_grant(void **state)
{
    struct trio *trio = *state;

    trio->nodes[A].cut_off = true;
    replica_lead(trio->nodes[B].replica, trio->now, true);
    uint64_t mark = trio_put(trio, B, "member", "1");
    while (trio_is_leased(trio, C)) {
        assert_false(trio_committed(trio, B, mark));
        trio_run(trio, MSEC);
    }
    trio_run(trio, TIMEOUT);
    assert_true(trio_committed(trio, B, mark));
}

static void predecessor_is_not_waited_for(void **state)
{
    struct trio *trio = *state;

    trio->nodes[A].cut_off = true;
    replica_lead(trio->nodes[B].replica, trio->now, true);
    uint64_t mark = trio_put(trio, B, "member", "1");
    trio_follow(trio, C, B);
    assert_true(trio_committed(trio, B, mark));
    assert_true(trio_is_leased(trio, C));
}

static void short_absence_is_made_up_by_deltas(void **state)
{
    struct trio *trio = *state;

    trio->nodes[C].cut_off = true;
    trio_put(trio, A, "missed", "1");
    trio_run(trio, 3 * TIMEOUT);
    trio->nodes[C].cut_off = false;
    trio_run(trio, TIMEOUT);
    assert_true(trio_is_leased(trio, C));
    assert_int_equal(trio->nodes[C].snapshots, 0);
    trio_assert_same(trio, A, C);
}

static void long_absence_is_made_up_by_a_snapshot(void **state)
{
    struct trio *trio = *state;
    char key[16], value[50000] = {0};

    trio_put(trio, A, "erased meanwhile", "1");
    trio_run(trio, 10 * MSEC);
    trio->nodes[C].cut_off = true;
    trio_put(trio, A, "erased meanwhile", NULL);
    memset(value, 'v', sizeof(value) - 1);
    for (int i = 0; i < 200; i++) {
        snprintf(key, sizeof(key), "node %d", i);
        trio_put(trio, A, key, value);
    }
    trio_run(trio, 3 * TIMEOUT);
    trio->nodes[C].cut_off = false;
    trio_restart(trio, C);
    trio_follow(trio, C, A);
    trio_run(trio, TIMEOUT);
    assert_int_equal(trio->nodes[C].snapshots, 1);
    assert_true(trio_is_leased(trio, C));
    trio_assert_same(trio, A, C);
}

/* A writes alone for `alone`, while B takes over under A's lease. Then A restarts and follows. */
static void part_and_rejoin(struct trio *trio, usec_t alone)
{
    trio_put(trio, A, "service that B deletes", "1");
    trio_run(trio, 10 * MSEC);
    trio->nodes[A].cut_off = true;
    trio_put(trio, A, "service of A", "1");
    trio_put(trio, A, "member of A", "1");
    replica_lead(trio->nodes[B].replica, trio->now, true);
    trio_put(trio, B, "service that B deletes", NULL);
    trio_run(trio, alone);
    trio_restart(trio, A);
    trio->nodes[A].cut_off = false;
    trio_follow(trio, C, B);
    trio_follow(trio, A, B);
    trio_assert_same(trio, A, B);
    assert_false(trio_has(trio, B, "service that B deletes"));
    assert_false(trio_has(trio, A, "member of A"));
}

static void unacknowledged_tail_is_dropped(void **state)
{
    struct trio *trio = *state;

    part_and_rejoin(trio, 10 * MSEC);
    assert_int_equal(trio->nodes[B].divergences, 0);
    assert_false(trio_has(trio, A, "service of A"));
}

static void acknowledged_tail_is_merged(void **state)
{
    struct trio *trio = *state;

    part_and_rejoin(trio, 3 * TIMEOUT);
    assert_int_equal(trio->nodes[B].divergences, 1);
    assert_true(trio_has(trio, C, "service of A"));
}

static void unknown_record_leaves_a_standby_whole_and_behind(void **state)
{
    struct trio *trio = *state;
    uint64_t digest = trio->nodes[C].state.digest;

    trio->nodes[C].refuses = 'n';
    trio_put(trio, A, "known", "1");
    uint64_t mark = trio_put(trio, A, "newer", "1");
    trio_run(trio, 50 * MSEC);
    assert_true(trio_committed(trio, A, mark));
    assert_false(trio_is_leased(trio, C));
    assert_int_equal(trio->nodes[C].state.digest, digest);
    assert_true(alarm_is_raised(&trio->nodes[C].alarms, "replica-rejected"));

    trio_put(trio, A, "newer", NULL);
    trio_run(trio, 30 * TIMEOUT);
    assert_true(trio_is_leased(trio, C));
    assert_false(alarm_is_raised(&trio->nodes[C].alarms, "replica-rejected"));
    trio_assert_same(trio, A, C);
}

static void removed_member_keeps_its_lease(void **state)
{
    struct trio *trio = *state;

    replica_set_members(trio->nodes[A].replica, (const char *const[]){"a", "b"}, 2);
    assert_lease_ends_before_commit(trio, 5 * TIMEOUT / 2);
}

static void standby_that_is_heard_but_receives_nothing_holds_up_writes_once(void **state)
{
    struct trio *trio = *state;
    struct replica *deaf = trio->nodes[C].replica;

    trio->nodes[C].deaf = true;
    replica_follow(deaf, trio->now, (size_t)deaf->follower.master);
    trio_put(trio, A, "member", "first");
    trio_run(trio, 5 * TIMEOUT);
    for (int i = 0; i < 100; i++) {
        uint64_t mark = trio_put(trio, A, "member", i % 2 ? "odd" : "even");

        trio_run(trio, TIMEOUT / 5);
        assert_true(trio_committed(trio, A, mark));
    }
    trio->nodes[C].deaf = false;
    trio_run(trio, 2 * TIMEOUT);
    assert_true(trio_is_leased(trio, C));
}

/* As a change of policy, which only A and B hear of. */
static void change_timeout_without_c(struct trio *trio, usec_t timeout)
{
    trio->nodes[C].cut_off = true;
    trio_put(trio, A, "policy", "another timeout");
    replica_set_timeout(trio->nodes[A].replica, timeout);
    trio_run(trio, 2 * MSEC);
    replica_set_timeout(trio->nodes[B].replica, timeout);
    trio_run(trio, 20 * MSEC);
}

static void assert_outwaits(struct trio *trio, int successor, int holder)
{
    trio->nodes[A].cut_off = true;
    assert_true(trio_is_leased(trio, holder));
    replica_lead(trio->nodes[successor].replica, trio->now, trio_is_leased(trio, successor));

    uint64_t mark = trio_put(trio, successor, "member", "1");
    while (trio_is_leased(trio, holder)) {
        assert_false(trio_committed(trio, successor, mark));
        trio_run(trio, MSEC);
    }
    trio_run(trio, TIMEOUT);
    assert_true(trio_committed(trio, successor, mark));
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
    struct trio *trio = *state;

    change_timeout_without_c(trio, 10 * TIMEOUT);
    trio_run(trio, 10 * TIMEOUT);
    assert_true(replica_lease_end(trio->nodes[B].replica) > trio->now + 10 * TIMEOUT);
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
    struct trio *trio = *state;

    trio->nodes[A].rewrite = as_from_a_later_release;
    uint64_t mark = trio_put(trio, A, "member", "1");
    trio_run(trio, 5 * TIMEOUT);
    assert_true(trio_committed(trio, B, mark) && trio_is_leased(trio, B));

    replica_lead(trio->nodes[B].replica, trio->now, true);
    trio_follow(trio, A, B);
    trio_follow(trio, C, B);
    assert_true(trio_is_leased(trio, A));
    trio_assert_same(trio, A, B);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, trio_setup, trio_teardown)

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
