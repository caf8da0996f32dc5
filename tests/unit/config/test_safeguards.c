/* Files that would lose a site a protection, mean something else to OpenSM, or matter little. */
#include "smd/config/name_map.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/lids/settings.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/qos/levels.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

#define OPEN "Default=0x7fff, ipoib: ALL=full;\n"
#define QOS_DEFAULT "qos-ulps\ndefault: 0\nend-qos-ulps\n"

static uint8_t protection_with(void **state, const char *text)
{
    return files_load(*state, "smd.conf", text)->policy->m_key_protection_level;
}

static void an_m_key_is_hidden_unless_the_file_says_otherwise(void **state)
{
    assert_int_equal(protection_with(state, "m_key 0x77"), 1);
    assert_int_equal(protection_with(state, "m_key_protection_level (null)\nm_key 0x77"), 1);
    assert_int_equal(protection_with(state, "m_key_protection_level 2\nm_key 0x77"), 2);
    assert_int_equal(files_warnings(*state, "can read the m_key"), 0);
    assert_int_equal(protection_with(state, "m_key 0\nm_key_protection_level 0"), 0);
    assert_int_equal(files_warnings(*state, ""), 0);
    assert_int_equal(protection_with(state, "m_key 0x77\nm_key_protection_level 0"), 0);
    assert_int_equal(files_warnings(*state, "smd.conf:2: with m_key_protection_level 0 any"), 1);
}

static void a_stored_policy_loads_as_it_was_stored(void **state UNUSED)
{
    char settings[] = "m_key 0x77\nm_key_protection_level 0\nno_clients_rereg TRUE\n";
    char partitions[] = "Default=0x7fff:\n  ALL=full\n;\n", names[] = "";
    struct error error;
    struct policy *policy = policy_load(
        &(struct policy_source){
            {[PART_SETTINGS] = settings, [PART_PARTITIONS] = partitions, [PART_NAMES] = names}},
        &error);

    assert_non_null(policy);
    assert_int_equal(policy->m_key_protection_level, 0);
    assert_true(policy->no_clients_rereg && policy->sa_check_sgid_spoofing);
    policy_free(policy);
}

static void a_protection_that_smd_lacks_is_an_error(void **state)
{
    static const char *const lines[] = {"sa_enhanced_trust_model TRUE",
                                        "m_key_per_port true",
                                        "held_back_sw_file /none/0",
                                        "held_back_sw_file 0",
                                        "vs_key_enable 2",
                                        "tenants_policy_enabled TRUE",
                                        "hm_sw_noisy_action isolate",
                                        "hm_ca_reboot_action no_discover",
                                        "sa_rate_threshold 100",
                                        "standalone 0",
                                        "babbling_port_policy TRUE",
                                        "cc_key 0xc0ffee\ncongestion_control TRUE",
                                        "service_name2key_map_file keys"};
    struct files *files = *state;

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        char *message = xasprintf("smd.conf:1: %.*s is not supported, and smd would not",
                                  (int)strcspn(lines[i], " "), lines[i]);

        files_refuse(files, "smd.conf", lines[i], message);
        assert_null(strstr(files->error.text, "c0ffee"));
        free(message);
    }
}

static void a_protection_that_is_off_is_no_error(void **state)
{
    files_load(*state, "smd.conf",
               "m_key_per_port TRUE\nm_key_per_port FALSE\nheld_back_sw_file (null)\n"
               "hm_sw_noisy_action ignore\nstandalone 1\ncc_key_enable 0");
    assert_int_equal(files_warnings(*state, ""), 0);

    files_load(*state, "smd.conf",
               "vs_key_enable 1\ncc_key 0x1\nsa_etm_allow_untrusted_proxy_requests FALSE");
    assert_int_equal(files_warnings(*state, "is not supported"), 3);
}

static void a_feature_that_does_nothing_warns_though_it_is_on_by_default(void **state)
{
    files_load(*state, "smd.conf",
               "ar_mode 3\nshield_mode 3\nhm_unhealthy_ports_checks TRUE\nvalidate_smps TRUE\n"
               "hbf_sl_mask 0xFFFF\nreports 0");
    assert_int_equal(files_warnings(*state, "is not supported"), 6);
}

static void warn_of(void **state, const char *name, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct warnings *warnings = &files_load(*state, name, cases[i][0])->warnings;

        if (warnings->count != !!cases[i][1])
            fail_msg("%zu warnings for: %s", warnings->count, cases[i][0]);
        if (cases[i][1])
            assert_contains(warnings->lines[0], cases[i][1]);
    }
}

static void settings_that_opensm_reads_otherwise_get_a_warning(void **state)
{
    static const char *const cases[][2] = {
        {"qos true", ":1: 'qos true' is TRUE to smd, but FALSE to OpenSM"},
        {"sweep_on_trap (null)", "is TRUE to smd, but FALSE to OpenSM"},
        {"\nLMC 1", ":2: smd reads 'LMC' as 'lmc', but OpenSM ignores the line"},
        {"part_enforce OFF", "takes 'both'"},
        {"routing_engine UpDn", "falls back to minhop"},
        {"log_prefix \"a#b\"", "OpenSM ends it at the '#'"},
        {"force_link_speed 8", "OpenSM enables all"},
        {"\xef\xbb\xbflmc 1", ":1: smd passes over a byte-order mark"},
        {"lmc 1\rqos TRUE", "carriage return"},
        {"\xef\xbb\xbf# note\r\nqos false\r\nStandby_SA true\r\npart_enforce Both", NULL},
    };

    warn_of(state, "smd.conf", cases, COUNT_OF(cases));
}

static void values_take_opensms_quotes_and_its_name_for_stdout(void **state)
{
    const struct config *config =
        files_load(*state, "smd.conf", "partition_config_file '/none/p'\nlmc '2'\nlog_file -");

    assert_string_equal(config_part_path(config, PART_PARTITIONS), "/none/p");
    assert_int_equal(lids_settings(config->policy)->lmc, 2);
    assert_string_equal(config->log_file, "stdout");
}

static void partitions_that_opensm_reads_otherwise_get_one_warning(void **state)
{
    static const char *const cases[][2] = {
        {OPEN "a=1: 0x1=FULL,\n0x2=FULL;",
         ":2: smd reads 'FULL' as 'full', but OpenSM as 'limited'"},
        {OPEN "a=1, defmember=Both: 0x1;", "'Both' as 'both'"},
        {OPEN "a=1, IPoIB: 0x1;", "'IPoIB' as 'ipoib', but OpenSM ignores it"},
        {OPEN "a=1, q_key=1: 0x1;", "'q_key' as 'Q_Key'"},
        {OPEN "a=1: all_cas;", "OpenSM drops the whole file"},
        {OPEN "a=1:\nMGID=ff12::1\n;", "OpenSM drops the whole file"},
        {OPEN "a=1, mtu=4K: 0x1;", "mtu=4K as the code 5, but OpenSM as the code 4"},
        {OPEN "a=1, rate=10G: 0x1;", "rate=10G as the code 3, but OpenSM as the code 10"},
        {OPEN "a=1: 0x1;\r\nb=2: 0x1;\r\n", ":2: smd takes Windows line ends"},
        {"\xef\xbb\xbf# note\n" OPEN, ":1: smd passes over a byte-order mark"},
        {OPEN "a=1, mtu=5, rate=10: 0x1=LIMITED, 0x2=f; # note\r\n", NULL},
    };
    char *text = xasprintf(OPEN "a=1: 0x1, %4090s;", "0x2");

    warn_of(state, "partitions.conf", cases, COUNT_OF(cases));
    files_load(*state, "partitions.conf", text);
    assert_int_equal(files_warnings(*state, ":2: smd reads the whole line, but OpenSM cuts"), 1);
    free(text);
}

static void qos_rules_that_opensm_reads_otherwise_get_a_warning(void **state)
{
    static const char *const cases[][2] = {
        {"QOS-ULPS\ndefault: 0\nend-qos-ulps", ":1: smd reads 'QOS-ULPS' as 'qos-ulps'"},
        {"qos-ulps\ndefault: 0\nEnd-qos-ulps", ":3: smd reads 'End-qos-ulps'"},
        {"qos-levels\nqos-level\nname: DEFAULT\nSL: 1\nend-qos-level\nend-qos-levels", ":4: "},
        {"qos-ulps\ndefault: 0\nany, source-target-port-guid 0x1: 1\nend-qos-ulps", "either end"},
        {QOS_DEFAULT "port-groups\nport-group\nname: g\npartition: DEFAULT\nend-port-group\n"
                     "end-port-groups",
         "finds no such partition"},
        {"qos-ulps\r\ndefault: 0\r\nend-qos-ulps\r\n", "Windows line ends"},
        {"qos-ulps\nDefault: 0\nIPoIB: 1\nend-qos-ulps", NULL},
    };

    files_write(*state, "smd.conf", "qos TRUE");
    warn_of(state, "qos-policy.conf", cases, COUNT_OF(cases));
}

static void a_bad_line_of_names_or_roots_is_left_out(void **state)
{
    files_write(*state, "smd.conf", "node_name_map_name names\nroot_guid_file roots");
    files_write(*state, "roots", "0x1\nspines\n0x2\n");

    const struct policy *policy =
        files_load(*state, "names", "0x1 \"a\"\nTODO \"b\"\n0x3 \"c\x1b\"\n0x4 d\"e\n0x5 \"f\"")
            ->policy;
    assert_string_equal(policy->source.text[PART_NAMES],
                        "0x0000000000000001 \"a\"\n0x0000000000000005 \"f\"\n");
    assert_int_equal(policy_root_guids(policy)->count, 2);
    assert_int_equal(files_warnings(*state, "names:2: bad GUID 'TODO'"), 1);
    assert_int_equal(files_warnings(*state, "roots:2: bad GUID 'spines'"), 1);
    assert_int_equal(files_warnings(*state, "the line is left out"), 4);
}

static void an_empty_file_of_names_or_roots_gets_a_warning(void **state)
{
    files_write(*state, "roots", "");
    files_write(*state, "names", "# none\n");
    files_load(*state, "smd.conf", "node_name_map_name names\nroot_guid_file roots");
    assert_int_equal(files_warnings(*state, "names: the file is empty"), 1);
    assert_int_equal(files_warnings(*state, "roots: the file is empty"), 1);
}

static void a_qos_file_without_rules_is_left_out_unless_it_had_some(void **state)
{
    static const char *const texts[] = {"", "# no rules yet\n", "qos-ulps\nend-qos-ulps\n"};
    struct files *files = *state;
    struct policy *without = policy_from_text("qos TRUE", NULL, NULL);
    struct policy *with = policy_from_text("qos TRUE", NULL, QOS_DEFAULT);

    files_write(files, "smd.conf", "qos TRUE");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const struct policy *policy = files_load(files, "qos-policy.conf", texts[i])->policy;

        assert_int_equal(files_warnings(files, "there is no rule"), 1);
        assert_int_equal(policy_differences(policy, without), 0);
        assert_null(policy_qos_levels(policy));
        assert_true(policy_may_replace(policy, without, &files->error));
        assert_false(policy_may_replace(policy, with, &files->error));
        assert_contains(files->error.text, "the cluster uses the file");
    }
    policy_free(without);
    policy_free(with);
}

static void bad_routes_are_left_out_unless_the_file_engine_needs_them(void **state)
{
    files_write(*state, "lfts", "Unicast guid 0x1\n0x1 1\n0x2 999\n");

    const struct policy *policy = files_load(*state, "smd.conf", "lfts_file lfts")->policy;
    assert_int_equal(files_warnings(*state, "lfts:3: bad route"), 1);
    assert_null(policy->source.text[PART_ROUTES]);
    assert_int_equal(policy_routes(policy)->count, 0);
    files_refuse(*state, "smd.conf", "lfts_file lfts\nrouting_engine file", "lfts:3: bad route");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILES_TEST(an_m_key_is_hidden_unless_the_file_says_otherwise),
        cmocka_unit_test(a_stored_policy_loads_as_it_was_stored),
        FILES_TEST(a_protection_that_smd_lacks_is_an_error),
        FILES_TEST(a_protection_that_is_off_is_no_error),
        FILES_TEST(a_feature_that_does_nothing_warns_though_it_is_on_by_default),
        FILES_TEST(settings_that_opensm_reads_otherwise_get_a_warning),
        FILES_TEST(values_take_opensms_quotes_and_its_name_for_stdout),
        FILES_TEST(partitions_that_opensm_reads_otherwise_get_one_warning),
        FILES_TEST(qos_rules_that_opensm_reads_otherwise_get_a_warning),
        FILES_TEST(a_bad_line_of_names_or_roots_is_left_out),
        FILES_TEST(an_empty_file_of_names_or_roots_gets_a_warning),
        FILES_TEST(a_qos_file_without_rules_is_left_out_unless_it_had_some),
        FILES_TEST(bad_routes_are_left_out_unless_the_file_engine_needs_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
