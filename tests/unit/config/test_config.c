#include <ctype.h>
#include <sys/stat.h>

#include "smd/config/name_map.h"
#include "smd/features/fdr10/fdr10.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/lids/settings.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/settings.h"
#include "smd/features/qos/tables.h"
#include "smd/ib/rate.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"

#define THREE_NODES                                                                                \
    "cluster_node a 10.0.0.1:7000, [fd00::1]:7001 9\ncluster_node b [FD00::2]:7000\ncluster_node " \
    "c.site c:1\n"

static void load_sample(struct files *files, const char *as, const char *name)
{
    char path[128];

    snprintf(path, sizeof(path), "../shared/configs/%s", name);
    char *text = source_file(SOURCE_DIR, path);
    files_load(files, as, text);
    free(text);
}

static void an_empty_file_gives_the_defaults(void **state)
{
    const struct config *config = files_load(*state, NULL, NULL);
    struct policy *usual = policy_default();

    assert_int_equal(policy_differences(config->policy, usual), 0);
    assert_int_equal(usual->subnet_prefix, 0xfe80000000000000);
    assert_int_equal(usual->failover_timeout_ms, 500);
    assert_int_equal(usual->max_wire_smps, 0);
    assert_int_equal(partitions_settings(usual)->part_enforce, ENFORCE_INBOUND | ENFORCE_OUTBOUND);
    assert_true(usual->standby_sa);
    assert_string_equal(config->state_dir, "/var/lib/smd");
    assert_null(config->log_file);
    assert_int_equal(config_log_level(config), LEVEL_INFO);
    assert_int_equal(config->warnings.count, 0);
    policy_free(usual);
}

static void values_reach_their_fields(void **state)
{
    const struct config *config = files_load(
        *state, "smd.conf",
        "lmc 1\nlmc 2\nsm_priority 0xd\nm_key_lease_period 300\nsweep_interval 70000\n"
        "m_key 0xfedcba9876543210\nmax_rate_enum 100 Gb/s\nallowed_sm_guids 0x9, 0x3,0x9\n"
        "routing_engine ftree, updn,no_fallback\nno_partition_enforcement true\nfdr10 255\n"
        "subnet_timeout 3\nsubnet_timeout (null)\nmetrics_listen [::1]:9315\nmax_op_vls 8\n");
    const struct policy *policy = config->policy;

    assert_int_equal(lids_settings(policy)->lmc, 2);
    assert_int_equal(config->sm_priority, 13);
    assert_int_equal(policy->m_key_lease_period, 300);
    assert_int_equal(policy->sweep_interval, 70000);
    assert_int_equal(policy->m_key, 0xfedcba9876543210);
    assert_int_equal(multicast_settings(policy)->max_rate_enum, RATE_100);
    assert_int_equal(policy->allowed_sm_guids.count, 2);
    assert_true(guid_list_has(&policy->allowed_sm_guids, 3));
    assert_false(guid_list_has(&policy->allowed_sm_guids, 4));
    assert_int_equal(forwarding_settings(policy)->routing_engine.count, 2);
    assert_int_equal(forwarding_settings(policy)->routing_engine.engines[1], ROUTE_UPDN);
    assert_true(forwarding_settings(policy)->routing_engine.no_fallback);
    assert_int_equal(partitions_settings(policy)->part_enforce, 0);
    assert_int_equal(fdr10_settings(policy)->fdr10, 1);
    assert_int_equal(policy->max_op_vls, 5);
    assert_int_equal(policy->subnet_timeout, 18);
    assert_string_equal(config->metrics_listen.host, "::1");
    assert_int_equal(config->metrics_listen.port, 9315);
}

static void mistakes_name_the_file_the_line_and_the_fix(void **state)
{
    static const char *const cases[][2] = {
        {"\n# c\nsm_priorty 3",
         "smd.conf:3: unknown key 'sm_priorty': did you mean 'sm_priority'?"},
        {"sweep-interval 3", "did you mean 'sweep_interval'?"},
        {"failover_timeout 300", "did you mean 'failover_timeout_ms'?"},
        {"node_name_map /x", "did you mean 'node_name_map_name'?"},
        {"\nfdr10 3", "smd.conf:2: bad fdr10 '3'"},
        {"allowed_sm_guids 0002030100001234", "bad GUID"},
        {"allowed_sm_guids 9803960300001234", "bad GUID"},
        {"lcm 1", "did you mean 'lmc'?"},
        {"lmc 0\r\nsm_priority 16\r\n",
         "smd.conf:2: bad sm_priority '16': use a number from 0 to 15"},
        {"lmc -1", "bad lmc '-1'"},
        {"lmc 1 2", "bad lmc '1 2'"},
        {"lmc", "lmc has no value"},
        {"lmc=1", "write 'KEY VALUE'"},
        {"log_file = /x", "with no '='"},
        {"qos TREU", "did you mean 'TRUE'?"},
        {"part_enforce maybe", "use off, in, out or both"},
        {"guid 0x10000000000000000", "up to 16 hexadecimal digits"},
        {"qos_vlarb_low 0:1,15:3", "bad VL '15'"},
        {"qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7,0", "each of the 16 SLs"},
        {"cluster_node a host", "write HOST:PORT"},
        {"cluster_node a h:1\ncluster_node A g:1", "smd.conf:2: node A is listed twice"},
        {"cluster_node a h:1\ncluster_node b h:1", "have one address"},
        {"cluster_node a h:1,g:1\ncluster_node b g:1", "have one address"},
        {"cluster_node a h:1,H:1", "the same address twice"},
        {"cluster_node a h:1,10.0.0.2 3", "bad address '10.0.0.2'"},
        {"cluster_node a h:1,g:1,f:1", "three addresses"},
        {"guid 0x1,0x1", "two different ports"},
        {"guid 0,0x1", "two different ports"},
        {"guid 0x1,0x2,0x3", "write 'guid GUID'"},
        {"guid 0x1,mlx5_1", "bad guid 'mlx5_1'"},
        {"lmc 2\nmaster_sm_lid 6", "a multiple of 4"},
        {"guid 0x1\ndevice mlx5_0", "keep one"},
        {"lmc 1\x1b[2J", "control character"},
        {NULL, "smd.conf: No such file"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        files_refuse(*state, "smd.conf", cases[i][0], cases[i][1]);
}

static void messages_never_repeat_a_key(void **state)
{
    static const char *const lines[] = {"m_key 0xc0ffeeg", "m_key=0xc0ffee", "sa_key = 0xc0ffee",
                                        "sm_kye 0xc0ffee", "m_key0xc0ffee"};
    struct files *files = *state;

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        files_refuse(files, "smd.conf", lines[i], "smd.conf:1:");
        assert_null(strstr(files->error.text, "c0ffee"));
    }
}

static void a_readable_file_with_keys_gets_a_warning(void **state)
{
    struct files *files = *state;

    files_write(files, "smd.conf", "m_key 0x1234");
    chmod(files->path, 0644);
    files_load(files, NULL, NULL);
    assert_int_equal(files_warnings(files, "every user can read"), 1);
    chmod(files->path, 0640);
    assert_int_equal(files_load(files, NULL, NULL)->warnings.count, 0);
}

static void an_unsupported_key_warns_once_unless_it_has_its_default(void **state)
{
    const struct config *config =
        files_load(*state, "smd.conf",
                   "do_mesh_analysis TRUE\ndo_mesh_analysis TRUE\n"
                   "console_port 0x2710\nsa_db_file (null)\n"
                   "torus_config /opt/torus-2QoS.conf\nfuture_option 1\nrouting_engine dor\n"
                   "sharp_enabled 2\nvirt_enabled 0\n");

    assert_int_equal(files_warnings(*state, "smd.conf:1: do_mesh_analysis is not supported"), 1);
    assert_int_equal(files_warnings(*state, "smd.conf:6: unknown key 'future_option'"), 1);
    assert_int_equal(files_warnings(*state, "routing_engine dor is not supported"), 1);
    assert_int_equal(files_warnings(*state, "sharp_enabled is not supported"), 1);
    assert_int_equal(config->warnings.count, 4);
    assert_int_equal(forwarding_settings(config->policy)->routing_engine.engines[0], ROUTE_AUTO);
}

static void nvidias_keys_warn_only_of_what_a_site_chose_or_would_miss(void **state)
{
    const struct config *config = files_load(
        *state, "smd.conf",
        "hm_num_traps 60\nar_sl_mask 0\nenable_crashd FALSE\nhbf_weights auto\n"
        "ppcc_algo_dir /opt/ppcc_algo_dir\nhm_num_reboots 3\nenable_virt_rec_ext TRUE\n");

    assert_int_equal(files_warnings(*state, "smd.conf:6: hm_num_reboots is not supported"), 1);
    assert_int_equal(files_warnings(*state, "use smctl vports"), 1);
    assert_int_equal(config->warnings.count, 2);
}

static void other_managers_engines_are_not_taken_for_misspellings(void **state)
{
    files_load(*state, "smd.conf",
               "routing_engine dnup,lash,dor,torus-2QoS,nue,sssp,dfsssp,ar_updn,ar_ftree,pqft,dfp");
    assert_int_equal(files_warnings(*state, "the default engine is used"), 11);
    assert_int_equal(files_warnings(*state, "no adaptive routing"), 2);
    assert_int_equal(files_warnings(*state, "did you mean"), 0);
}

static void a_misspelt_engine_gets_the_default_one_and_a_hint(void **state)
{
    const struct config *config = files_load(*state, "smd.conf", "routing_engine updn,ftre");

    assert_int_equal(files_warnings(*state, "smd.conf:1: routing_engine ftre is unknown: the "
                                            "default engine is used; did you mean 'ftree'?"),
                     1);
    assert_int_equal(forwarding_settings(config->policy)->routing_engine.count, 2);
    assert_int_equal(forwarding_settings(config->policy)->routing_engine.engines[1], ROUTE_AUTO);
}

static void allowed_managers_may_be_all_or_none(void **state)
{
    const struct policy *policy = files_load(*state, "smd.conf", "allowed_sm_guids all")->policy;

    assert_int_equal(policy->allowed_sm_guids.count, 0);
    policy = files_load(*state, "smd.conf", "allowed_sm_guids None")->policy;
    assert_int_equal(policy->allowed_sm_guids.count, 1);
    assert_int_equal(policy->allowed_sm_guids.guids[0], 0);
}

static void a_node_finds_itself_among_the_members(void **state)
{
    struct files *files = *state;

    files->request.host_name = "A.example.org";
    const struct config *config = files_load(files, "smd.conf", "sm_priority 2\n" THREE_NODES);
    assert_string_equal(config->node_name, "a");
    assert_int_equal(config->sm_priority, 9);
    assert_string_equal(config->cluster_node.list[1].addresses[0].host, "fd00::2");

    files->request.host_name = "c.site";
    assert_string_equal(files_load(files, NULL, NULL)->node_name, "c.site");
    assert_int_equal(files->config->sm_priority, 2);

    files->request.node_name = "d";
    files_refuse(files, NULL, NULL, "no cluster_node line names this node, d");
}

static void flags_outrank_the_file(void **state)
{
    struct config_override flags[] = {{"-p", "sm_priority", "4"},
                                      {"--device", "device", "mlx5_1"},
                                      {"-P", "partition_config_file", "here.conf"},
                                      {"-l", "lmc", "3"}};
    struct files *files = *state;

    files->request.node_name = "a";
    files->request.overrides = flags;
    files->request.override_count = COUNT_OF(flags);
    const struct config *config = files_load(
        files, "smd.conf", "lmc 1\nguid 0x5\nstate_dir state\nlog_file stdout\n" THREE_NODES);
    assert_int_equal(lids_settings(config->policy)->lmc, 3);
    assert_int_equal(config->sm_priority, 4);
    assert_int_equal(config->guid.first, 0);
    assert_string_equal(config_part_path(config, PART_PARTITIONS), "here.conf");
    assert_string_equal(config->log_file, "stdout");
    assert_contains(config->state_dir, files->directory);
    assert_int_equal(files_warnings(files, "here.conf: the file does not exist"), 1);

    flags[3].value = "8";
    files_refuse(files, NULL, NULL, "-l: bad lmc '8'");
}

static void a_written_configuration_loads_as_the_same(void **state)
{
    char *first =
        config_text(files_load(*state, "smd.conf",
                               THREE_NODES "qos_ca_vlarb_low 1:2,3:4\nqos_sl2vl 1,15\n"
                                           "log_prefix \"#1\"\nrouting_engine file,minhop\n"));
    char *second = config_text(files_load(*state, "smd.conf", first));

    assert_contains(first, "\ncluster_node a 10.0.0.1:7000,[fd00::1]:7001 9\n");
    assert_contains(first, "\ncluster_node b [fd00::2]:7000\n");
    assert_contains(first, "\nqos_ca_vlarb_low 1:2,3:4\n");
    assert_string_equal(first, second);
    free(first);
    free(second);
}

/* With byte-order marks, CRLF, tabs, comments, blank lines, and no end to the last line. */
static char *untidy(const char *text, bool capitals)
{
    char *copy;
    size_t size;
    FILE *out = open_memstream(&copy, &size);

    fputs("\xef\xbb\xbf", out);
    for (bool quoted = false; text[1]; text++) {
        quoted ^= *text == '"';
        if (*text == '\n')
            fputs(" # note\r\n\r\n\xef\xbb\xbf\t", out);
        else if (*text == ' ' && !quoted)
            fputs("\t ", out);
        else
            fputc(capitals && !quoted ? toupper((unsigned char)*text) : *text, out);
    }
    fclose(out);
    return copy;
}

static void layout_and_letter_case_do_not_change_the_policy(void **state)
{
    static const char *const clean[][2] = {
        {"smd.conf",
         "qos TRUE\nnode_name_map_name \"names\"\nroot_guid_file \"roots\"\n"
         "lfts_file \"lfts\"\nrouting_engine updn, minhop\npart_enforce in\nsm_key 0xab\n"},
        {"partitions.conf", "A=0x1a, ipoib, mtu=4k, defmember=full: 0xabc,\n"
                            "mgid=ff12::b, q_key=0xb\nall_cas=limited;\n"},
        {"qos-policy.conf", "qos-levels\nqos-level\nname: DEFAULT\nrate-limit: 56g\nend-qos-level\n"
                            "end-qos-levels\nqos-ulps\nsdp, port-num 1 - 0xa : 2\nend-qos-ulps\n"},
        {"names", "0xb \"leaf #2\"\n0xa \"leaf 1\"\n0xa \"again\"\n0xc\n"},
        {"roots", "0xb spine\n0xa\n"},
        {"lfts", "Unicast lids [0-2] of switch Lid 2 guid 0x00000000000000aa ('s'):\n"
                 "0x000b 010 # Channel Adapter portguid 0x00000000000000cd: 'h'\n2 lids dumped\n"},
    };

    for (size_t i = 0; i < COUNT_OF(clean); i++)
        files_write(*state, clean[i][0], clean[i][1]);
    struct policy *expected = policy_copy(files_load(*state, NULL, NULL)->policy);
    assert_string_equal(policy_node_name(expected, 0xa, "own"), "leaf 1");
    assert_string_equal(policy_node_name(expected, 0xb, "own"), "leaf #2");
    assert_string_equal(policy_node_name(expected, 0xc, "own"), "own");
    assert_int_equal(policy_root_guids(expected)->count, 2);
    assert_int_equal(policy_routes(expected)->count, 1);
    struct route_dump_entry route = policy_routes(expected)->entries[0];
    assert_true(route.switch_guid == 0xaa && route.port_guid == 0xcd);
    assert_true(route.lid == 11 && route.port == 10);

    for (size_t i = 0; i < 2 * COUNT_OF(clean); i++) {
        char *text = untidy(clean[i / 2][1], i % 2);

        assert_int_equal(
            policy_differences(files_load(*state, clean[i / 2][0], text)->policy, expected), 0);
        free(text);
    }
    policy_free(expected);
}

static void a_no_break_space_is_a_space(void **state)
{
    files_write(*state, "partitions.conf", "a=1\302\240:\302\240ALL;");

    const struct config *config =
        files_load(*state, "smd.conf", "lmc\302\2402\302\240\nlog_prefix x\302\240y");
    assert_int_equal(lids_settings(config->policy)->lmc, 2);
    assert_string_equal(config->log_prefix, "x y");
}

static void files_that_are_not_settings_are_refused(void **state)
{
    struct files *files = *state;
    size_t size = (1 << 20) + 1;
    char *text = memset(xcalloc(size + 1, 1), '#', size);

    files_refuse(files, "smd.conf", text, "over the limit of 1 MiB");
    for (size_t i = 0; i < 500; i++)
        sprintf(text + 12 * i, "word%05zu 1\n", i);
    files_refuse(files, "smd.conf", text, "is this the right file?");
    free(text);

    FILE *file = fopen(files->path, "w");
    fwrite("\xff\xfel\0m\0c\0", 8, 1, file);
    fclose(file);
    files_refuse(files, NULL, NULL, "save it as UTF-8");

    files_refuse(files, "smd.conf", "partition_config_file .", "Is a directory");
    files_write(files, "smd.conf", "lfts_file lfts\nrouting_engine file");
    files_refuse(files, "lfts", "0x0001 001", "lfts:1: a route comes before");
}

static void a_missing_file_may_not_erase_the_policy(void **state)
{
    struct files *files = *state;
    struct policy *current =
        policy_from_text("qos TRUE", "a=1: ALL;", "qos-ulps\ndefault:1\nend-qos-ulps");

    assert_false(policy_may_replace(files_load(files, NULL, NULL)->policy, current, &files->error));
    assert_contains(files->error.text, "partitions.conf: the file is missing");
    files_load(files, "partitions.conf", "b=2: ALL;");
    assert_true(policy_may_replace(files->config->policy, current, &files->error));
    assert_false(policy_may_replace(files_load(files, "smd.conf", "qos TRUE")->policy, current,
                                    &files->error));
    assert_contains(files->error.text, "qos-policy.conf: the file is missing");
    policy_free(current);
}

static void a_stored_source_may_hold_keys_of_a_later_release(void **state UNUSED)
{
    char settings[] = "lmc 2\nlmc2 1\n";
    struct error error;
    struct policy *stored = policy_load(&(struct policy_source){{settings}}, &error);
    struct policy *own = policy_from_text("lmc 2", NULL, NULL);

    assert_non_null(stored);
    assert_string_equal(stored->source.text[PART_SETTINGS], settings);
    assert_int_equal(policy_differences(stored, own), 0);
    policy_free(stored);
    policy_free(own);
}

static void files_from_real_sites_load(void **state)
{
    struct files *files = *state;

    load_sample(files, "smd.conf", "opensm-omnia-2021.conf");
    assert_int_equal(files->config->warnings.count, 0);
    assert_int_equal(files->config->policy->max_wire_smps, 4);

    load_sample(files, "smd.conf", "opensm-mlnx-fasrc-2024.conf");
    assert_int_equal(files_warnings(files, "unknown key"), 0);
    assert_int_equal(files_warnings(files, "ar_updn is not supported"), 1);
    assert_int_equal(files_warnings(files, "is not supported"), 33);
    assert_int_equal(files->config->sm_priority, 8);

    load_sample(files, "smd.conf", "opensm-vlarb-only.conf");
    assert_int_equal(policy_vl_high_limit(files->config->policy, PORT_KIND_ADAPTER), 255);

    load_sample(files, "partitions.conf", "partitions-esos-minimal.conf");
    assert_int_equal(policy_partitions(files->config->policy)->group_count, 1);
    load_sample(files, "partitions.conf", "partitions-five-pkeys.conf");
    assert_int_equal(policy_partitions(files->config->policy)->group_count, 5);
    load_sample(files, "partitions.conf", "partitions-forms.conf");
    assert_int_equal(policy_partitions(files->config->policy)->count, 4);
    assert_int_equal(policy_partitions(files->config->policy)->group_count, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILES_TEST(an_empty_file_gives_the_defaults),
        FILES_TEST(values_reach_their_fields),
        FILES_TEST(mistakes_name_the_file_the_line_and_the_fix),
        FILES_TEST(messages_never_repeat_a_key),
        FILES_TEST(a_readable_file_with_keys_gets_a_warning),
        FILES_TEST(an_unsupported_key_warns_once_unless_it_has_its_default),
        FILES_TEST(nvidias_keys_warn_only_of_what_a_site_chose_or_would_miss),
        FILES_TEST(other_managers_engines_are_not_taken_for_misspellings),
        FILES_TEST(a_misspelt_engine_gets_the_default_one_and_a_hint),
        FILES_TEST(allowed_managers_may_be_all_or_none),
        FILES_TEST(a_node_finds_itself_among_the_members),
        FILES_TEST(flags_outrank_the_file),
        FILES_TEST(a_written_configuration_loads_as_the_same),
        FILES_TEST(layout_and_letter_case_do_not_change_the_policy),
        FILES_TEST(a_no_break_space_is_a_space),
        FILES_TEST(files_that_are_not_settings_are_refused),
        FILES_TEST(a_missing_file_may_not_erase_the_policy),
        cmocka_unit_test(a_stored_source_may_hold_keys_of_a_later_release),
        FILES_TEST(files_from_real_sites_load),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
