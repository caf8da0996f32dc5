/* Policy on the strict model, which keeps the fields that ibsim discards. */
#include "smd/core/policy.h"
#include "smd/features/partitions/partitions.h"
#include "tests/model/build.h"
#include "tests/support/expect.h"
#include "tests/support/policies.h"

#define OPEN "Default=0x7fff, ipoib: ALL=full;"

static struct testbed *start(size_t machines, const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 2, 3);
    struct testbed *bed = testbed_new(model, machines, settings);
    testbed_start_all(bed);
    assert_settles(bed);
    return bed;
}

static void apply(struct testbed *bed, const char *settings, const char *partitions)
{
    struct policy *policy = policy_from_text(settings, partitions, NULL);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy));
    policy_free(policy);
}

static void apply_and_settle(struct testbed *bed, const char *settings, const char *partitions)
{
    apply(bed, settings, partitions);
    testbed_run(bed, SECOND);
    assert_settles(bed);
}

static const char every_port_setting[] =
    "subnet_prefix 0xfe80000000000007\nsm_sl 3\nsubnet_timeout 17\npacket_life_time 15\n"
    "m_key 0x77\nm_key_lease_period 9\nm_key_protection_level 2\nmax_op_vls 3\n"
    "head_of_queue_lifetime 14\nleaf_head_of_queue_lifetime 13\nvl_stall_count 5\n"
    "leaf_vl_stall_count 4\nlocal_phy_errors_threshold 2\noverrun_errors_threshold 1\n"
    "part_enforce in\nqos TRUE\nqos_high_limit 6\nqos_ca_high_limit 7\nqos_sw0_high_limit 8\n"
    "qos_swe_sl2vl 1,2\nqos_ca_sl2vl 3,6\n";

static void check_every_port_setting(struct testbed *bed)
{
    const struct model_port *host = bed->hosts[0]->port, *edge = host->peer, *trunk = edge;

    for (unsigned number = 1; !trunk->peer || trunk->peer->node->type != NODE_SWITCH; number++)
        trunk = &edge->node->ports[number];
    const struct {
        const struct model_port *port;
        ib_field field;
        uint64_t value;
    } wanted[] = {
        {host, PI_GID_PREFIX, 0xfe80000000000007},
        {host, PI_SM_SL, 3},
        {host, PI_SUBNET_TIMEOUT, 17},
        {host, PI_M_KEY, 0x77},
        {host, PI_M_KEY_LEASE, 9},
        {host, PI_M_KEY_PROTECTION, 2},
        {host, PI_OPERATIONAL_VLS, 3},
        {host, PI_LOCAL_PHY_ERRORS, 2},
        {host, PI_VL_HIGH_LIMIT, 7},
        {model_end_port(edge), PI_M_KEY, 0x77},
        {edge, PI_HOQ_LIFE, 13},
        {edge, PI_VL_STALL_COUNT, 4},
        {edge, PI_ENFORCE_INBOUND, 1},
        {edge, PI_ENFORCE_OUTBOUND, 0},
        {trunk, PI_HOQ_LIFE, 14},
        {trunk, PI_VL_STALL_COUNT, 5},
        {trunk, PI_ENFORCE_INBOUND, 0},
        {trunk, PI_OVERRUN_ERRORS, 1},
        {trunk, PI_VL_HIGH_LIMIT, 6},
    };

    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (ib_get(wanted[i].port->info, wanted[i].field) != wanted[i].value)
            fail_msg("row %zu is %" PRIu64, i, ib_get(wanted[i].port->info, wanted[i].field));
    assert_int_equal(ib_get(edge->node->switch_info, SI_LIFETIME), 15);
    assert_int_equal(model_vl(host, 0, 1), 2);
    assert_int_equal(model_vl(trunk, edge->number, 0), 1);
    assert_int_equal(bed->model->violations, 0);
}

static void settings_reach_the_ports_at_bring_up(void **state UNUSED)
{
    struct testbed *bed = start(1, every_port_setting);

    check_every_port_setting(bed);
    testbed_free(bed);
}

static void settings_reach_the_ports_of_a_running_fabric(void **state UNUSED)
{
    struct testbed *bed = start(2, "");

    apply_and_settle(bed, every_port_setting, NULL);
    check_every_port_setting(bed);
    testbed_free(bed);
}

static void an_edit_writes_only_to_the_ports_that_it_changes(void **state UNUSED)
{
    struct testbed *bed = start(2, "");
    struct model_port *port = bed->hosts[0]->port;
    char text[128];

    snprintf(text, sizeof(text), OPEN "a=1: %" PRIu64 "; b=2: ALL;", port->guid);
    apply_and_settle(bed, "", text);
    bed->model->counters = (struct model_counters){0};
    snprintf(text, sizeof(text), OPEN "c=3: %" PRIu64 "; b=2: ALL;", port->guid);
    apply_and_settle(bed, "", text);

    assert_int_equal(bed->model->counters.all_sets, 2);
    assert_int_equal(model_pkey(port, 1), 0);
    assert_int_equal(model_pkey(port, 2), 2);
    assert_int_equal(model_pkey(port, 3), 3);
    testbed_free(bed);
}

static size_t ports_holding(const struct testbed *bed, uint16_t pkey)
{
    size_t count = 0;

    for (size_t i = 0; i < bed->host_count; i++)
        count += model_pkey(bed->hosts[i]->port, 1) == pkey;
    return count;
}

static void a_successor_finishes_a_change_that_its_own_files_lack(void **state UNUSED)
{
    struct testbed *bed = start(2, "");

    apply(bed, "", OPEN "a=1: ALL;");
    assert_within(bed, SECOND, ports_holding(bed, 1) > 0);
    assert_true(ports_holding(bed, 1) < bed->host_count);
    machine_kill(testbed_master(bed));
    assert_within(bed, TESTBED_PATIENCE, ports_holding(bed, 1) == bed->host_count);
    assert_settles(bed);
    assert_int_equal(fabric_policy_drift(machine_fabric(testbed_master(bed))),
                     1 << PART_PARTITIONS);
    testbed_free(bed);
}

static void a_policy_outlives_a_stale_node_that_boots_first(void **state UNUSED)
{
    struct testbed *bed = start(2, "");
    struct machine *fresh = testbed_master(bed), *stale = &bed->machines[1 - fresh->index];

    machine_kill(stale);
    assert_settles(bed);
    apply_and_settle(bed, "m_key 0x55", OPEN "a=1: ALL;");
    machine_kill(fresh);
    machine_start(stale);
    assert_within(bed, TESTBED_PATIENCE, machine_is_master(stale));
    testbed_run(bed, 5 * SECOND);

    machine_start(fresh);
    assert_within(bed, TESTBED_PATIENCE, machine_fabric(stale)->policy->m_key == 0x55);
    assert_within(bed, TESTBED_PATIENCE, ports_holding(bed, 1) == bed->host_count);
    assert_settles(bed);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_reach_the_ports_at_bring_up),
        cmocka_unit_test(settings_reach_the_ports_of_a_running_fabric),
        cmocka_unit_test(an_edit_writes_only_to_the_ports_that_it_changes),
        cmocka_unit_test(a_successor_finishes_a_change_that_its_own_files_lack),
        cmocka_unit_test(a_policy_outlives_a_stale_node_that_boots_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
