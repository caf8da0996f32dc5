/* Partitions that commands make: what reaches the ports and the SA, and what the answers say. */
#include "smd/features/history/recorder.h"
#include "smd/features/history/ring.h"
#include "smd/features/partitions/whole.h"
#include "smd/features/services/services.h"
#include "smd/ib/mgid.h"
#include "tests/cluster/sa/tenant_commands.h"
#include "tests/model/vports.h"
#include "tests/support/policies.h"

#define FULL_BLUE (PKEY_FULL | BLUE)

static uint16_t ask_path(size_t from, size_t to)
{
    struct question question = path_question(host(from), host_port(bed->model, to), IPOIB_PATH);

    ib_set(question.record, PR_PKEY, FULL_BLUE);
    return ask(host(from), &question);
}

static uint16_t join_blue(size_t n)
{
    struct question question = broadcast_question(host(n), FULL_BLUE);

    return ask(host(n), &question);
}

static uint16_t register_in_blue(size_t n)
{
    struct question question = service_question(host(n), 1);

    ib_set(question.record, SR_PKEY, FULL_BLUE);
    return ask(host(n), &question);
}

static const struct group *blue_group(void)
{
    uint8_t mgid[GID_SIZE];

    mgid_broadcast_in(BLUE, mgid);
    return groups_find(sa_cluster_fabric(), mgid);
}

static void a_change_writes_only_the_port_and_its_switch_port(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    sa_cluster_calm();
    bed->model->counters = (struct model_counters){0};

    usec_t began = testbed_now(bed);
    /* Far more than a burst of rounds. */
    for (int i = 0; i < 50; i++) {
        assert_true(flag_of(add_to_blue(0, ""), "changed"));
        assert_int_equal(entry_of(0, BLUE), FULL_BLUE);
        assert_true(flag_of(remove_from_blue(0), "changed"));
        assert_int_equal(entry_of(0, BLUE), 0);
    }
    assert_true(testbed_now(bed) - began < 100 * (10 * MSEC));
    assert_int_equal(bed->model->counters.all_sets, 200);
    assert_int_equal(bed->model->counters.sets[MODEL_SLOT(ATTR_PKEY_TABLE)], 200);
    assert_false(flag_of(remove_from_blue(0), "changed"));
    assert_int_equal(bed->model->counters.all_sets, 200);
}

static void members_reach_each_other_and_nobody_else(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    add_to_blue(0, "");
    add_to_blue(1, ", 'limited': true");
    add_to_blue(2, ", 'limited': true");
    assert_false(result_says("warnings", "not isolated"));
    assert_int_equal(entry_of(1, BLUE), BLUE);
    assert_int_equal(ask_path(0, 1), SA_OK);
    assert_int_equal(ask_path(1, 2), SA_NO_RECORDS);
    assert_int_equal(ask_path(0, 3), SA_NO_RECORDS);
    assert_int_equal(join_blue(1), SA_OK);
    assert_int_equal(join_blue(3), SA_INVALID);
}

static void a_removal_ends_paths_groups_and_services(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    for (size_t n = 0; n < 2; n++) {
        add_to_blue(n, "");
        assert_int_equal(join_blue(n), SA_OK);
        assert_int_equal(register_in_blue(n), SA_OK);
    }
    remove_from_blue(1);
    assert_int_equal(blue_group()->members.count, 1);
    assert_int_equal(member_guid(group_member_at(blue_group(), 0)), guid_of(0));
    assert_int_equal(services_all(sa_cluster_fabric())->count, 1);
    assert_int_equal(ask_path(0, 1), SA_NO_RECORDS);

    succeed("partition delete", "{'name': 'blue'}");
    assert_null(blue_group());
    assert_int_equal(services_all(sa_cluster_fabric())->count, 0);
    assert_int_equal(entry_of(0, BLUE), 0);
    assert_false(flag_of(succeed("partition delete", "{'name': 'blue'}"), "changed"));

    succeed("partition create", "{'name': 'blue', 'pkey': '0x10'}");
    assert_int_equal(number_of(errand.result, "members"), 0);
    assert_int_equal(entry_of(0, BLUE), 0);
}

static void values_reach_groups_and_paths(void **state UNUSED)
{
    tenants_start(small_tree(), "qos TRUE", NULL);
    add_to_blue(0, "");
    add_to_blue(1, "");
    assert_int_equal(join_blue(0), SA_OK);
    assert_int_equal(ask_path(0, 1), SA_OK);
    assert_int_equal(got(host(0), PR_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_4096));

    /* In the file, these would be codes. */
    assert_refused("bad mtu", "partition create", "{'name': 'blue', 'pkey': '0x10', 'mtu': '4'}");
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10', 'rate': '10'}");
    assert_int_equal(blue_group()->settings.rate, RATE_10);

    unsigned reregistrations = host_port(bed->model, 0)->reregistrations;
    succeed("partition create",
            "{'name': 'blue', 'pkey': '0x10', 'mtu': '1024', 'rate': '40G', 'sl': '3'}");
    assert_int_equal(blue_group()->settings.mtu, MTU_1024);
    assert_int_equal(blue_group()->settings.rate, RATE_40);
    assert_int_equal(blue_group()->settings.sl, 3);
    assert_int_equal(ask_path(0, 1), SA_OK);
    assert_int_equal(got(host(0), PR_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_1024));
    assert_int_equal(got(host(0), PR_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_40));
    assert_int_equal(got(host(0), PR_SL), 3);
    assert_within(bed, SECOND, host_port(bed->model, 0)->reregistrations > reregistrations);

    sa_cluster_apply((struct sa_cluster_policy){.partitions = CLOSED});
    assert_int_equal(blue_group()->settings.sl, 0);
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10', 'no-ipoib': true}");
    assert_true(result_says("warnings", "needs 'qos TRUE'"));
    assert_true(!blue_group() || !blue_group()->settings.permanent);
}

static void qos_groups_follow_the_members(void **state UNUSED)
{
    static const char *const fields[] = {"pkey: 0x10", "partition: blue"};

    tenants_start(small_tree(), NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char *qos = xasprintf("port-groups\nport-group\nname: g\n%s\nend-port-group\n"
                              "end-port-groups\nqos-levels\nqos-level\nname: DEFAULT\n"
                              "end-qos-level\nqos-level\nname: l\nsl: 5\nend-qos-level\n"
                              "end-qos-levels\nqos-match-rules\nqos-match-rule\nsource: g\n"
                              "qos-level-name: l\nend-qos-match-rule\nend-qos-match-rules\n",
                              fields[i]);
        struct question question = path_question(host(0), bed->machines[0].port, IPOIB_PATH);

        sa_cluster_apply((struct sa_cluster_policy){"qos TRUE", CLOSED, qos});
        for (int step = 0; step < 3; step++) {
            step == 1 ? add_to_blue(0, "") : remove_from_blue(0);
            assert_int_equal(ask(host(0), &question), SA_OK);
            assert_int_equal(got(host(0), PR_SL), step == 1 ? 5 : 0);
        }
        free(qos);
    }
}

static void index_0_goes_to_the_last_that_asked(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);

    const struct model_port *port = host_port(bed->model, 0);
    add_to_blue(0, ", 'index0': true");
    add_to_blue(1, "");
    assert_int_equal(model_pkey(port, 0), FULL_BLUE);
    assert_int_equal(model_pkey(host_port(bed->model, 1), 0), PKEY_DEFAULT);
    succeed("partition change",
            "{'pkey': 5, 'create': true, 'add': [{'guid': " GUID ", 'index0': true}]}", port->guid);
    assert_int_equal(model_pkey(port, 0), PKEY_FULL | 5);
    assert_false(flag_of(add_to_blue(0, ", 'index0': true"), "changed"));
    assert_int_equal(model_pkey(port, 0), PKEY_FULL | 5);
    succeed("partition delete", "{'name': 'api_pkey_0x5'}");
    assert_int_equal(model_pkey(port, 0), FULL_BLUE);
    remove_from_blue(0);
    assert_int_equal(model_pkey(port, 0), PKEY_DEFAULT);
    assert_within(bed, 10 * SECOND, host_is_settled(bed->hosts[0]));
}

static void concurrent_changes_all_take_effect(void **state UNUSED)
{
    struct errand errands[8] = {0};

    tenants_start(small_tree(), NULL, NULL);
    for (size_t n = 0; n < COUNT_OF(errands); n++) {
        errand_start(&errands[n], &bed->machines[n % 2], "partition add",
                     "{'name': 'blue', 'port': [" GUID "]}", guid_of(n));
        testbed_run(bed, 300);
    }
    for (size_t n = 0; n < COUNT_OF(errands); n++) {
        assert_true(errand_finish(&errands[n]));
        assert_int_equal(entry_of(n, BLUE), FULL_BLUE);
        errand_clear(&errands[n]);
    }
}

/* The second change comes while a round is about to write the same port for the first. */
static void no_port_gets_a_pkey_before_its_commit(void **state UNUSED)
{
    struct errand first = {0};

    tenants_start(small_tree(), NULL, NULL);
    bed->machines[0].disk.latency = bed->machines[1].disk.latency = 40 * MSEC;
    errand_start(&first, testbed_master(bed), "partition add",
                 "{'name': 'blue', 'port': [" GUID "]}", guid_of(0));
    testbed_run(bed, 10 * MSEC);
    errand_start(&errand, testbed_master(bed), "partition change",
                 "{'pkey': 5, 'create': true, 'add': [" GUID "]}", guid_of(0));
    assert_within(bed, SECOND, tenant_find(sa_cluster_fabric(), 5));

    const struct journal *journal = &sa_cluster_fabric()->journal;
    uint64_t mark = journal_mark(journal);
    assert_within(bed, SECOND, entry_at(host_port(bed->model, 0), 5));
    assert_true(journal_committed(journal, mark));
    assert_true(errand_finish(&first) && errand_finish(&errand));
    assert_int_equal(entry_of(0, BLUE), FULL_BLUE);
    errand_clear(&first);
}

static void members_out_of_reach_are_named_and_served_later(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);

    struct model_port *away = host_port(bed->model, 0), *silent = host_port(bed->model, 1);
    model_cut(away);
    sa_cluster_calm();
    assert_int_equal(json_array_size(json_object_get(add_to_blue(0, ""), "unreachable")), 1);
    assert_true(result_says("unreachable", "not on the fabric"));
    silent->node->silent = true;
    add_to_blue(1, "");
    assert_true(result_says("unreachable", "does not answer"));
    silent->node->silent = false;
    model_mend(away);
    assert_within(bed, SECOND, model_state(away) == PORT_ACTIVE);
    assert_int_equal(entry_of(0, BLUE), FULL_BLUE);
    assert_within(bed, TESTBED_PATIENCE, entry_at(silent, BLUE));

    /* Its switch shuts out a host that does not answer. */
    silent->node->silent = true;
    remove_from_blue(1);
    assert_int_equal(entry_at(silent->peer, BLUE), 0);
}

static void a_port_that_cannot_take_it_is_named(void **state UNUSED)
{
    struct model *model = small_tree();

    host_port(model, 0)->node->partition_cap = 1;
    ib_set(host_port(model, 1)->peer->node->switch_info, SI_PARTITION_CAP, 1);
    tenants_start(model, NULL, NULL);
    assert_refused("has no room", "partition add", "{'name': 'blue', 'port': [" GUID ", " GUID "]}",
                   guid_of(2), guid_of(0));
    assert_int_equal(tenants_of(sa_cluster_fabric())->member_records, 0);

    add_to_blue(1, "");
    assert_true(result_says("warnings", "no switch enforces"));
    assert_false(ib_get(host_port(model, 1)->peer->info, PI_ENFORCE_INBOUND));
    remove_from_blue(1);
    assert_within(bed, SECOND, ib_get(host_port(model, 1)->peer->info, PI_ENFORCE_INBOUND));

    model_fail_sets(host_port(model, 2)->node, ATTR_PKEY_TABLE, MODEL_REFUSES_SETS);
    assert_refused("committed, but not in force in 1 port", "partition add",
                   "{'name': 'blue', 'port': [" GUID "]}", guid_of(2));
}

static void lose_every_store(void)
{
    for (size_t i = 0; i < 2; i++) {
        machine_kill(&bed->machines[i]);
        machine_lose_store(&bed->machines[i]);
    }
    testbed_start_all(bed);
    sa_cluster_calm();
}

static void a_command_takes_an_inherited_partition_over(void **state UNUSED)
{
    sa_cluster_start_plain();
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10'}");
    add_to_blue(0, ", 'index0': true");
    add_to_blue(1, ", 'limited': true");
    add_to_blue(2, "");
    succeed("partition change", "{'pkey': 5, 'create': true, 'add': [" GUID "]}", guid_of(4));
    lose_every_store();
    assert_refused("belongs to partition found_0010", "partition create",
                   "{'name': 'red', 'pkey': '0x10'}");
    assert_refused("only the partitions file", "partition delete", "{'name': 'Default'}");
    assert_int_equal(join_blue(1), SA_OK);

    bed->model->counters = (struct model_counters){0};
    succeed("partition change",
            "{'pkey': 16, 'create': true, 'add': [" GUID "], 'remove': [" GUID "]}", guid_of(3),
            guid_of(2));
    assert_int_equal(number_of(errand.result, "members"), 3);
    sa_cluster_calm();
    assert_int_equal(bed->model->counters.sets[MODEL_SLOT(ATTR_PKEY_TABLE)], 4);
    assert_int_equal(blue_group()->members.count, 1);
    succeed("partition delete", "{'name': 'found_0005'}");
    assert_int_equal(entry_of(4, 5), 0);

    sa_cluster_apply((struct sa_cluster_policy){.partitions = CLOSED});
    assert_int_equal(model_pkey(host_port(bed->model, 0), 0), FULL_BLUE);
    assert_int_equal(entry_of(1, BLUE), BLUE);
    assert_true(!entry_of(2, BLUE) && entry_of(3, BLUE));
}

static void no_hazard_holds_a_command_back(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    for (size_t n = 0; n < 3; n++)
        add_to_blue(n, "");
    lose_every_store();
    assert_true(alarm_is_raised(&sa_cluster_fabric()->alarms, "takeover-hazard"));

    succeed("partition remove", "{'name': '0x10', 'port': [" GUID "]}", guid_of(0));
    assert_int_equal(entry_of(0, BLUE), 0);

    errand_start(&errand, testbed_master(bed), "partition change",
                 "{'pkey': 5, 'create': true, 'add': [" GUID "]}", guid_of(1));
    assert_within(bed, SECOND, tenant_find(machine_fabric(sa_cluster_standby()), 5));
    sa_cluster_fail_over();
    assert_true(entry_of(1, 5));

    /* This says nothing of what the port holds. */
    succeed("partition change", "{'pkey': 5, 'remove': [" GUID "]}", guid_of(2));
    assert_null(json_object_get(errand.result, "error"));
    assert_true(entry_of(2, BLUE));
}

static void changes_leave_half_of_the_ring_to_other_events(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    history_record(testbed_master(bed)->control, testbed_now(bed), 0, LEVEL_WARNING, "of note");
    for (unsigned guid = 1; guid <= RING_SIZE + 10; guid++)
        succeed("partition add", "{'name': 'blue', 'port': ['0x%x']}", guid);
    history_record(testbed_master(bed)->control, testbed_now(bed), 0, LEVEL_WARNING, "the last");
    sa_cluster_calm();

    const struct fabric *fabric = machine_fabric(sa_cluster_standby());
    const State__Event *last = ring_before(fabric, UINT64_MAX), *first = last;
    const State__Event *change = ring_before(fabric, last->number);
    while (ring_before(fabric, first->number) && !ring_before(fabric, first->number)->timeline)
        first = ring_before(fabric, first->number);
    assert_string_equal(first->text, "of note");
    assert_string_equal(last->text, "the last");
    assert_non_null(strstr(change->text, "added 1: 0x000000000000040a"));
    succeed("events", "{'after': %" PRIu64 "}", change->number);
    assert_int_equal(json_array_size(json_object_get(errand.result, "events")), 1);
}

static void the_file_and_commands_keep_out_of_each_others_way(void **state UNUSED)
{
    static const char *const clashing[] = {CLOSED "other=0x10: ALL;", CLOSED "Blue=0x11: ALL;"};
    struct error error;

    tenants_start(small_tree(), NULL, NULL);
    add_to_blue(0, "");
    sa_cluster_apply((struct sa_cluster_policy){.partitions = CLOSED "storage=0x20: ALL=full;"});
    assert_true(entry_of(0, BLUE) && entry_of(0, 0x20) && blue_group()->settings.permanent);
    assert_refused("belongs to partition storage", "partition create",
                   "{'name': 'x', 'pkey': '0x8020'}");
    assert_refused("is taken", "partition create", "{'name': 'Storage', 'pkey': '0x21'}");
    assert_refused("is taken", "partition create", "{'name': 'blue', 'pkey': '0x21'}");
    assert_refused("belongs to partition blue", "partition create",
                   "{'name': 'x', 'pkey': '0x10'}");
    assert_refused("only the partitions file", "partition delete", "{'name': 'storage'}");
    assert_refused("only the partitions file", "partition add",
                   "{'name': 'Default', 'port': ['0x1']}");
    for (size_t i = 0; i < COUNT_OF(clashing); i++) {
        struct policy *policy = policy_from_text(NULL, clashing[i], NULL);

        assert_false(tenants_admit_policy(sa_cluster_fabric(), policy, &error));
        policy_free(policy);
    }
}

static void a_program_can_tell_refusals_apart(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"{}", "invalid"},
        {"{'pkey': 32768}", "invalid"},
        {"{'pkey': 5, 'create': 1}", "invalid"},
        {"{'pkey': 5, 'create': true, 'name': '5a'}", "invalid"},
        {"{'pkey': 5, 'create': true, 'add': ['0x1', '0x0']}", "invalid"},
        {"{'pkey': 5, 'create': true, 'add': '0x1'}", "invalid"},
        {"{'pkey': 5, 'create': true, 'delete': true}", "invalid"},
        {"{'pkey': 16, 'mtu': 4}", "invalid"},
        {"{'pkey': 16, 'rate': 3}", "invalid"},
        {"{'pkey': 16, 'sl': 16}", "invalid"},
        {"{'pkey': 5, 'sl': 1}", "not-found"},
        {"{'pkey': 5, 'add': ['0x1']}", "not-found"},
        {"{'pkey': 32767, 'add': ['0x1']}", "conflict"},
        {"{'pkey': 16, 'create': true, 'name': 'red'}", "conflict"},
    };

    tenants_start(small_tree(), NULL, NULL);

    uint64_t serial = tenants_of(sa_cluster_fabric())->serial;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const json_t *error =
            json_object_get(succeed("partition change", "%s", cases[i][0]), "error");

        assert_string_equal(text_of(error, "kind"), cases[i][1]);
    }
    assert_int_equal(tenants_of(sa_cluster_fabric())->serial, serial);
}

static void a_program_replaces_and_reads_members(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    succeed("partition change",
            "{'pkey': 5, 'create': true, 'rate': 2.5, 'by': 'token ci', 'add': [" GUID ", " GUID
            "]}",
            guid_of(0), guid_of(1));
    succeed("partition change",
            "{'pkey': 5, 'replace': true, 'add': [" GUID
            ", {'guid': '0200000000000001', 'limited': true}]}",
            guid_of(1));
    assert_true(!entry_of(0, 5) && entry_of(1, 5));
    add_to_blue(3, "");

    succeed("partition read", "{'pkey': 5, 'members': true}");
    assert_true(result_says("partitions", "\"rate\": 2.5") && !result_says("partitions", "blue"));
    assert_int_equal(json_array_size(json_object_get(errand.result, "members")), 2);
    assert_true(result_says("members", "\"0x0200000000000001\", \"membership\": \"limited\""));
    succeed("partition read", "{'members': true}");
    assert_int_equal(json_array_size(json_object_get(errand.result, "partitions")), 3);
    assert_int_equal(json_array_size(json_object_get(errand.result, "members")), 3);
    succeed("events", "{}");
    assert_true(result_says("events", "api_pkey_0x5 (0x0005) created by token ci (uid 1000) on b"));

    static const char removal[] = "{'pkey': 5, 'vanish': true, 'remove': [" GUID "]}";
    assert_true(flag_of(succeed("partition change", removal, guid_of(1)), "exists"));
    assert_false(
        flag_of(succeed("partition change", removal, UINT64_C(0x0200000000000001)), "exists"));
    assert_false(flag_of(succeed("partition change", removal, guid_of(1)), "existed"));
    assert_int_equal(
        json_array_size(json_object_get(succeed("partition read", "{'pkey': 5}"), "partitions")),
        0);
}

static void verify_reads_tables_and_enforcement_back(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);
    for (size_t n = 0; n < 4; n++)
        add_to_blue(n, "");
    succeed("verify pkeys", "{}");
    assert_null(json_object_get(errand.result, "faults"));
    assert_int_equal(number_of(errand.result, "count"), 14);
    assert_int_equal(number_of(errand.result, "open") + number_of(errand.result, "unenforced"), 0);

    host_port(bed->model, 0)->pkeys[100] = 0x8020;
    host_port(bed->model, 1)->pkeys[1] = 0;
    host_port(bed->model, 2)->peer->pkeys[9] = 0x8021;
    host_port(bed->model, 3)->peer->pkeys[1] = 0;
    ib_set(host_port(bed->model, 4)->peer->info, PI_ENFORCE_INBOUND, 0);
    host_port(bed->model, 5)->node->silent = true;
    succeed("verify pkeys", "{}");
    assert_int_equal(json_array_size(json_object_get(errand.result, "faults")), 5);
    assert_true(result_says("faults", "holds P_Key 0x8020") &&
                result_says("faults", "lacks P_Key 0x8010"));
    assert_true(result_says("faults", "passes P_Key 0x8021") &&
                result_says("faults", "drops P_Key 0x8010"));
    assert_true(result_says("faults", "stopped enforcing"));
    assert_int_equal(number_of(errand.result, "unread"), 1);
}

static void verify_reads_the_tables_of_virtual_ports_back(void **state UNUSED)
{
    struct model *model = small_tree();
    struct model_vport *first = model_add_vport(host_port(model, 0), 1, 0x5001);
    struct model_vport *second = model_add_vport(host_port(model, 0), 7, 0x5002);

    tenants_start(model, "virt_enabled 2\n", NULL);
    succeed("partition add", "{'name': 'blue', 'port': ['0x5001']}");
    succeed("verify pkeys", "{}");
    assert_null(json_object_get(errand.result, "faults"));
    assert_int_equal(number_of(errand.result, "unread"), 0);

    second->port.pkeys[5] = FULL_BLUE;
    succeed("verify pkeys", "{}");
    assert_true(result_says("faults", "virtual port 7 that holds P_Key 0x8010"));

    second->port.pkeys[5] = first->port.pkeys[1] = 0;
    succeed("verify pkeys", "{}");
    assert_true(result_says("faults", "virtual port 1 that lacks P_Key 0x8010"));
}

static void verify_vouches_for_no_table_that_it_has_not_read(void **state UNUSED)
{
    tenants_start(small_tree(), NULL, NULL);

    /* Only its switch port stands between a host that does not answer and the others. */
    host_port(bed->model, 0)->node->silent = true;
    host_port(bed->model, 0)->peer->pkeys[9] = 0x8021;
    succeed("verify pkeys", "{}");
    assert_true(result_says("faults", "passes P_Key 0x8021"));
    assert_int_equal(number_of(errand.result, "unread"), 1);
    assert_int_equal(number_of(errand.result, "count"), 13);

    /* As a replica has it while the master does not know the table. */
    topology_port(machine_fabric(sa_cluster_standby())->topology, guid_of(1))->pkey_count = 0;
    host_port(bed->model, 1)->pkeys[9] = 0x8022;
    succeed("verify pkeys", "{}");
    assert_true(result_says("faults", "holds P_Key 0x8022"));
}

static void an_open_default_partition_is_no_isolation(void **state UNUSED)
{
    sa_cluster_start_plain();
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10'}");
    add_to_blue(0, "");
    assert_true(result_says("warnings", "not isolated"));
    assert_int_equal(number_of(succeed("verify pkeys", "{}"), "open"), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TENANT_TEST(a_change_writes_only_the_port_and_its_switch_port),
        TENANT_TEST(members_reach_each_other_and_nobody_else),
        TENANT_TEST(a_removal_ends_paths_groups_and_services),
        TENANT_TEST(values_reach_groups_and_paths),
        TENANT_TEST(qos_groups_follow_the_members),
        TENANT_TEST(index_0_goes_to_the_last_that_asked),
        TENANT_TEST(concurrent_changes_all_take_effect),
        TENANT_TEST(no_port_gets_a_pkey_before_its_commit),
        TENANT_TEST(members_out_of_reach_are_named_and_served_later),
        TENANT_TEST(a_port_that_cannot_take_it_is_named),
        TENANT_TEST(a_command_takes_an_inherited_partition_over),
        TENANT_TEST(no_hazard_holds_a_command_back),
        TENANT_TEST(changes_leave_half_of_the_ring_to_other_events),
        TENANT_TEST(the_file_and_commands_keep_out_of_each_others_way),
        TENANT_TEST(a_program_can_tell_refusals_apart),
        TENANT_TEST(a_program_replaces_and_reads_members),
        TENANT_TEST(verify_reads_tables_and_enforcement_back),
        TENANT_TEST(verify_reads_the_tables_of_virtual_ports_back),
        TENANT_TEST(verify_vouches_for_no_table_that_it_has_not_read),
        TENANT_TEST(an_open_default_partition_is_no_isolation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
