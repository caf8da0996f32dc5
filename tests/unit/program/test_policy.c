#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/features/aliases/aliases.h"
#include "tests/support/sweep_rig.h"

static void partition(struct sweep_rig *rig, const char *before, size_t host, const char *after)
{
    char *text = xasprintf("%s" GUID_FORMAT "%s", before, rig_host(rig, host)->guid, after);

    rig_apply(rig, NULL, text);
    free(text);
    assert_true(sweep_status(rig->sweep).busy);
    rig_settle(rig);
    rig_judge(rig);
}

static void partitions_reach_hosts_and_the_ports_that_face_them(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    partition(rig, "Default=0x7fff: ALL=full; a=0x11: ", 4, "=full; b=0x22: ALL=limited;");
    const struct model_port *host = rig_host(rig, 4);
    assert_int_equal(model_pkey(host, 1), 0x8011);
    assert_int_equal(model_pkey(host, 2), 0x0022);
    assert_int_equal(model_pkey(host->peer, 1), 0x8011);
    assert_int_equal(model_pkey(rig_host(rig, 5), 1), 0x0022);
    assert_true(ib_get(host->peer->info, PI_ENFORCE_INBOUND));
    assert_true(ib_get(host->peer->info, PI_ENFORCE_OUTBOUND));
    assert_false(ib_get(rig_link(rig, 0, 3)->info, PI_ENFORCE_INBOUND));
    assert_int_equal(rig_published(rig, host)->pkeys[1], 0x8011);

    rig_clear_counts(rig);
    partition(rig, "Default=0x7fff: ALL=full; b=0x22: ALL=limited; c=0x33: ", 4, "=full;");
    assert_int_equal(model_pkey(host, 1) | model_pkey(host, 3), 0x8033);
    assert_int_equal(model_pkey(host, 2), 0x0022);
    assert_int_equal(rig->model->counters.all_sets, 2);
}

static void a_new_cluster_member_becomes_a_full_member(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    partition(rig, "Default=0x7fff: ALL=limited, SELF=full, ", 8, "=full;");
    assert_int_equal(model_pkey(rig_host(rig, 4), 0), 0x7fff);
    assert_int_equal(model_pkey(rig->port, 0), 0xffff);
    cluster_set_ports(rig->fabric, "b", rig_host(rig, 4)->guid, 0);
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, 4), 0), 0xffff);
}

static void a_change_of_engine_is_carried_out_and_announced(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_apply(rig, "routing_engine minhop", NULL);
    rig_settle(rig);
    assert_int_equal(rig_logged(rig, "the routing engine changed from auto to minhop"), 1);
}

static void an_engine_that_is_passed_over_is_reported_though_the_one_in_use_stays(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_apply(rig, "routing_engine file", NULL);
    rig_settle(rig);
    assert_int_equal(rig_logged(rig, "routing with auto: file: lfts_file is not set"), 1);

    model_cut(rig_link(rig, 1, 3));
    rig_settle(rig);
    assert_int_equal(rig_logged(rig, "routing with auto"), 1);
    sweep_request(rig->sweep, true);
    rig_settle(rig);
    assert_int_equal(rig_logged(rig, "routing with auto"), 2);
}

static void a_recabled_port_follows_its_new_peer(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    struct model_port *port = rig_host(rig, 4)->peer, *other = rig_host(rig, 5)->peer;
    assert_int_equal(ib_get(port->info, PI_HOQ_LIFE), 16);
    model_disconnect(port);
    model_disconnect(other);
    model_connect(port, other);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(ib_get(port->info, PI_HOQ_LIFE), 18);
    assert_false(ib_get(port->info, PI_ENFORCE_INBOUND));
}

static void qos_tables_are_written_for_every_pair_of_ports(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, "qos TRUE\nqos_swe_sl2vl 3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0\n"
                           "qos_ca_vlarb_low 1:64,2:32\nqos_high_limit 9");
    const struct model_port *exit = rig_link(rig, 1, 3), *host = rig_host(rig, 4);
    for (uint8_t entry = 0; entry <= exit->node->port_count; entry++)
        assert_int_equal(model_vl(exit, entry, 1), 2);
    assert_memory_equal(host->vl_arbitration[0], "\1\100\2\40", 4);
    assert_int_equal(ib_get(host->info, PI_VL_HIGH_LIMIT), 9);

    rig_apply(rig,
              "qos TRUE\nqos_swe_sl2vl 3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0\n"
              "qos_ca_vlarb_low 1:64,2:16\nqos_high_limit 9",
              NULL);
    rig_settle(rig);
    assert_int_equal(rig_sets(rig, ATTR_VL_ARBITRATION), 9);
    assert_int_equal(rig->model->counters.all_sets, 9);
}

static void fewer_vls_reset_links_but_not_the_masters(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig_apply(rig, "max_op_vls 2", NULL);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(ib_get(rig_host(rig, 4)->info, PI_OPERATIONAL_VLS), 2);
    assert_int_equal(rig_host(rig, 4)->link_downs, 1);
    assert_int_equal(rig->port->link_downs, 0);
}

static void a_new_lmc_and_prefix_reach_every_host(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    rig->disorderly = true;
    rig_apply(rig, "lmc 2\nsubnet_prefix 0xfec0000000000001", NULL);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(ib_get(rig_host(rig, 4)->info, PI_LMC), 2);
    assert_int_equal(ib_get(rig_host(rig, 4)->info, PI_GID_PREFIX), 0xfec0000000000001);
}

static void a_port_is_told_to_reregister_exactly_when_its_prefix_changes(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    assert_int_equal(rig_host(rig, 4)->reregistrations, 0);
    rig_apply(rig, "subnet_prefix 0xfec0000000000001", NULL);
    rig_settle(rig);
    assert_int_equal(rig_host(rig, 4)->reregistrations, 1);
    model_reboot(rig_host(rig, 4)->node);
    model_run_for(rig->model, 20 * MSEC);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(rig_host(rig, 4)->reregistrations, 2);
}

static void every_port_stays_manageable_when_a_key_change_is_cut_short(void **state)
{
    struct sweep_rig *rig = *state;
    char settings[80];

    rig_bring_up_tree(rig, "m_key 100\nm_key_protection_level 2\nm_key_lease_period 0");
    rig->after_set = rig_stop_at_countdown;
    for (unsigned key = 1; key <= 12; key++) {
        snprintf(settings, sizeof(settings),
                 "m_key %u\nm_key_protection_level %u\nm_key_lease_period 0", key, key % 4);
        rig_apply(rig, settings, NULL);
        rig->countdown = key;
        rig_settle(rig);
        assert_true(rig->stop);
        rig_lead(rig, rig_host(rig, key % 2), key % 3 == 0);
        rig_judge(rig);
        for (size_t i = 0; i < rig->model->node_count; i++) {
            const struct model_node *node = rig->model->nodes[i];

            assert_int_equal(ib_get(model_end_port(&node->ports[1])->info, PI_M_KEY), key);
        }
    }
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void alias_guids_are_written_and_outlast_a_reboot(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);
    struct model_port *host = rig_host(rig, 4);
    aliases_set(rig->fabric, host->guid, 9, 0xabc);
    rig_settle(rig);
    assert_int_equal(model_alias_guid(host, 9), 0xabc);
    assert_int_equal(rig->model->counters.all_sets, 1);

    model_reboot(host->node);
    rig_settle(rig);
    assert_int_equal(model_alias_guid(host, 9), 0xabc);
    aliases_set(rig->fabric, host->guid, 9, 0);
    rig_settle(rig);
    assert_int_equal(model_alias_guid(host, 9), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(partitions_reach_hosts_and_the_ports_that_face_them),
        RIG_TEST(a_new_cluster_member_becomes_a_full_member),
        RIG_TEST(a_change_of_engine_is_carried_out_and_announced),
        RIG_TEST(an_engine_that_is_passed_over_is_reported_though_the_one_in_use_stays),
        RIG_TEST(a_recabled_port_follows_its_new_peer),
        RIG_TEST(qos_tables_are_written_for_every_pair_of_ports),
        RIG_TEST(fewer_vls_reset_links_but_not_the_masters),
        RIG_TEST(a_new_lmc_and_prefix_reach_every_host),
        RIG_TEST(a_port_is_told_to_reregister_exactly_when_its_prefix_changes),
        RIG_TEST(every_port_stays_manageable_when_a_key_change_is_cut_short),
        RIG_TEST(alias_guids_are_written_and_outlast_a_reboot),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
