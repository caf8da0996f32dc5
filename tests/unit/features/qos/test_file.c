#include "smd/features/qos/levels.h"
#include "smd/features/qos/tables.h"
#include "smd/ib/rate.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

#define LEVEL(name, fields) "qos-level\nname: " name "\n" fields "\nend-qos-level\n"
#define GROUP(name, fields) "port-group\nname: " name "\n" fields "\nend-port-group\n"
#define RULE(level, fields)                                                                        \
    "qos-match-rule\nqos-level-name: " level "\n" fields "\nend-qos-match-rule\n"
#define SECTION(name, body) name "\n" body "end-" name "\n"
#define DEFAULT_SL SECTION("qos-ulps", "default: 0\n")

enum {
    VLS_2 = 2,
    VLS_8 = 4
};

/* clang-format off */
static const char full_policy[] =
    SECTION("qos-ulps",
        "any, service-id 0x99: 9\n"
        "default: 15\n")
    SECTION("qos-match-rules",
        RULE("bulk", "source: named, tenants\ndestination: Storage Targets")
        RULE("admin", "destination: control")
        RULE("bulk", "qos-class: 7-9, 11\npkey: 0x8005\nuse: both are needed")
        RULE("admin", "service-id: 0x90-0x9f"))
    SECTION("port-groups",
        GROUP("Storage Targets", "port-guid: 0x200-0x2ff, 0x100\nport-guid: 0x250")
        GROUP("named", "port-name: vs2 HCA-1/P1, vs1 HCA-1/P2")
        GROUP("tenants", "partition: blue\npkey: 0x8006")
        GROUP("control", "node-type: SWITCH, SELF"))
    SECTION("qos-setup", "")
    SECTION("qos-levels",
        LEVEL("DEFAULT", "sl: 0")
        LEVEL("admin", "sl: 2")
        LEVEL("bulk", "sl: 1\nmtu-limit: 2K\nrate-limit: 56G\npacket-life: 8\npkey: 0x8005"));
/* clang-format on */

static int sl_of(const struct policy *policy, struct qos_query query)
{
    return policy_qos_level(policy, &query)->sl;
}

static struct qos_query between(uint64_t source, uint64_t destination)
{
    return (struct qos_query){.source = {.guid = source, .type = NODE_ADAPTER},
                              .destination = {.guid = destination, .type = NODE_ADAPTER}};
}

static struct qos_query for_service(uint64_t id)
{
    struct qos_query query = between(1, 2);

    query.has_service_id = true;
    query.service_id = id;
    return query;
}

static void check_full_policy(const struct policy *policy)
{
    struct qos_query query = between(0x5, 0x2ff);
    const struct qos_level *level = policy_qos_level(policy, &query);

    assert_true(level->sl == 1 && level->packet_life == 8);
    assert_true(level->mtu_limit == MTU_2048 && level->rate_limit == RATE_56);
    assert_true(range_set_has(&level->pkeys, 5));
    assert_int_equal(sl_of(policy, between(0x6, 0x100)), 1);
    assert_int_equal(sl_of(policy, between(0x5, 0x300)), 0);

    query = between(0x7, 0x100);
    query.source.description = "vs1 HCA-1";
    query.source.number = 1;
    assert_int_equal(sl_of(policy, query), 0);
    query.source.number = 2;
    assert_int_equal(sl_of(policy, query), 1);

    query = between(1, 2);
    query.qos_class = 11;
    query.pkey = 0x8005;
    query.has_qos_class = true;
    assert_int_equal(sl_of(policy, query), 0);
    query.has_pkey = true;
    assert_int_equal(sl_of(policy, query), 1);
    query.destination.is_member = true;
    assert_int_equal(sl_of(policy, query), 2);

    assert_int_equal(sl_of(policy, for_service(0x99)), 2);
}

static void the_first_rule_that_matches_gives_the_level(void **state UNUSED)
{
    struct policy *policy = policy_from_text("qos TRUE", "blue=5: 0x5; red=6: 0x6;", full_policy);
    struct policy *replica = policy_copy(policy);

    check_full_policy(policy);
    check_full_policy(replica);
    policy_free(policy);
    policy_free(replica);
}

static void ulps_match_by_service_pkey_and_guid(void **state UNUSED)
{
    struct policy *policy = policy_from_text(
        "qos TRUE", NULL,
        SECTION("qos-ulps", "default : 12\nsdp, port-num 100-200, 300 : 1\nsdp : 2\n"
                            "rds : 3\niser, port-num 900 : 4\niser : 5\nipoib : 6\n"
                            "ipoib, pkey 0x0001 : 7\nsrp, target-port-guid 0xa : 8\n"
                            "any, source-port-guid 0xb : 9\n"
                            "any, source-target-port-guid 0xc : 10\n"));
    struct qos_query query = between(1, 2);

    assert_int_equal(sl_of(policy, for_service(0x10000 + 300)), 1);
    assert_int_equal(sl_of(policy, for_service(0x10000 + 201)), 2);
    assert_int_equal(sl_of(policy, for_service(0x10648ca)), 3);
    assert_int_equal(sl_of(policy, for_service(0x1060000 + 900)), 4);
    assert_int_equal(sl_of(policy, for_service(0x1060cbc)), 5);
    query.has_pkey = true;
    query.pkey = 0xffff;
    assert_int_equal(sl_of(policy, query), 6);
    query.pkey = 0x8001;
    assert_int_equal(sl_of(policy, query), 7);
    assert_int_equal(sl_of(policy, between(1, 0xa)), 8);
    assert_int_equal(sl_of(policy, between(0xb, 1)), 9);
    assert_int_equal(sl_of(policy, between(0xc, 1)), 10);
    assert_int_equal(sl_of(policy, between(1, 0xc)), 10);
    assert_int_equal(sl_of(policy, between(0xa, 0xb)), 12);
    policy_free(policy);
}

static void the_file_is_not_read_while_qos_is_off(void **state)
{
    const struct policy *policy = files_load(*state, "qos-policy.conf", "nonsense")->policy;

    assert_null(policy_qos_level(policy, &(struct qos_query){0}));
}

static void a_damaged_file_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"qos-ulps\nsdp: 1\nend-qos-ulps", "qos-policy.conf:3: no default level"},
        {"\nqos-ulps\ndefault: 0\n", ":2: missing 'end-qos-ulps'"},
        {"qos-ulp\n", "did you mean 'qos-ulps'?"},
        {SECTION("qos-ulps", "default: 16\n"), ":2: bad SL '16'"},
        {SECTION("qos-ulps", "default 1\n"), ":2: bad ULP"},
        {SECTION("qos-ulps", "srp: 1\n"), ":2: say what to match"},
        {SECTION("qos-ulps", "ipoib, port-num 1: 1\n"), ":2: bad use of port-num"},
        {SECTION("qos-levels", LEVEL("DEFAULT", "mtu-limt: 4")), ":4: bad field 'mtu-limt': did"},
        {SECTION("qos-levels", LEVEL("DEFAULT", "sl: 1\nsl: 2")), ":5: the level already has"},
        {SECTION("qos-levels", "qos-level\nname: a\nqos-level\n"),
         ":4: expected 'FIELD: VALUE' or"},
        {SECTION("qos-levels", "qos-level\nsl: 1\nend-qos-level\n"), "needs 'name:'"},
        {SECTION("port-groups", GROUP("a", "port-name: host")), ":4: bad port-name"},
        {SECTION("port-groups", GROUP("a", "port-guid: 0x1-")), ":4: bad GUID"},
        {DEFAULT_SL SECTION("qos-match-rules", RULE("fast", "")),
         ":6: no qos-level is named 'fast'"},
        {SECTION("qos-levels", LEVEL("DEFAULT", ""))
             SECTION("qos-match-rules", RULE("default", "source: nobody")),
         ":10: no port-group is named 'nobody'"},
    };

    files_write(*state, "smd.conf", "qos TRUE");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        files_refuse(*state, "qos-policy.conf", cases[i][0], cases[i][1]);
}

static void tables_fall_back_from_the_kind_to_the_general_key_to_the_default(void **state)
{
    const struct policy *policy =
        files_load(*state, "smd.conf",
                   "qos_high_limit 6\nqos_ca_high_limit 0\nqos_ca_sl2vl 3,15,2,5\n"
                   "qos_vlarb_low 1:64, 7:128\nqos_swe_vlarb_low 2:9\n")
            ->policy;
    uint8_t table[2 * VLARB_ENTRIES_PER_BLOCK];

    assert_int_equal(policy_vl_high_limit(policy, PORT_KIND_ADAPTER), 0);
    assert_int_equal(policy_vl_high_limit(policy, PORT_KIND_ROUTER), 6);

    policy_sl_to_vl(policy, PORT_KIND_ADAPTER, VLS_2, table);
    assert_memory_equal(table, "\x1f\x01\0\0\0\0\0\0", SL_TO_VL_SIZE);
    policy_sl_to_vl(policy, PORT_KIND_ROUTER, VLS_8, table);
    assert_memory_equal(table, "\x01\x23\x45\x67\x01\x23\x45\x67", SL_TO_VL_SIZE);

    assert_int_equal(policy_vl_arbitration(policy, PORT_KIND_ADAPTER, VLS_2, 1, 8, table), 8);
    assert_memory_equal(table, "\x01\x40\x01\x80\0\0", 6);
    policy_vl_arbitration(policy, PORT_KIND_SWITCH_EXTERNAL, VLS_8, 1, 8, table);
    assert_memory_equal(table, "\x02\x09\0\0", 4);
    policy_vl_arbitration(policy, PORT_KIND_ADAPTER, VLS_8, 3, 3, table);
    assert_memory_equal(table, "\0\x04\x01\0\x02\0\0\0", 8);
    assert_int_equal(policy_vl_arbitration(policy, PORT_KIND_ADAPTER, VLS_8, 2, 32, table), 0);
    assert_int_equal(policy_vl_arbitration(policy, PORT_KIND_ADAPTER, VLS_8, 4, 64, table), 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_rule_that_matches_gives_the_level),
        cmocka_unit_test(ulps_match_by_service_pkey_and_guid),
        FILES_TEST(the_file_is_not_read_while_qos_is_off),
        FILES_TEST(a_damaged_file_is_refused_with_its_line),
        FILES_TEST(tables_fall_back_from_the_kind_to_the_general_key_to_the_default),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
