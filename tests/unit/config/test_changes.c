/* The line that tells an operator what an edit changed. */
#include "smd/config/changes.h"
#include "smd/features/partitions/partitions.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

static void assert_told(enum policy_part part, const char *from, const char *to, const char *line)
{
    struct policy *policies[] = {
        part == PART_SETTINGS ? policy_from_text(from, NULL, NULL)
                              : policy_from_text("", from, NULL),
        part == PART_SETTINGS ? policy_from_text(to, NULL, NULL) : policy_from_text("", to, NULL),
    };

    assert_string_equal(
        part_changes(part, policies[0]->source.text[part], policies[1]->source.text[part]).text,
        line);
    policy_free(policies[0]);
    policy_free(policies[1]);
}

static void keys_are_named_with_their_values_unless_those_are_secret(void **state UNUSED)
{
    assert_told(PART_SETTINGS, "sm_key 0x77", "LMC 0x2\nsm_key 0x78\nsa_key 9",
                "sm_key (hidden); sa_key (hidden); lmc 0 -> 2");
}

static void a_member_is_named_with_its_partition(void **state UNUSED)
{
    assert_told(PART_PARTITIONS, "a=1: ALL, SELF; b=2: ALL;", "a=1: ALL; b=2: ALL, SELF;",
                "+SELF=limited in b; -SELF=limited in a");
    assert_told(PART_PARTITIONS, "a=1: ALL;", "a=1, ipoib: ALL;", "+a=0x0001, ipoib; -a=0x0001");
    assert_told(PART_PARTITIONS, "a=1: ALL;", "a=1: ALL; b=2: ALL;",
                "+b=0x0002; +ALL=limited in b");
}

static void a_change_that_adds_no_line_is_told_too(void **state UNUSED)
{
    assert_told(PART_PARTITIONS, "a=1: ALL; b=2: ALL;", "b=2: ALL; a=1: ALL;",
                "the order of lines");
    assert_told(PART_PARTITIONS, "a=1: ALL;", NULL, "no file");
}

static void settings_that_another_release_wrote_are_compared_by_meaning(void **state UNUSED)
{
    assert_true(part_is_same(PART_SETTINGS, "lmc 1\nlater_key 5\n", "sm_sl 0\nlmc 1\n"));
    assert_false(part_is_same(PART_SETTINGS, "lmc 1\n", "lmc 2\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_named_with_their_values_unless_those_are_secret),
        cmocka_unit_test(a_member_is_named_with_its_partition),
        cmocka_unit_test(a_change_that_adds_no_line_is_told_too),
        cmocka_unit_test(settings_that_another_release_wrote_are_compared_by_meaning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
