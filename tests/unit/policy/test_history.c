#include "smd/fabric/policy.h"
#include "tests/unit/policy/files.h"

/* A node's fabric, with the latest policy record that it wrote. */
struct replica {
    struct policy *own;
    struct fabric *fabric;
    uint8_t record[4096];
    size_t size;
};

static const uint8_t policy_key[] = {TABLE_POLICY};

static void write_record(void *context, struct bytes key, struct bytes value)
{
    struct replica *replica = context;

    if (key.data[0] == TABLE_POLICY) {
        assert_in_range(value.size, 1, sizeof(replica->record));
        memcpy(replica->record, value.data, value.size);
        replica->size = value.size;
    }
    assert_true(fabric_apply(replica->fabric, key, value));
}

static void start(struct replica *replica, const char *settings, const char *partitions)
{
    replica->own = policy_from_text(settings, partitions, NULL);
    replica->fabric = fabric_new(replica->own);
    replica->fabric->journal = (struct journal){.context = replica, .write = write_record};
    assert_true(fabric_policy_seed(replica->fabric, replica->own));
}

static void stop(struct replica *a, struct replica *b)
{
    fabric_free(a->fabric);
    policy_free(a->own);
    fabric_free(b->fabric);
    policy_free(b->own);
}

static bool apply(struct replica *replica, const char *settings)
{
    struct policy *policy = policy_from_text(settings, NULL, NULL);
    bool changed = fabric_policy_replace(replica->fabric, policy);

    policy_free(policy);
    return changed;
}

static void replicate(const struct replica *from, struct replica *to)
{
    write_record(to, (struct bytes){policy_key, 1}, (struct bytes){from->record, from->size});
}

static void merge(const struct replica *from, struct replica *master)
{
    fabric_merge(master->fabric, (struct bytes){policy_key, 1},
                 (struct bytes){from->record, from->size});
}

static bool in_conflict(const struct replica *replica)
{
    return alarm_is_raised(&replica->fabric->alarms, "policy-conflict");
}

static int previous_lmc(const struct replica *replica)
{
    struct error error;
    struct policy *policy = fabric_policy_earlier(replica->fabric, &(uint64_t){0}, &error);
    int lmc = policy ? policy->lmc : -1;

    policy_free(policy);
    return lmc;
}

static void a_stored_policy_outranks_the_files_and_shows_as_drift(void **state UNUSED)
{
    struct replica a, b;

    start(&a, "lmc 1", "x=5: 0x10;");
    start(&b, "lmc 1", "x=5: 0x10, 0x11;");
    replicate(&a, &b);
    assert_false(fabric_policy_seed(b.fabric, b.own));
    assert_int_equal(policy_differences(b.fabric->policy, a.own), 0);
    assert_int_equal(fabric_policy_drift(a.fabric), 0);
    assert_int_equal(fabric_policy_drift(b.fabric), 1 << PART_PARTITIONS);
    fabric_set_own_policy(b.fabric, a.own);
    assert_int_equal(fabric_policy_drift(b.fabric), 0);

    assert_true(fabric_apply(b.fabric, (struct bytes){policy_key, 1}, (struct bytes){0}));
    assert_ptr_equal(b.fabric->policy, a.own);
    stop(&b, &a);
}

static void only_a_change_makes_a_generation(void **state UNUSED)
{
    struct replica a, b;

    start(&a, "lmc 1", NULL);
    start(&b, NULL, NULL);
    assert_false(apply(&a, "LMC 0x1 # the same"));
    assert_int_equal(previous_lmc(&a), -1);
    assert_true(apply(&a, "lmc 2"));
    assert_int_equal(fabric_policy_generation(a.fabric), 2);
    assert_int_equal(previous_lmc(&a), 1);

    *(char *)memmem(a.record, a.size, "2\nlmc_esp0", 10) = 'x';
    assert_false(
        fabric_apply(b.fabric, (struct bytes){policy_key, 1}, (struct bytes){a.record, a.size}));
    assert_int_equal(fabric_policy_generation(b.fabric), 1);
    stop(&a, &b);
}

static void the_descendant_wins_a_merge_from_either_side(void **state UNUSED)
{
    struct replica a, b;

    start(&a, NULL, NULL);
    start(&b, NULL, NULL);
    apply(&a, "lmc 1");
    replicate(&a, &b);
    apply(&b, "lmc 2");
    apply(&b, "lmc 3");
    merge(&a, &b);
    merge(&b, &a);
    assert_true(a.fabric->policy->lmc == 3 && b.fabric->policy->lmc == 3);
    assert_int_equal(fabric_policy_generation(a.fabric), 4);
    assert_false(in_conflict(&a) || in_conflict(&b));
    stop(&a, &b);
}

static void after_concurrent_edits_the_masters_stays_and_no_m_key_is_lost(void **state UNUSED)
{
    uint64_t m_keys[M_KEYS_MAX];
    struct replica a, b;

    start(&a, "m_key 1", NULL);
    start(&b, "m_key 1", NULL);
    apply(&a, "m_key 2");
    apply(&b, "m_key 3");
    apply(&b, "m_key 4\nlmc 4");
    merge(&b, &a);
    assert_int_equal(fabric_m_keys(a.fabric, m_keys), 4);
    assert_memory_equal(m_keys, ((uint64_t[]){2, 4, 1, 3}), 4 * sizeof(uint64_t));
    assert_int_equal(previous_lmc(&a), 4);
    assert_true(in_conflict(&a));

    assert_true(apply(&a, "m_key 2"));
    merge(&b, &a);
    assert_false(in_conflict(&a));
    stop(&a, &b);
}

static void the_m_key_in_the_files_is_tried_last(void **state UNUSED)
{
    uint64_t m_keys[M_KEYS_MAX];
    struct replica a, b;

    start(&a, "m_key 1", NULL);
    start(&b, "m_key 9", NULL);
    replicate(&a, &b);
    assert_int_equal(fabric_m_keys(b.fabric, m_keys), 2);
    assert_true(m_keys[0] == 1 && m_keys[1] == 9);
    stop(&a, &b);
}

static void files_read_by_an_empty_node_yield_to_a_returning_policy(void **state UNUSED)
{
    struct replica empty, returning;

    start(&empty, "lmc 1", NULL);
    start(&returning, NULL, NULL);
    apply(&returning, "lmc 2");
    merge(&returning, &empty);
    assert_int_equal(empty.fabric->policy->lmc, 2);
    stop(&empty, &returning);

    start(&empty, NULL, NULL);
    start(&returning, NULL, "x=5: 0x10;");
    merge(&returning, &empty);
    assert_non_null(policy_partition(empty.fabric->policy, 5));
    stop(&empty, &returning);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_policy_outranks_the_files_and_shows_as_drift),
        cmocka_unit_test(only_a_change_makes_a_generation),
        cmocka_unit_test(the_descendant_wins_a_merge_from_either_side),
        cmocka_unit_test(after_concurrent_edits_the_masters_stays_and_no_m_key_is_lost),
        cmocka_unit_test(the_m_key_in_the_files_is_tried_last),
        cmocka_unit_test(files_read_by_an_empty_node_yield_to_a_returning_policy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
