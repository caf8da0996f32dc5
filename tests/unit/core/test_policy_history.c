#include "smd/core/lineage.h"
#include "smd/core/policy_change.h"
#include "smd/features/files/base.h"
#include "smd/features/lids/settings.h"
#include "smd/features/partitions/partitions.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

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

static struct policy *earlier(const struct fabric *fabric, uint64_t generation)
{
    struct error error;
    struct parsing *parsing = fabric_policy_earlier(fabric, &generation, &error);
    struct policy *policy = parsing ? parsing_result(parsing, &error) : NULL;

    parsing_free(parsing);
    return policy;
}

static int previous_lmc(const struct replica *replica)
{
    struct policy *policy = earlier(replica->fabric, 0);
    int lmc = policy ? lids_settings(policy)->lmc : -1;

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

static void a_change_that_ends_half_made_leaves_the_history_as_it_was(void **state UNUSED)
{
    struct replica a, b;
    struct generation row;

    start(&a, "lmc 1", NULL);
    start(&b, "lmc 1", NULL);
    fabric_policy_archive(a.fabric);
    assert_int_equal(previous_lmc(&a), -1);
    assert_true(apply(&a, "lmc 2"));
    for (int attempt = 0; attempt < 2; attempt++) {
        fabric_policy_archive(a.fabric);
        assert_int_equal(previous_lmc(&a), 1);
    }
    for (uint64_t latest = 2; latest <= 3; latest++) {
        for (size_t i = 0; i < latest; i++)
            assert_true(fabric_policy_history(a.fabric, i, &row) && row.number == latest - i);
        assert_false(fabric_policy_history(a.fabric, latest, &row));
        apply(&a, "lmc 3");
    }
    stop(&a, &b);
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
    assert_true(lids_settings(a.fabric->policy)->lmc == 3 &&
                lids_settings(b.fabric->policy)->lmc == 3);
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
    assert_int_equal(lids_settings(empty.fabric->policy)->lmc, 2);
    stop(&empty, &returning);

    start(&empty, NULL, NULL);
    start(&returning, NULL, "x=5: 0x10;");
    merge(&returning, &empty);
    assert_non_null(policy_partition(empty.fabric->policy, 5));
    stop(&empty, &returning);
}

/* Partitions of that many members, whose GUIDs follow `first`. The caller frees the policy. */
static struct policy *tenants(unsigned first, unsigned members)
{
    struct reader writer = {0};

    reader_emit(&writer, "t=5: 0x1");
    for (unsigned i = 0; i < members; i++)
        reader_emit(&writer, ",\n%u", first + i);
    reader_emit(&writer, ";");

    char *text = reader_finish(&writer);
    struct policy *policy =
        policy_from_text(first % 2 ? "lmc 1" : NULL, members ? text : NULL, NULL);
    free(text);
    return policy;
}

static void change_to(struct fabric *fabric, struct policy *policy, uint64_t restores)
{
    struct policy_author author = {"test", "a", 7, restores};

    assert_true(fabric_policy_change(fabric, policy, &author));
    policy_free(policy);
}

/* Takes the expected policy. Returns false if the generation is not kept. */
static bool comes_back_as(const struct fabric *fabric, uint64_t generation, struct policy *expected)
{
    struct policy *policy = earlier(fabric, generation);
    bool kept = policy != NULL;

    if (kept)
        assert_int_equal(policy_differences(policy, expected), 0);
    policy_free(policy);
    policy_free(expected);
    return kept;
}

static void each_of_the_last_generations_comes_back_as_it_was(void **state UNUSED)
{
    struct policy *own = policy_default();
    struct fabric *fabric = fabric_new(own);
    struct generation row;

    for (unsigned number = 1; number <= 100; number++)
        change_to(fabric, tenants(number + 1, number % 7), 0);
    for (unsigned number = 1; number <= 101; number++)
        assert_int_equal(comes_back_as(fabric, number, tenants(number + 1, number % 7)),
                         number > 100 - (EARLIER_MAX + 2) && number <= 100);
    assert_true(fabric_policy_history(fabric, EARLIER_MAX + 1, &row));
    assert_true(row.number == 37 && row.change->uid == 7 && row.restorable);
    assert_false(fabric_policy_history(fabric, EARLIER_MAX + 2, &row));
    fabric_free(fabric);
    policy_free(own);
}

static void large_changes_push_out_old_texts_but_not_who_made_them(void **state UNUSED)
{
    struct policy *own = policy_default();
    struct fabric *fabric = fabric_new(own);
    struct generation row;

    for (unsigned number = 1; number <= 6; number++)
        change_to(fabric, tenants(number << 20, 10000), 0);
    for (unsigned number = 1; number <= 6; number++) {
        assert_true(fabric_policy_history(fabric, 6 - number, &row));
        assert_int_equal(row.restorable, number >= 3);
        assert_string_equal(row.change->node, "a");
        assert_int_equal(comes_back_as(fabric, number, tenants(number << 20, 10000)), number >= 3);
    }
    assert_contains(row.change->summary, "partitions: +0x0000000000600000=limited in t; ");
    assert_contains(row.change->summary, " more");

    change_to(fabric, tenants(2, 60000), 0);
    assert_true(fabric_policy_history(fabric, 0, &row));
    assert_contains(row.change->summary, "changes across 60000 lines, which were 10000");
    fabric_free(fabric);
    policy_free(own);
}

static void a_rollback_undoes_only_later_files_and_only_until_the_next_edit(void **state UNUSED)
{
    struct policy *own = policy_default();
    struct fabric *fabric = fabric_new(own);

    for (unsigned members = 1; members <= 3; members++)
        change_to(fabric, tenants(2, members), 0);
    assert_false(fabric_policy_undid(fabric, PART_PARTITIONS, 2));
    change_to(fabric, tenants(2, 2), 2);
    assert_true(fabric_policy_undid(fabric, PART_PARTITIONS, 3));
    assert_false(fabric_policy_undid(fabric, PART_PARTITIONS, 1));
    assert_false(fabric_policy_undid(fabric, PART_SETTINGS, 3));
    change_to(fabric, tenants(2, 4), 0);
    assert_false(fabric_policy_undid(fabric, PART_PARTITIONS, 3));
    fabric_free(fabric);
    policy_free(own);
}

/* The same settings, as a release that lists its keys in the opposite order would store them. */
static struct policy *in_another_order(const struct policy *policy)
{
    char *lines = xstrdup(policy->source.text[PART_SETTINGS]);
    struct reader writer = {0};
    struct error error;

    for (char *end; (end = strrchr(lines, '\n')); *end = '\0')
        reader_emit(&writer, "%s\n", end + 1);
    reader_emit(&writer, "%s\n", lines);

    struct policy_source source = {{reader_finish(&writer)}};
    struct policy *other = policy_load(&source, &error);
    assert_string_not_equal(other->source.text[PART_SETTINGS], policy->source.text[PART_SETTINGS]);
    policy_source_free(&source);
    free(lines);
    return other;
}

static void the_order_of_keys_makes_no_generation_drift_or_conflict(void **state UNUSED)
{
    struct policy *own =
        policy_from_text("lmc 2\nqos TRUE\nno_partition_enforcement TRUE", NULL, NULL);
    struct policy *other = in_another_order(own);
    struct fabric *follower = fabric_new(own), *apart = fabric_new(own);
    struct bytes theirs = policy_encode(other), key = {(const uint8_t[]){TABLE_POLICY}, 1};

    assert_true(fabric_apply(follower, key, theirs));
    assert_int_equal(fabric_policy_drift(follower), 0);
    assert_false(fabric_policy_replace(follower, own));

    assert_true(fabric_policy_seed(apart, own));
    fabric_merge(apart, key, theirs);
    assert_false(fabric_policy_in_conflict(apart));
    assert_int_equal(fabric_policy_generation(apart), 1);

    bytes_free(theirs);
    fabric_free(follower);
    fabric_free(apart);
    policy_free(other);
    policy_free(own);
}

static void the_order_of_keys_loses_no_base(void **state UNUSED)
{
    struct policy *own = policy_from_text("lmc 2\nsm_sl 1", NULL, NULL);
    struct policy *edited = policy_from_text("lmc 3\nsm_sl 1", NULL, NULL);
    struct policy *other = in_another_order(own);
    struct policy_base base = {0};

    base_note(&base, PART_SETTINGS, other, 1);
    assert_int_equal(base_judge(&base, PART_SETTINGS, own, other), FILE_AGREES);
    assert_int_equal(base_judge(&base, PART_SETTINGS, edited, own), FILE_EDITED);
    assert_int_equal(base_judge(&base, PART_SETTINGS, own, edited), FILE_STALE);
    base_clear(&base);
    policy_free(other);
    policy_free(edited);
    policy_free(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_keys_makes_no_generation_drift_or_conflict),
        cmocka_unit_test(the_order_of_keys_loses_no_base),
        cmocka_unit_test(a_stored_policy_outranks_the_files_and_shows_as_drift),
        cmocka_unit_test(a_change_that_ends_half_made_leaves_the_history_as_it_was),
        cmocka_unit_test(only_a_change_makes_a_generation),
        cmocka_unit_test(the_descendant_wins_a_merge_from_either_side),
        cmocka_unit_test(after_concurrent_edits_the_masters_stays_and_no_m_key_is_lost),
        cmocka_unit_test(the_m_key_in_the_files_is_tried_last),
        cmocka_unit_test(files_read_by_an_empty_node_yield_to_a_returning_policy),
        cmocka_unit_test(each_of_the_last_generations_comes_back_as_it_was),
        cmocka_unit_test(large_changes_push_out_old_texts_but_not_who_made_them),
        cmocka_unit_test(a_rollback_undoes_only_later_files_and_only_until_the_next_edit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
