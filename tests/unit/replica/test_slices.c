/* Work that the replica spreads over turns, and what may happen between them. */
#include <stdio.h>

#include "tests/support/pace.h"
#include "tests/unit/replica/three_replicas.h"

#define SERVICES 300
#define RETRY_WITHIN (6 * SECOND)

/* A slice then holds this many pieces of work. */
static void set_pieces(int64_t pieces)
{
    pace_set(SLICE_LENGTH * 1000 / pieces);
}

static void take_turn(struct three_replicas *replicas, int turns_so_far)
{
    assert_true(turns_so_far < 10000);
    replicas_run(replicas, MSEC);
}

static uint64_t put_large(struct three_replicas *replicas, const char *key, char filling)
{
    char *value = memset(xcalloc(RECORD_VALUE_LARGE + 2, 1), filling, RECORD_VALUE_LARGE + 1);
    uint64_t mark = replicas_put(replicas, A, key, value);

    free(value);
    return mark;
}

static void put_services(struct three_replicas *replicas, const char *value)
{
    char key[32];

    for (int i = 0; i < SERVICES; i++) {
        snprintf(key, sizeof(key), "service %d", i);
        replicas_put(replicas, A, key, value);
    }
}

static void assert_store_holds_state(struct three_replicas *replicas, int node)
{
    uint64_t digest = replicas->nodes[node].state.digest;

    replicas_restart(replicas, node);
    assert_int_equal(replicas->nodes[node].state.digest, digest);
}

static void large_record_is_on_every_disk_when_committed(void **state)
{
    struct three_replicas *replicas = *state;

    set_pieces(1);
    uint64_t mark = put_large(replicas, "policy", 'a');
    for (int turns = 0; !replicas_committed(replicas, A, mark); turns++)
        take_turn(replicas, turns);
    for (int node = 0; node < NODES; node++) {
        replicas_restart(replicas, node);
        assert_true(replicas_has(replicas, node, "policy"));
    }
}

static void large_record_does_not_undo_what_followed_it(void **state)
{
    struct three_replicas *replicas = *state;

    set_pieces(1);
    put_large(replicas, "shrunk", 'a');
    replicas_put(replicas, A, "shrunk", "small");
    put_large(replicas, "erased", 'b');
    replicas_put(replicas, A, "erased", NULL);
    put_large(replicas, "replaced", 'c');
    put_large(replicas, "replaced", 'd');
    replicas_run(replicas, 100 * MSEC);
    replicas_assert_same(replicas, A, B);
    for (int node = 0; node < NODES; node++)
        assert_store_holds_state(replicas, node);
}

/* Ends a few slices into the copy. */
static void fail_masters_disk_once(struct three_replicas *replicas)
{
    struct replica_node *node = &replicas->nodes[A];

    put_services(replicas, "old");
    replicas_run(replicas, 50 * MSEC);
    set_pieces(2);
    node->disk_fails = true;
    replica_prove_disk(node->replica);
    replicas_run(replicas, 5 * MSEC);
    node->disk_fails = false;
    assert_true(replica_disk_failed(node->replica));
    assert_null(node->writing);
}

static void copy_after_a_failure_takes_in_changes(void **state)
{
    struct three_replicas *replicas = *state;

    fail_masters_disk_once(replicas);
    put_services(replicas, "new");
    replicas_put(replicas, A, "service 0", NULL);
    replicas_put(replicas, A, "service 299", NULL);
    replicas_put(replicas, A, "member", "1");
    replicas_run(replicas, 10 * MSEC);
    assert_true(replicas_has(replicas, B, "member") &&
                replica_disk_failed(replicas->nodes[A].replica));
    replicas_run(replicas, TIMEOUT);
    assert_false(replica_disk_failed(replicas->nodes[A].replica));
    assert_store_holds_state(replicas, A);
}

static void copy_after_a_failure_starts_again_after_a_snapshot(void **state)
{
    struct three_replicas *replicas = *state;
    struct replica_node *node = &replicas->nodes[C];

    put_services(replicas, "old");
    replicas_run(replicas, 50 * MSEC);
    set_pieces(2);
    node->refuses = 'n';
    replicas_put(replicas, A, "newer", "1");
    for (int turns = 0; !alarm_is_raised(&node->alarms, "replica-rejected"); turns++)
        take_turn(replicas, turns);
    node->refuses = 0;
    replicas_run(replicas, 75 * MSEC); /* so that the snapshot ends in the middle of a copy */
    node->disk_fails = true;
    for (int turns = 0; !node->snapshots; turns++) {
        replica_prove_disk(node->replica);
        take_turn(replicas, turns);
    }
    node->disk_fails = false;
    replicas_run(replicas, RETRY_WITHIN);
    assert_false(replica_disk_failed(node->replica));
    replicas_assert_same(replicas, A, C);
}

/* A acknowledges services alone, while B leads. Then A follows B, for the first 50 ms. */
static void part_and_meet(struct three_replicas *replicas)
{
    replicas->nodes[A].cut_off = true;
    put_services(replicas, "1");
    replica_lead(replicas->nodes[B].replica, replicas->now, true);
    replicas_run(replicas, 3 * TIMEOUT);
    replicas_restart(replicas, A);
    replicas->nodes[A].cut_off = false;
    replicas_follow(replicas, C, B);
    set_pieces(2);
    replicas_follow(replicas, A, B);
}

static void assert_merge_ends(struct three_replicas *replicas)
{
    replicas_run(replicas, 10 * TIMEOUT);
    assert_true(replicas_has(replicas, C, "service 0") && replicas_has(replicas, C, "service 299"));
    assert_int_equal(replicas->nodes[B].divergences, 1);
    replicas_assert_same(replicas, A, B);
}

static void merge_takes_many_turns(void **state)
{
    struct three_replicas *replicas = *state;

    part_and_meet(replicas);
    assert_true(replicas_has(replicas, B, "service 0"));
    assert_false(replicas_has(replicas, B, "service 299"));
    assert_merge_ends(replicas);
}

static void returning_node_keeps_its_state_while_the_merge_is_prepared(void **state)
{
    struct three_replicas *replicas = *state;

    replicas->nodes[B].puts_off_merges = true;
    part_and_meet(replicas);
    replicas_run(replicas, 2 * TIMEOUT);
    assert_false(replicas_has(replicas, B, "service 0"));
    assert_int_equal(replicas->nodes[A].snapshots, 0);
    replicas->nodes[B].puts_off_merges = false;
    assert_merge_ends(replicas);
}

static int setup(void **state)
{
    pace_set(PACE_USUAL);
    return replicas_setup(state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, replicas_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(large_record_is_on_every_disk_when_committed),
        TEST(large_record_does_not_undo_what_followed_it),
        TEST(copy_after_a_failure_takes_in_changes),
        TEST(copy_after_a_failure_starts_again_after_a_snapshot),
        TEST(merge_takes_many_turns),
        TEST(returning_node_keeps_its_state_while_the_merge_is_prepared),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
