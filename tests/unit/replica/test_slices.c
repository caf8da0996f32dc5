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

static void take_turn(struct trio *trio, int turns_so_far)
{
    assert_true(turns_so_far < 10000);
    trio_run(trio, MSEC);
}

static uint64_t put_large(struct trio *trio, const char *key, char filling)
{
    char *value = memset(xcalloc(RECORD_VALUE_LARGE + 2, 1), filling, RECORD_VALUE_LARGE + 1);
    uint64_t mark = trio_put(trio, A, key, value);

    free(value);
    return mark;
}

static void put_services(struct trio *trio, const char *value)
{
    char key[32];

    for (int i = 0; i < SERVICES; i++) {
        snprintf(key, sizeof(key), "service %d", i);
        trio_put(trio, A, key, value);
    }
}

static void assert_store_holds_state(struct trio *trio, int node)
{
    uint64_t digest = trio->nodes[node].state.digest;

    trio_restart(trio, node);
    assert_int_equal(trio->nodes[node].state.digest, digest);
}

static void large_record_is_on_every_disk_when_committed(void **state)
{
    struct trio *trio = *state;

    set_pieces(1);
    uint64_t mark = put_large(trio, "policy", 'a');
    for (int turns = 0; !trio_committed(trio, A, mark); turns++)
        take_turn(trio, turns);
    for (int node = 0; node < NODES; node++) {
        trio_restart(trio, node);
        assert_true(trio_has(trio, node, "policy"));
    }
}

static void large_record_does_not_undo_what_followed_it(void **state)
{
    struct trio *trio = *state;

    set_pieces(1);
    put_large(trio, "shrunk", 'a');
    trio_put(trio, A, "shrunk", "small");
    put_large(trio, "erased", 'b');
    trio_put(trio, A, "erased", NULL);
    put_large(trio, "replaced", 'c');
    put_large(trio, "replaced", 'd');
    trio_run(trio, 100 * MSEC);
    trio_assert_same(trio, A, B);
    for (int node = 0; node < NODES; node++)
        assert_store_holds_state(trio, node);
}

/* Ends a few slices into the copy. */
static void fail_masters_disk_once(struct trio *trio)
{
    struct trio_node *node = &trio->nodes[A];

    put_services(trio, "old");
    trio_run(trio, 50 * MSEC);
    set_pieces(2);
    node->disk_fails = true;
    replica_prove_disk(node->replica);
    trio_run(trio, 5 * MSEC);
    node->disk_fails = false;
    assert_true(replica_disk_failed(node->replica));
    assert_null(node->writing);
}

static void copy_after_a_failure_takes_in_changes(void **state)
{
    struct trio *trio = *state;

    fail_masters_disk_once(trio);
    put_services(trio, "new");
    trio_put(trio, A, "service 0", NULL);
    trio_put(trio, A, "service 299", NULL);
    trio_put(trio, A, "member", "1");
    trio_run(trio, 10 * MSEC);
    assert_true(trio_has(trio, B, "member") && replica_disk_failed(trio->nodes[A].replica));
    trio_run(trio, TIMEOUT);
    assert_false(replica_disk_failed(trio->nodes[A].replica));
    assert_store_holds_state(trio, A);
}

static void copy_after_a_failure_starts_again_after_a_snapshot(void **state)
{
    struct trio *trio = *state;
    struct trio_node *node = &trio->nodes[C];

    put_services(trio, "old");
    trio_run(trio, 50 * MSEC);
    set_pieces(2);
    node->refuses = 'n';
    trio_put(trio, A, "newer", "1");
    for (int turns = 0; !alarm_is_raised(&node->alarms, "replica-rejected"); turns++)
        take_turn(trio, turns);
    node->refuses = 0;
    trio_run(trio, 75 * MSEC); /* so that the snapshot ends in the middle of a copy */
    node->disk_fails = true;
    for (int turns = 0; !node->snapshots; turns++) {
        replica_prove_disk(node->replica);
        take_turn(trio, turns);
    }
    node->disk_fails = false;
    trio_run(trio, RETRY_WITHIN);
    assert_false(replica_disk_failed(node->replica));
    trio_assert_same(trio, A, C);
}

/* A acknowledges services alone, while B leads. Then A follows B, for the first 50 ms. */
static void part_and_meet(struct trio *trio)
{
    trio->nodes[A].cut_off = true;
    put_services(trio, "1");
    replica_lead(trio->nodes[B].replica, trio->now, true);
    trio_run(trio, 3 * TIMEOUT);
    trio_restart(trio, A);
    trio->nodes[A].cut_off = false;
    trio_follow(trio, C, B);
    set_pieces(2);
    trio_follow(trio, A, B);
}

static void assert_merge_ends(struct trio *trio)
{
    trio_run(trio, 10 * TIMEOUT);
    assert_true(trio_has(trio, C, "service 0") && trio_has(trio, C, "service 299"));
    assert_int_equal(trio->nodes[B].divergences, 1);
    trio_assert_same(trio, A, B);
}

static void merge_takes_many_turns(void **state)
{
    struct trio *trio = *state;

    part_and_meet(trio);
    assert_true(trio_has(trio, B, "service 0"));
    assert_false(trio_has(trio, B, "service 299"));
    assert_merge_ends(trio);
}

static void returning_node_keeps_its_state_while_the_merge_is_prepared(void **state)
{
    struct trio *trio = *state;

    trio->nodes[B].puts_off_merges = true;
    part_and_meet(trio);
    trio_run(trio, 2 * TIMEOUT);
    assert_false(trio_has(trio, B, "service 0"));
    assert_int_equal(trio->nodes[A].snapshots, 0);
    trio->nodes[B].puts_off_merges = false;
    assert_merge_ends(trio);
}

static int setup(void **state)
{
    pace_set(PACE_USUAL);
    return trio_setup(state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, trio_teardown)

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
