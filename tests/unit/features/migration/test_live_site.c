/* A first tenure on a fabric that is running. An earlier sweep stands for the other manager. */
#include <stdio.h>

#include "smd/features/forwarding/lfts.h"
#include "tests/model/vports.h"
#include "tests/support/sweep_rig.h"

#define OPEN "Default=0x7fff, ipoib: ALL=full;"
#define TENANT 4 /* the host that is in partition 0x21 */

static char *tenants(const struct sweep_rig *rig)
{
    return xasprintf("Default=0x7fff, ipoib: ALL, SELF=full; red=0x21, indx0: " GUID_FORMAT
                     "=full; blue=0x22: ALL_CAS;",
                     rig_host(rig, TENANT)->guid);
}

static void run_site(struct sweep_rig *rig, const char *settings, bool with_tenants)
{
    model_build_fat_tree(rig->model, 2, 3, 3);

    char *partitions = with_tenants ? tenants(rig) : NULL;
    rig_apply(rig, settings, partitions);
    free(partitions);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_lose_store(rig);
    rig_clear_counts(rig);
}

static void take_over(struct sweep_rig *rig, const char *settings, const char *partitions)
{
    rig_apply(rig, settings, partitions);
    rig_lead(rig, rig_host(rig, 1), true);
}

static bool alarm_says(const struct sweep_rig *rig, const char *text)
{
    for (size_t i = 0; i < rig->fabric->alarms.count; i++)
        if (strstr(rig->fabric->alarms.list[i].text, text))
            return true;
    return false;
}

static void accept(struct sweep_rig *rig, enum hazard hazard)
{
    sweep_accept(rig->sweep, 1U << hazard);
    rig_settle(rig);
}

static uint64_t field_of(const struct sweep_rig *rig, size_t host, ib_field field)
{
    return ib_get(rig_host(rig, host)->info, field);
}

static void without_a_file_isolation_stays_and_new_ports_are_limited(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, true);

    struct model_port *tenant = rig_host(rig, TENANT), *newcomer = rig_host(rig, 8);
    model_power(newcomer->node, false);
    take_over(rig, NULL, NULL);
    assert_int_equal(rig_sets(rig, ATTR_PKEY_TABLE), 2); /* our own port, and its switch port */
    assert_true(rig_alarm(rig, "partitions-inherited") && !rig_alarm(rig, "takeover-hazard"));

    rig_lead(rig, rig_host(rig, 1), false);
    model_power(newcomer->node, true);
    model_reboot(tenant->node);
    rig_settle(rig);
    rig_judge(rig);
    assert_int_equal(model_pkey(newcomer, 0), 0x7fff);
    assert_int_equal(model_pkey(newcomer, 1), 0);
    assert_int_equal(model_pkey(tenant, 0), 0x8021);

    rig_apply(rig, "sweep_interval 20", NULL);
    rig_settle(rig);
    assert_int_equal(model_pkey(tenant, 0), 0x8021);
    rig_apply(rig, NULL, OPEN);
    rig_settle(rig);
    assert_int_equal(model_pkey(tenant, 0), 0xffff);
    assert_int_equal(rig->fabric->alarms.count, 0);

    /* As a rollback to the first generation does. */
    rig_apply(rig, NULL, NULL);
    rig_settle(rig);
    assert_int_equal(model_pkey(tenant, 0), 0x8021);
}

static void an_open_fabric_stays_open_to_new_ports(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    model_power(rig_host(rig, 8)->node, false);
    take_over(rig, NULL, NULL);
    model_power(rig_host(rig, 8)->node, true);
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, 8), 0), 0xffff);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void ports_that_the_first_tenure_brought_up_are_no_inheritance(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_apply(rig, NULL, "Default=0x7fff: ALL, SELF=full;");
    rig_move(rig, rig_host(rig, 0));
    sweep_lead(rig->sweep, true);
    while (ib_get(rig_host(rig, TENANT)->info, PI_STATE) != PORT_ACTIVE)
        rig_run_for(rig, 1);
    assert_int_equal(rig->verifications, 0);

    rig_apply(rig, NULL, "Default=0x7fff: ALL, SELF=full; red=0x21: ALL=full;");
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 1), 0x8021);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void a_file_that_would_erase_isolation_waits_for_the_operator(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, true);
    take_over(rig, NULL, OPEN);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 0), 0x8021);
    assert_int_equal(model_pkey(rig_host(rig, TENANT)->peer, 0), 0x8021);
    assert_true(alarm_says(rig, "pkey-gain (12)") && alarm_says(rig, "pkey-loss (8)"));

    rig_lead(rig, rig_host(rig, 1), false);
    assert_true(alarm_says(rig, "pkey-gain (12)"));
    accept(rig, HAZARD_PKEY_GAIN);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 0), 0x8021);
    assert_false(alarm_says(rig, "pkey-gain"));

    rig_apply(rig, NULL, OPEN " unrelated=0x24: ;");
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 0), 0x8021);

    rig_apply(rig, NULL, OPEN " green=0x23: ALL_CAS;");
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 0), 0xffff);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static uint16_t lost_attribute;

static enum model_fate lose_at_tenant(void *context, const struct model_smp *smp)
{
    const struct sweep_rig *rig = context;

    return smp->node == rig_host(rig, TENANT)->node && smp->attribute == lost_attribute
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

static void expect_late_port_to_keep_its_keys(struct sweep_rig *rig, uint16_t attribute,
                                              const char *file)
{
    run_site(rig, NULL, true);
    lost_attribute = attribute;
    rig->model->before_smp = lose_at_tenant;
    rig->model->hook_context = rig;
    take_over(rig, NULL, file);
    assert_true(alarm_says(rig, attribute == ATTR_NODE_INFO ? "m-key (1)" : "unread ("));

    rig_lead(rig, rig_host(rig, 1), false);
    rig->model->before_smp = NULL;
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    assert_int_equal(model_pkey(rig_host(rig, TENANT), 0), 0x8021);
    assert_int_equal(model_pkey(rig_host(rig, TENANT)->peer, 0), 0x8021);
    assert_true(alarm_says(rig, "pkey-loss") && !alarm_says(rig, "unread ("));
}

static void a_port_that_was_silent_at_the_takeover_is_examined_later(void **state)
{
    expect_late_port_to_keep_its_keys(*state, ATTR_NODE_INFO, NULL);
}

static void so_is_one_that_withheld_its_port_info(void **state)
{
    expect_late_port_to_keep_its_keys(*state, ATTR_PORT_INFO, NULL);
}

static void so_is_one_that_withheld_its_pkeys(void **state)
{
    expect_late_port_to_keep_its_keys(*state, ATTR_PKEY_TABLE, OPEN);
}

static void the_sites_own_file_is_no_hazard(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, true);

    char *partitions = tenants(rig);
    take_over(rig, NULL, partitions);
    free(partitions);
    assert_int_equal(rig->fabric->alarms.count, 0);
    assert_int_equal(model_pkey(rig_host(rig, 0), 0), 0x7fff);
}

static void a_running_link_keeps_its_vls_until_it_goes_down(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, "max_op_vls 2", false);
    take_over(rig, NULL, NULL);
    rig_apply(rig, "sweep_interval 20", NULL);
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    rig_judge(rig);
    for (size_t host = 0; host < 9; host++)
        assert_int_equal(rig_host(rig, host)->link_downs, 0);
    assert_int_equal(ib_get(rig_link(rig, 0, 3)->info, PI_OPERATIONAL_VLS), 2);
    assert_int_equal(rig->fabric->alarms.count, 0);

    model_flap(rig_host(rig, 4), 1, MSEC);
    rig_run_for(rig, SECOND);
    assert_int_equal(field_of(rig, 4, PI_OPERATIONAL_VLS), 4);
    assert_int_equal(field_of(rig, 5, PI_OPERATIONAL_VLS), 2);
}

static void a_link_whose_ends_disagree_is_reset_only_once_that_is_accepted(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    ib_set(rig_host(rig, 4)->info, PI_OPERATIONAL_VLS, 1);
    take_over(rig, NULL, NULL);
    assert_true(alarm_says(rig, "link-reset (1)"));
    assert_int_equal(rig_host(rig, 4)->link_downs, 0);
    accept(rig, HAZARD_LINK_RESET);
    assert_int_equal(rig_host(rig, 4)->link_downs, 1);
    rig_judge(rig);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void running_ports_keep_their_lids_under_another_lmc(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, "lmc 2", false);

    uint16_t lid = model_lid(rig_host(rig, 4));
    take_over(rig, NULL, NULL);
    rig_judge(rig);
    assert_true(alarm_says(rig, "lid-change (9)"));
    assert_ptr_equal(model_trace(rig_host(rig, 8), lid + 3), rig_host(rig, 4));
    accept(rig, HAZARD_LID_CHANGE);
    assert_int_equal(field_of(rig, 4, PI_LMC), 0);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void what_cannot_wait_is_done_and_reported(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, "subnet_prefix 0xfe80000000000009", false);
    take_over(rig, NULL, NULL);
    assert_int_equal(field_of(rig, 4, PI_GID_PREFIX), GID_PREFIX_DEFAULT);
    assert_true(alarm_says(rig, "prefix-change (14) could not wait"));
    accept(rig, HAZARD_PREFIX_CHANGE);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void protections_that_the_policy_lacks_stay(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, "m_key 0x77\nm_key_protection_level 0", false);
    take_over(rig, "part_enforce off", NULL);
    rig_judge(rig);
    assert_int_equal(field_of(rig, 4, PI_M_KEY), 0x77);
    assert_true(ib_get(rig_host(rig, 4)->peer->info, PI_ENFORCE_INBOUND));
    assert_true(alarm_says(rig, "m-key (14)") && alarm_says(rig, "protection-loss (9)"));

    rig_apply(rig, "m_key 0x77", NULL);
    rig_settle(rig);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static void a_port_with_an_unknown_m_key_is_named(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    for (size_t level = 1; level <= 2; level++) {
        ib_set(rig_host(rig, 3 + level)->info, PI_M_KEY, 0x77);
        ib_set(rig_host(rig, 3 + level)->info, PI_M_KEY_PROTECTION, level);
    }
    take_over(rig, NULL, NULL);
    assert_true(alarm_says(rig, "m-key (2)"));
}

/* As another manager left it, but for its LID. */
static struct model_vport *add_running_vport(struct sweep_rig *rig, size_t host, uint16_t index)
{
    model_virtualize(rig_host(rig, host))->enabled = true;

    struct model_vport *vport = model_add_vport(rig_host(rig, host), index, 0x5000 + host);
    ib_set(vport->port.info, PI_STATE, PORT_ACTIVE);
    return vport;
}

static void adaptive_routing_and_virtual_ports_are_reported_while_they_last(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    model_switch(rig->model, 3)->adaptive_routing = true;
    struct model_vport *live = add_running_vport(rig, 4, 130);
    model_plug_vport(add_running_vport(rig, 5, 3), false);
    take_over(rig, NULL, NULL);
    assert_true(alarm_says(rig, "adaptive-routing (1)") && alarm_says(rig, "virtual-ports (1)"));

    rig_lead(rig, rig_host(rig, 2), false);
    assert_true(alarm_says(rig, "adaptive-routing (1)") && alarm_says(rig, "virtual-ports (1)"));
    model_switch(rig->model, 3)->adaptive_routing = false;
    model_plug_vport(live, false);
    sweep_request(rig->sweep, false);
    rig_settle(rig);
    assert_int_equal(rig->fabric->alarms.count, 0);
    rig_judge(rig);
}

static void running_virtual_ports_keep_their_lids_and_only_a_failed_check_is_a_hazard(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);

    /* A new host would otherwise get that LID, which is the lowest that no physical port has. */
    struct model_vport *vport = add_running_vport(rig, 4, 1);
    uint16_t lid = vport->own_lid = model_lid(rig_host(rig, 8));
    model_reboot(rig_host(rig, 8)->node);
    add_running_vport(rig, 5, 1)->port.physical->virtualization->ignores_modifier = true;
    model_run_for(rig->model, SECOND);
    take_over(rig, "virt_enabled 2", OPEN);
    rig_judge(rig);
    assert_true(alarm_says(rig, "virtual-ports (1)") && alarm_says(rig, "fail smd's check"));
    assert_ptr_equal(model_trace(rig->port, lid), rig_host(rig, 4));
    assert_int_equal(vport->port.sets, 0);
    assert_int_equal(vport->port.reregistrations, 1);
}

static void a_running_virtual_port_keeps_pkeys_that_it_would_lose(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);

    struct model_vport *vport = add_running_vport(rig, 4, 1);
    vport->own_lid = 99;
    vport->port.pkeys = xmemdup((uint16_t[128]){0xffff, 0x8021}, 128 * sizeof(uint16_t));
    take_over(rig, "virt_enabled 2", OPEN);
    rig_lead(rig, rig_host(rig, 2), false);
    assert_true(alarm_says(rig, "pkey-loss (1)") &&
                alarm_says(rig, "which loses partition 0x0021"));
    assert_int_equal(vport->port.sets, 0);
    accept(rig, HAZARD_PKEY_LOSS);
    assert_int_equal(model_pkey(&vport->port, 1), 0);
}

static void running_virtual_ports_are_not_disabled_until_that_is_accepted(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    add_running_vport(rig, 4, 1);
    take_over(rig, "virt_enabled 1", NULL);
    assert_true(alarm_says(rig, "virtual-ports (1)") && rig_host(rig, 4)->virtualization->enabled);
    accept(rig, HAZARD_VIRTUAL_PORTS);
    assert_false(rig_host(rig, 4)->virtualization->enabled);
}

static enum model_fate ignore_vendor_attributes(struct sweep_rig *rig UNUSED,
                                                const struct model_smp *smp)
{
    return smp->attribute >= ATTR_VENDOR_FIRST ? MODEL_LOSE_REQUEST : MODEL_DELIVER;
}

static void a_device_that_ignores_a_vendors_attribute_is_no_hazard(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);
    add_running_vport(rig, 4, 1);
    rig->fate = ignore_vendor_attributes;
    take_over(rig, NULL, NULL);
    assert_int_equal(rig->fabric->alarms.count, 0);
}

static enum model_fate expect_qos_last(struct sweep_rig *rig, const struct model_smp *smp)
{
    if (smp->attribute == ATTR_SL_TO_VL || smp->attribute == ATTR_VL_ARBITRATION)
        assert_int_equal(rig->moves, 1);
    return MODEL_DELIVER;
}

static void hosts_move_before_qos_tables_are_looked_at(void **state)
{
    struct sweep_rig *rig = *state;
    const unsigned ports = 2 * (9 + 6) + 2; /* both ends of each link, and two enhanced ports 0 */

    run_site(rig, "qos TRUE", false);
    rig->fate = expect_qos_last;
    take_over(rig, "qos TRUE\nqos_sl2vl 3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0", NULL);
    assert_int_equal(rig->model->counters.gets[ATTR_SL_TO_VL], ports);
    assert_int_equal(rig_sets(rig, ATTR_SL_TO_VL), ports);
    for (uint8_t entry = 0; entry <= model_switch(rig->model, 1)->port_count; entry++)
        assert_int_equal(model_vl(rig_link(rig, 1, 3), entry, 1), 2);
}

static void uneven_routes_stay_through_a_takeover_a_failover_and_a_reboot(void **state)
{
    struct sweep_rig *rig = *state;

    run_site(rig, NULL, false);

    struct model_node *leaf = model_switch(rig->model, 0);
    for (size_t host = 0; host < 9; host++)
        if (rig_host(rig, host)->peer->node != leaf)
            leaf->lft[model_lid(rig_host(rig, host))] = 4;
    take_over(rig, NULL, NULL);
    assert_int_equal(rig_sets(rig, ATTR_LFT), 0);
    rig_lead(rig, rig_host(rig, 2), false);
    model_reboot(rig_host(rig, 0)->node);
    rig_run_for(rig, SECOND);
    for (size_t host = 0; host < 9; host++)
        if (rig_host(rig, host)->peer->node != leaf)
            assert_int_equal(leaf->lft[model_lid(rig_host(rig, host))], 4);
    assert_int_equal(forwarding_routing(rig->fabric)->inherited_load, 18);
    assert_true(forwarding_routing(rig->fabric)->fresh_load < 18);

    sweep_request(rig->sweep, true);
    rig_settle(rig);
    assert_false(forwarding_routing(rig->fabric)->has_inherited_load);
}

static char *many_partitions(const struct sweep_rig *rig, unsigned count, const char *membership)
{
    char *text = xstrdup(OPEN);

    for (unsigned i = 1; i <= count; i++) {
        char *longer = xasprintf("%s\np%u=%u: " GUID_FORMAT "=%s;", text, i, i,
                                 rig_host(rig, TENANT)->guid, membership);

        free(text);
        text = longer;
    }
    return text;
}

static void a_switch_port_enforces_only_while_all_its_hosts_keys_fit(void **state)
{
    struct sweep_rig *rig = *state;

    rig_bring_up_tree(rig, NULL);

    const struct model_port *facing = rig_host(rig, TENANT)->peer;
    char *too_many = many_partitions(rig, 40, "full"), *both = many_partitions(rig, 31, "both");
    rig_apply(rig, NULL, too_many);
    rig_settle(rig);
    assert_false(ib_get(facing->info, PI_ENFORCE_INBOUND) ||
                 ib_get(facing->info, PI_ENFORCE_OUTBOUND));
    assert_true(ib_get(rig_host(rig, TENANT + 1)->peer->info, PI_ENFORCE_INBOUND));
    assert_true(alarm_says(rig, "9 more do not fit, so it does not enforce"));

    rig_apply(rig, "allow_both_pkeys TRUE", both);
    rig_settle(rig);
    assert_true(ib_get(facing->info, PI_ENFORCE_INBOUND));
    for (unsigned i = 0; i < 32; i++)
        assert_true(model_pkey(facing, i) & PKEY_FULL);
    assert_int_equal(rig->fabric->alarms.count, 0);
    free(too_many);
    free(both);
}

static void a_switch_that_is_slow_over_its_own_port_is_waited_for(void **state)
{
    struct sweep_rig *rig = *state;

    model_build_star(rig->model, 3);
    model_switch(rig->model, 0)->slow_smp_time = 900 * MSEC;
    rig_apply(rig, "qos TRUE", NULL);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    assert_int_equal(rig->model->counters.overflows + rig->model->counters.timeouts, 0);
    assert_int_equal(sweep_status(rig->sweep).smps_lost, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(without_a_file_isolation_stays_and_new_ports_are_limited),
        RIG_TEST(an_open_fabric_stays_open_to_new_ports),
        RIG_TEST(ports_that_the_first_tenure_brought_up_are_no_inheritance),
        RIG_TEST(a_file_that_would_erase_isolation_waits_for_the_operator),
        RIG_TEST(a_port_that_was_silent_at_the_takeover_is_examined_later),
        RIG_TEST(so_is_one_that_withheld_its_port_info),
        RIG_TEST(so_is_one_that_withheld_its_pkeys),
        RIG_TEST(the_sites_own_file_is_no_hazard),
        RIG_TEST(a_running_link_keeps_its_vls_until_it_goes_down),
        RIG_TEST(a_link_whose_ends_disagree_is_reset_only_once_that_is_accepted),
        RIG_TEST(running_ports_keep_their_lids_under_another_lmc),
        RIG_TEST(what_cannot_wait_is_done_and_reported),
        RIG_TEST(protections_that_the_policy_lacks_stay),
        RIG_TEST(a_port_with_an_unknown_m_key_is_named),
        RIG_TEST(adaptive_routing_and_virtual_ports_are_reported_while_they_last),
        RIG_TEST(running_virtual_ports_keep_their_lids_and_only_a_failed_check_is_a_hazard),
        RIG_TEST(a_running_virtual_port_keeps_pkeys_that_it_would_lose),
        RIG_TEST(running_virtual_ports_are_not_disabled_until_that_is_accepted),
        RIG_TEST(a_device_that_ignores_a_vendors_attribute_is_no_hazard),
        RIG_TEST(hosts_move_before_qos_tables_are_looked_at),
        RIG_TEST(uneven_routes_stay_through_a_takeover_a_failover_and_a_reboot),
        RIG_TEST(a_switch_port_enforces_only_while_all_its_hosts_keys_fit),
        RIG_TEST(a_switch_that_is_slow_over_its_own_port_is_waited_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
