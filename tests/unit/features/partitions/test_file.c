#include <arpa/inet.h>

#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/ib/rate.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

#define FILE_NAME "partitions.conf"

static const struct policy_port host = {.guid = 0x10, .type = NODE_ADAPTER};
static const struct policy_port other_host = {.guid = 0x11, .type = NODE_ADAPTER};
static const struct policy_port leaf = {.guid = 0x20, .type = NODE_SWITCH};
static const struct policy_port manager = {.guid = 0x30, .type = NODE_ADAPTER, .is_member = true};

static void assert_pkeys(const uint16_t *pkeys, size_t count, const char *expected)
{
    char text[256] = "";

    for (size_t i = 0; i < count; i++)
        sprintf(text + strlen(text), "%s%x", i ? " " : "", pkeys[i]);
    assert_string_equal(text, expected);
}

static void assert_granted(const struct policy *policy, const struct policy_port *port,
                           const char *expected)
{
    struct pkey_set set;

    policy_port_pkeys(policy, port, &set);
    assert_pkeys(set.pkeys, set.count, expected);
}

static const struct policy *load(void **state, const char *text)
{
    return files_load(*state, FILE_NAME, text)->policy;
}

static const struct policy_group *group_at(const struct policy *policy, size_t index,
                                           const char *mgid)
{
    char text[INET6_ADDRSTRLEN];

    assert_in_range(index, 0, policy_partitions(policy)->group_count - 1);
    const struct policy_group *group = &policy_partitions(policy)->groups[index];
    assert_string_equal(inet_ntop(AF_INET6, group->mgid, text, sizeof(text)), mgid);
    return group;
}

static void with_no_file_all_share_the_default_partition_and_its_broadcast_group(void **state)
{
    const struct policy *policy = load(state, NULL);
    const struct policy_group *group = group_at(policy, 0, "ff12:401b:ffff::ffff:ffff");

    assert_granted(policy, &host, "ffff");
    assert_granted(policy, &leaf, "ffff");
    assert_int_equal(policy_partitions(policy)->group_count, 1);
    assert_true(group->qkey == 0x0b1b && group->pkey == 0xffff && group->scope == 2);
    assert_true(group->mtu == MTU_2048 && group->rate == RATE_10 && group->hop_limit == 0);
}

static void the_last_rule_for_a_port_counts(void **state)
{
    const struct policy *policy = load(state, "a=0x8001, defmember=full: 0x10, ALL_CAS=limi;\n"
                                              "b=2: ALL, 16=full, ALL_SWITCHES=full\n;\n"
                                              "c=3: SELF=both; a=1: 0x11=full; 4:;");

    assert_granted(policy, &host, "7fff 1 8002");
    assert_granted(policy, &other_host, "7fff 8001 2");
    assert_granted(policy, &leaf, "7fff 8002");
    assert_granted(policy, &manager, "ffff 1 2 8003");
    assert_int_equal(policy_membership(policy, &host, 0x8002), MEMBER_FULL);
    assert_int_equal(policy_membership(policy, &leaf, 1), MEMBER_NONE);
    assert_int_equal(policy_membership(policy, &leaf, 9), MEMBER_NONE);
    assert_string_equal(policy_partition(policy, 4)->name, "0004");
    assert_int_equal(policy_partitions(policy)->group_count, 0);
}

static void cluster_members_stay_full_in_the_default_partition(void **state)
{
    assert_granted(load(state, "Default=0x7fff: SELF=limited, 0x30=limited;"), &manager, "ffff");
}

static void both_memberships_need_allow_both_pkeys(void **state)
{
    assert_granted(load(state, "a=1: ALL=both;"), &host, "7fff 8001");
    assert_granted(files_load(*state, "smd.conf", "allow_both_pkeys TRUE")->policy, &host,
                   "7fff 8001 1");
}

static void a_partition_without_a_pkey_gets_the_next_free_one(void **state)
{
    assert_granted(load(state, "a=1: ALL; b: 0x11; c: ALL; b: 0x10=full;"), &host, "7fff 1 8002 3");
    assert_int_equal(files_warnings(*state, "write it in"), 2);
    files_refuse(*state, FILE_NAME, "a: 0x10;\nb=1: 0x11;", ":2: P_Key 0x0001 was chosen for");
}

static void groups_take_their_flags_from_the_partition(void **state)
{
    files_write(*state, "smd.conf", "qos TRUE");
    const struct policy *policy =
        load(state, "a=0x22, ipoib, rate=100G, mtu=4096, sl=3, scope=2, scope=5:\n"
                    "  ALL; a=0x22, rate=10, sl=3:\n"
                    "  mgid=ff12:601b::1:3, sl=2\n"
                    "  mgid=ff12:401b::9, mtu=2\n"
                    "  0x10, mgid=ff12::7, Q_Key=0xdeadbeef, TClass=4, FlowLabel=5;");

    assert_int_equal(policy_partitions(policy)->group_count, 4);
    const struct policy_group *group = group_at(policy, 0, "ff12:401b:8022::ffff:ffff");
    assert_true(group->rate == RATE_100 && group->mtu == MTU_4096 && group->sl == 3);
    assert_int_equal(group_at(policy, 1, "ff15:401b:8022::ffff:ffff")->hop_limit, 255);
    group = group_at(policy, 2, "ff12:601b:8022::1:3");
    assert_true(group->rate == RATE_120 && group->sl == 2 && group->qkey == 0x0b1b);
    group = group_at(policy, 3, "ff12::7");
    assert_true(group->qkey == 0xdeadbeef && group->tclass == 4 && group->flow_label == 5);
    assert_int_equal(files_warnings(*state, ":4: ff12:401b::9 is left out"), 1);
    assert_int_equal(policy_partition(policy, 0x22)->sl, 3);

    policy = files_load(*state, "smd.conf", "")->policy;
    assert_int_equal(policy_partition(policy, 0x22)->sl, 0);
    assert_int_equal(policy_partitions(policy)->groups[0].sl, 0);
}

static void a_second_definition_of_a_group_warns_if_it_differs(void **state)
{
    const struct policy *policy = load(state, "Default=0x7fff, ipoib: ALL=full;\n"
                                              "Default=0x7fff, ipoib, mtu=4: SELF;\n"
                                              "Default=0x7fff, ipoib, mtu=5: ALL=full;\n");

    assert_int_equal(policy_partitions(policy)->groups[0].mtu, MTU_2048);
    assert_int_equal(files_warnings(*state, "is defined above with other flags"), 1);
    assert_int_equal(files_warnings(*state, ":3: group ff12:401b:ffff::ffff:ffff"), 1);
}

static void a_damaged_file_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a=1: 0x10\n\nb=2: ALL=full;", "partitions.conf:1: missing ';' at the end of partition a"},
        {"a=1: ALL=full b=2: ALL;", ":1: missing ';'"},
        {"a=1:\nmgid=ff12::1\nb=2, ipoib:\nALL;", ":2: missing ';'"},
        {"a=1:\n0x10,\n0x1", ":3: missing ';'"},
        {"", ":1: the file defines no partition"},
        {"# only\n# comments\n", ":2: the file defines no partition"},
        {"a=1: ALL;\nb=2, ipo", ":2: missing ':'"},
        {"a=1, ipiob: ALL;", "did you mean 'ipoib'?"},
        {"a=1, ipoib=0: ALL;", "takes no value"},
        {"a=1: ALL_CA;", "did you mean 'ALL_CAS'?"},
        {"a=1: 0x10=fulll;", "did you mean 'full'?"},
        {"a=1: 0x10=;", "bad membership"},
        {"a=1: 0x10 0x11;", "bad GUID '0x10 0x11'"},
        {"a=1: 0002:c903:0000:0041;", "bad GUID"},
        {"a=0x10000: ALL;", "bad P_Key"},
        {"a=1, mtu=1500: ALL;", "bad mtu '1500'"},
        {"a=1, rate=33G: ALL;", "bad rate"},
        {"a=1: mgid=fe80::1;", "bad mgid"},
        {"default: ALL=full;", "Give its P_Key: default=0x7fff"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        files_refuse(*state, FILE_NAME, cases[i][0], cases[i][1]);
}

static void a_file_cut_anywhere_inside_a_statement_is_refused(void **state)
{
    const char whole[] = "a=0x11, ipoib, defmember=full:\n 0x10, 0x11=limited,\n mgid=ff12::1\n;";
    char part[sizeof(whole)];

    for (int length = 0; whole[length]; length++) {
        snprintf(part, sizeof(part), "%.*s", length, whole);
        files_refuse(*state, FILE_NAME, part, "partitions.conf:");
    }
}

static void partitions_are_limited_in_number(void **state)
{
    char *text = xcalloc(PARTITIONS_MAX + 1, 16), *end = text;

    for (int pkey = 1; pkey <= PARTITIONS_MAX; pkey++)
        end += sprintf(end, "%d:ALL;\n", pkey);
    files_refuse(*state, FILE_NAME, text, "more than 4096 partitions");
    free(text);
}

/* Lays the table twice, since the second time must change nothing. */
static size_t assert_laid(void **state, const char *text, uint16_t *table, size_t capacity,
                          const char *expected)
{
    struct pkey_set set;

    policy_port_pkeys(load(state, text), &host, &set);
    pkey_table_lay(table, capacity, &set);
    assert_pkeys(table, capacity, expected);
    size_t left_out = pkey_table_lay(table, capacity, &set);
    assert_pkeys(table, capacity, expected);
    return left_out;
}

static void pkeys_keep_their_indexes_through_edits(void **state)
{
    uint16_t table[5] = {0xffff};

    assert_laid(state, "1:ALL; 2:ALL; 3:ALL;", table, 5, "7fff 1 2 3 0");
    assert_laid(state, "4:ALL; 3:ALL=full; 2:ALL;", table, 5, "7fff 0 2 8003 4");
    assert_laid(state, "5:ALL; 6:ALL; 3:ALL; 4:ALL;", table, 5, "7fff 5 6 3 4");
}

static void indx0_takes_the_first_entry_and_gives_it_back(void **state)
{
    uint16_t table[4] = {0xffff, 1, 2};

    assert_laid(state, "1:ALL; 2,indx0:ALL=full;", table, 4, "8002 1 0 7fff");
    assert_laid(state, "1:ALL;", table, 4, "7fff 1 0 0");
}

static void without_indx0_the_default_partition_returns_to_index_0(void **state)
{
    uint16_t table[4] = {0x8002, 1, 0x7fff}, full[2] = {0x8002, 0x7fff};

    assert_laid(state, "1:ALL; 2:ALL=full;", table, 4, "7fff 1 0 8002");
    assert_laid(state, "1:ALL; 2:ALL=full;", table, 4, "7fff 1 0 8002");
    assert_laid(state, "2:ALL=full;", full, 2, "7fff 8002");
}

static void an_edit_may_not_move_a_partition_that_names_no_pkey(void **state)
{
    struct policy *in_force = policy_copy(load(state, "red: ALL;"));
    struct error error;

    assert_true(policy_may_replace(load(state, "red: ALL; blue: ALL;"), in_force, &error));
    assert_true(policy_may_replace(load(state, "red=7: ALL;"), in_force, &error));
    assert_false(policy_may_replace(load(state, "blue: ALL; red: ALL;"), in_force, &error));
    assert_contains(error.text, "would move from 0x0001 to 0x0002: write red=0x0001");
    policy_free(in_force);
}

static void two_names_for_one_pkey_get_a_warning(void **state)
{
    load(state, "mgmt=0x7fff, ipoib: ALL;\na=0x10: 0x1;\nA=0x10: 0x2;\n0x10: 0x3;");
    assert_int_equal(files_warnings(*state, ""), 0);

    load(state,
         "mgmt=0x7fff, ipoib: ALL;\na=0x10: 0x1;\nb=0x8010: 0x2;\nc=0xffff: 0x3;\na=0x11: 0x4;");
    assert_int_equal(files_warnings(*state, ":3: 'a' and 'b' have the same P_Key, 0x0010"), 1);
    assert_int_equal(files_warnings(*state, ":4: 'mgmt' and 'c' have the same P_Key, 0x7fff"), 1);
    assert_int_equal(files_warnings(*state, ":5: 'a' also names P_Key 0x0010, on line 2"), 1);
}

static void a_partition_that_ipoib_needs_warns_without_its_flag(void **state)
{
    static const char *const cases[][2] = {
        {"\nDefault=0x7fff: ALL=full;", ":2: partition Default lacks the ipoib flag"},
        {"a=1, ipoib: ALL=full;", "partitions.conf: partition Default lacks the ipoib flag"},
        {"0x7fff, ipoib: ALL;\na=1, indx0: 0x10;", ":2: partition a lacks the ipoib flag"},
        {"0x7fff, ipoib: ALL;\na=1:\nmgid=ff12:601b::1\nALL;", ":2: partition a lacks"},
        {"0x7fff: ALL;\n0x7fff, ipoib: SELF;\na=1: ALL;", NULL},
        {"0x7fff:\nmgid=ff12:401b::ffff:ffff\nALL;", NULL},
        {"a=1, ipoib, indx0: ALL_CAS=full;", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        load(state, cases[i][0]);
        assert_int_equal(files_warnings(*state, cases[i][1] ? cases[i][1] : ""), !!cases[i][1]);
    }
}

static void a_full_table_keeps_the_default_partition(void **state)
{
    uint16_t table[3] = {1, 2, 1};

    assert_int_equal(assert_laid(state, "1:ALL; 2:ALL; 3:ALL;", table, 3, "7fff 2 1"), 1);
    assert_int_equal(assert_laid(state, "1:ALL; 2:ALL;", table, 2, "7fff 2"), 1);
    assert_int_equal(assert_laid(state, "1,indx0:ALL;", table, 1, "7fff"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILES_TEST(with_no_file_all_share_the_default_partition_and_its_broadcast_group),
        FILES_TEST(the_last_rule_for_a_port_counts),
        FILES_TEST(cluster_members_stay_full_in_the_default_partition),
        FILES_TEST(both_memberships_need_allow_both_pkeys),
        FILES_TEST(a_partition_without_a_pkey_gets_the_next_free_one),
        FILES_TEST(groups_take_their_flags_from_the_partition),
        FILES_TEST(a_second_definition_of_a_group_warns_if_it_differs),
        FILES_TEST(a_damaged_file_is_refused_with_its_line),
        FILES_TEST(a_file_cut_anywhere_inside_a_statement_is_refused),
        FILES_TEST(partitions_are_limited_in_number),
        FILES_TEST(pkeys_keep_their_indexes_through_edits),
        FILES_TEST(indx0_takes_the_first_entry_and_gives_it_back),
        FILES_TEST(without_indx0_the_default_partition_returns_to_index_0),
        FILES_TEST(an_edit_may_not_move_a_partition_that_names_no_pkey),
        FILES_TEST(two_names_for_one_pkey_get_a_warning),
        FILES_TEST(a_partition_that_ipoib_needs_warns_without_its_flag),
        FILES_TEST(a_full_table_keeps_the_default_partition),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
