/* What the switches hold, when a whole cluster writes it and its master dies. */
#include "smd/features/multicast/groups.h"
#include "smd/ib/sa_wire.h"
#include "smd/program/sweep.h"
#include "tests/cluster/forwarding/forwarding_cluster.h"

#define SPINES 3
#define LEAVES 4
#define CREATION_COMPONENTS 0x130c7

static struct testbed *start_tree(void **state, uint64_t seed, unsigned hosts_per_leaf)
{
    struct model *model = model_new(seed);

    model_build_fat_tree(model, SPINES, LEAVES, hosts_per_leaf);
    return forwarding_cluster_start(state, model, NULL);
}

static void assert_no_unicast_loop(struct testbed *bed, const struct model_node *node, uint16_t lid)
{
    for (size_t hops = 0; hops < bed->model->node_count; hops++) {
        uint8_t port = node->type == NODE_SWITCH ? model_route(node, lid) : 0;

        if (!port || port > node->port_count || model_state(&node->ports[port]) != PORT_ACTIVE)
            return;
        node = node->ports[port].peer->node;
    }
    testbed_break(bed, "LID %u loops through %s", lid, node->description);
}

static void forbid_loops(struct testbed *bed, const struct model_smp *smp)
{
    struct error error;

    for (unsigned i = 0; smp->attribute == ATTR_LFT && i < LIDS_PER_BLOCK; i++)
        assert_no_unicast_loop(bed, smp->node, smp->modifier * LIDS_PER_BLOCK + i);
    for (unsigned i = 0; smp->attribute == ATTR_MFT && i < HOST_GROUPS_MAX; i++)
        if (!model_judge_multicast_loops(bed->model, LID_MULTICAST_MIN + i, &error))
            testbed_break(bed, "%s", error.text);
}

/* Hosts are in several groups, and no write may close a loop. */
static struct testbed *settled_tree(void **state, uint64_t seed)
{
    struct testbed *bed = start_tree(state, seed, 3);

    bed->after_set = forbid_loops;
    for (size_t i = 0; i < bed->host_count; i++)
        for (unsigned group = 1; group < HOST_GROUPS_MAX; group++)
            if ((i + group) % 3)
                host_join(bed->hosts[i], group);
    assert_settles(bed);
    bed->model->counters = (struct model_counters){0};
    return bed;
}

static struct model_node *spine(const struct testbed *bed, unsigned n)
{
    return model_switch(bed->model, LEAVES + n);
}

static void free_bed(void **state)
{
    testbed_free(*state);
    *state = NULL;
}

static void take_mlid(void *context, const struct mad_in *mad)
{
    assert_false(mad->failed);
    assert_int_equal(ib_get(mad->data, MAD_STATUS), SA_OK);
    *(uint16_t *)context = ib_get(mad->data + SA_HEADER_SIZE, MC_MLID);
}

/* Creates or joins the IPv6 solicited-node group of an address, and returns its MLID. */
static uint16_t solicit(struct testbed *bed, const struct host *host, uint32_t address)
{
    _Alignas(8) uint8_t mad[MAD_SIZE] = {1, CLASS_SA, SA_CLASS_VERSION, METHOD_SET};
    uint8_t *record = mad + SA_HEADER_SIZE, *gid = record + IB_FIELD_BYTE(MC_PORT_GID);
    uint16_t mlid = 0;
    struct model_agent *agent = model_attach_client(host->port, take_mlid, &mlid);

    ib_set(mad, MAD_TID, 1);
    ib_set(mad, MAD_ATTRIBUTE, SA_MEMBER_RECORD);
    ib_set(mad, SA_COMPONENTS, CREATION_COMPONENTS);
    ib_set(record, GID_PREFIX, UINT64_C(0xff12601bffff0000));
    ib_set(record, GID_GUID, UINT64_C(0x1ff000000) | address);
    ib_set(gid, GID_PREFIX, ib_get(host->port->info, PI_GID_PREFIX));
    ib_set(gid, GID_GUID, host->port->guid);
    ib_set(record, MC_QKEY, 0xb1b);
    ib_set(record, MC_PKEY, PKEY_FULL | PKEY_DEFAULT);
    ib_set(record, MC_JOIN_STATE, JOIN_FULL);
    model_sender(agent).send(agent, &(struct mad_address){.lid = host->sm_lid, .qpn = 1}, mad,
                             MAD_SIZE, 3000);
    assert_within(bed, 3 * SECOND, mlid);
    model_detach(agent);
    return mlid;
}

/* Each host has a group of its own, which the next host joins. */
static void solicit_round(struct testbed *bed, size_t from, size_t to, uint16_t *mlids)
{
    struct error error;

    for (size_t i = from; i < to; i++) {
        mlids[i] = solicit(bed, bed->hosts[i], i);
        assert_int_equal(solicit(bed, bed->hosts[(i + 1) % bed->host_count], i), mlids[i]);
    }
    assert_settles(bed);
    for (size_t i = 0; i < to; i++) {
        struct model_port *pair[] = {bed->hosts[i]->port,
                                     bed->hosts[(i + 1) % bed->host_count]->port};

        if (!model_judge_multicast(mlids[i], pair, 2, &error))
            fail_msg("%s", error.text);
    }
}

static void assert_tops(const struct testbed *bed, unsigned blocks)
{
    for (size_t i = 0; i < LEAVES + SPINES; i++)
        assert_int_equal(ib_get(model_switch(bed->model, i)->switch_info, SI_MULTICAST_TOP),
                         LID_MULTICAST_MIN + blocks * MLIDS_PER_BLOCK - 1);
}

static void multicast_top_rises_with_the_groups_under_any_master(void **state)
{
    struct testbed *bed = start_tree(state, 1, 20);
    uint16_t mlids[LEAVES * 20];

    assert_settles(bed);
    assert_tops(bed, 1);
    solicit_round(bed, 0, 40, mlids);
    assert_tops(bed, 2);
    forwarding_cluster_fail_over(bed);
    assert_tops(bed, 2);
    solicit_round(bed, 40, 70, mlids);
    assert_tops(bed, 3);

    /* The groups of another block are promised, and the master dies before it has opened that. */
    for (uint32_t address = 100; address < 125; address++)
        solicit(bed, bed->hosts[address - 100], address);
    assert_settles(bed);
    for (size_t i = 0; i < bed->machine_count; i++)
        bed->machines[i].disk.latency = 1; /* trees wait for no disk, and would be ahead of it */
    solicit(bed, bed->hosts[0], 125);
    assert_tops(bed, 3);
    forwarding_cluster_fail_over(bed);
    assert_tops(bed, 4);
}

static void more_solicited_groups_than_mlids_share_them_across_a_takeover(void **state)
{
    struct testbed *bed = start_tree(state, 1, 32);
    uint16_t mlids[LEAVES * 32], again[LEAVES * 32];

    for (size_t i = 0; i < LEAVES + SPINES; i++)
        ib_set(model_switch(bed->model, i)->switch_info, SI_MULTICAST_CAP, 64);
    assert_settles(bed);
    solicit_round(bed, 0, bed->host_count, mlids);
    bed->model->counters = (struct model_counters){0};
    forwarding_cluster_fail_over(bed);
    solicit_round(bed, 0, bed->host_count, again);
    assert_memory_equal(again, mlids, bed->host_count * sizeof(*mlids));
    assert_int_equal(forwarding_cluster_sets(bed, ATTR_MFT), 0);
    assert_string_equal(forwarding_cluster_alarm(bed, "mft-capacity"), "");
}

static uint64_t blocks_written(const struct testbed *bed)
{
    return forwarding_cluster_sets(bed, ATTR_LFT) + forwarding_cluster_sets(bed, ATTR_MFT);
}

static void trees_and_routes_move_without_a_loop_wherever_the_master_dies(void **state)
{
    for (uint64_t writes = 1;; writes++) {
        struct testbed *bed = settled_tree(state, 1);

        model_cut(&spine(bed, 0)->ports[1]);
        model_cut(&spine(bed, 1)->ports[2]);
        usec_t deadline = testbed_now(bed) + SECOND;
        while (blocks_written(bed) < writes && testbed_step(bed, deadline))
            ;
        if (blocks_written(bed) < writes) {
            assert_holds(bed, forwarding_cluster_sets(bed, ATTR_LFT) > 1 &&
                                  forwarding_cluster_sets(bed, ATTR_MFT) > 1);
            return;
        }
        forwarding_cluster_fail_over(bed);
        assert_settles(bed);
        free_bed(state);
    }
}

static void switch_that_is_silent_through_a_takeover_changes_no_table(void **state)
{
    struct testbed *bed = settled_tree(state, 1);

    spine(bed, 0)->silent = true;
    assert_throughout(bed, 15 * SECOND, blocks_written(bed) == 0);
    machine_kill(testbed_master(bed));
    assert_throughout(bed, 15 * SECOND, blocks_written(bed) == 0);
    for (size_t i = 0; i < bed->host_count; i++)
        assert_holds(bed, bed->hosts[i]->sm_lid == model_lid(testbed_master(bed)->port));
    spine(bed, 0)->silent = false;
    assert_settles(bed);
    assert_throughout(bed, 30 * SECOND, blocks_written(bed) == 0);
}

static void forbid_loops_on_activation(struct testbed *bed, const struct model_smp *smp)
{
    struct error error;

    if (smp->attribute == ATTR_PORT_INFO)
        for (unsigned i = 0; i < HOST_GROUPS_MAX; i++)
            if (!model_judge_multicast_loops(bed->model, LID_MULTICAST_MIN + i, &error))
                testbed_break(bed, "%s", error.text);
}

static enum model_fate delay_multicast_tables(void *context, const struct model_smp *smp)
{
    const struct testbed *bed = context;

    return smp->attribute == ATTR_MFT && testbed_now(bed) < 1300 * MSEC ? MODEL_LOSE_REQUEST
                                                                        : MODEL_DELIVER;
}

/* As after another manager, or after a link failed while its switch was silent. */
static void links_are_not_activated_under_old_branches(void **state)
{
    struct testbed *bed = start_tree(state, 1, 3);

    for (size_t i = 0; i < LEAVES + SPINES; i++) {
        struct model_node *node = model_switch(bed->model, i);

        node->mft = xmemdup(&(uint16_t){0xfffe}, sizeof(*node->mft));
        node->mft_size = 1;
    }
    bed->model->before_smp = delay_multicast_tables;
    bed->after_set = forbid_loops_on_activation;
    assert_settles(bed);
}

static void switch_that_reboots_at_any_point_of_a_takeover_is_programmed_again(void **state)
{
    for (uint64_t smps = 0; smps < 60; smps += 3) {
        struct testbed *bed = settled_tree(state, 1);
        const struct model_counters *counters = &bed->model->counters;

        machine_kill(testbed_master(bed));
        assert_within(bed, 30 * SECOND, counters->all_gets + counters->all_sets >= smps);
        model_reboot(smps % 2 ? spine(bed, 0) : model_switch(bed->model, LEAVES - 1));
        assert_settles(bed);
        free_bed(state);
    }
}

/* The new master is on the second leaf, and reaches the others by the first spine. */
static void link_that_fails_at_any_point_of_a_takeover_delays_it_little(void **state)
{
    for (uint64_t smps = 0; smps < 40; smps += 2) {
        struct testbed *bed = settled_tree(state, 1);
        const struct model_counters *counters = &bed->model->counters;

        testbed_run(bed, smps % 4 ? 0 : 300 * MSEC); /* without a lease yet, and with one */
        machine_kill(testbed_master(bed));
        bed->model->counters = (struct model_counters){0};
        assert_within(bed, 30 * SECOND, counters->all_gets + counters->all_sets >= smps);
        model_cut(&spine(bed, 0)->ports[2]);
        assert_within(bed, 2 * SECOND, forwarding_cluster_is_quiet(bed));
        assert_settles(bed);
        free_bed(state);
    }
}

/* A full sweep forgets the route to every switch, until it finds that switch again. */
static void full_sweep_neither_fails_a_tree_nor_ends_the_audit(void **state)
{
    struct testbed *bed = settled_tree(state, 1);
    uint16_t lid = model_lid(bed->hosts[0]->port);

    forwarding_cluster_fail_over(bed);
    spine(bed, 0)->lft[lid] = LFT_NO_PORT;
    for (size_t i = 0; i < LEAVES + SPINES; i++)
        model_switch(bed->model, i)->smp_time = MSEC;
    for (unsigned i = 0; i < 40; i++) {
        sweep_request(manager_sm(machine_enter(testbed_master(bed)))->sweep, false);
        (i % 2 ? host_leave : host_join)(bed->hosts[i / 2 % bed->host_count], 1);
        assert_throughout(bed, 500 * MSEC, !*forwarding_cluster_alarm(bed, "tables-unwritten"));
    }
    assert_within(bed, TESTBED_PATIENCE, model_route(spine(bed, 0), lid) != LFT_NO_PORT);
    assert_settles(bed);
}

/* The last spine is left alone, so that the fabric stays whole. */
static void upset_fabric(struct testbed *bed)
{
    struct model_node *node = spine(bed, testbed_random(bed, SPINES - 1));
    struct model_port *port = &node->ports[1 + testbed_random(bed, LEAVES)];

    if (testbed_random(bed, 4) == 0)
        model_power(node, node->off);
    else
        (port->cut ? model_mend : model_cut)(port);
}

static void links_switches_and_masters_come_and_go_and_no_write_closes_a_loop(void **state)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct testbed *bed = settled_tree(state, seed);

        for (unsigned i = 1; i <= 40; i++) {
            struct machine *master = testbed_master(bed);

            upset_fabric(bed);
            testbed_run(bed, (usec_t)testbed_random(bed, i % 2 ? 5 * MSEC : 50 * MSEC));
            if (master && i % 15 == 0) {
                machine_kill(master);
                testbed_run(bed, 20 * MSEC);
                machine_start(master);
            }
        }

        struct error error;
        assert_within(bed, 4 * SECOND, forwarding_cluster_is_quiet(bed));
        testbed_run(bed, 10 * SECOND); /* a sweep finds the links whose traps were lost */
        assert_within(bed, SECOND, forwarding_cluster_is_quiet(bed));
        assert_holds(bed, forwarding_cluster_sets(bed, ATTR_LFT) > 0);
        if (!model_judge_credit_loops(testbed_master(bed)->port, &error))
            testbed_fail(bed, error.text);
        for (size_t i = 0; i < bed->host_count * bed->host_count; i++) {
            const struct model_port *to = bed->hosts[i % bed->host_count]->port;

            assert_holds(bed,
                         model_trace(bed->hosts[i / bed->host_count]->port, model_lid(to)) == to);
        }
        free_bed(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORWARDING_TEST(multicast_top_rises_with_the_groups_under_any_master),
        FORWARDING_TEST(more_solicited_groups_than_mlids_share_them_across_a_takeover),
        FORWARDING_TEST(trees_and_routes_move_without_a_loop_wherever_the_master_dies),
        FORWARDING_TEST(switch_that_is_silent_through_a_takeover_changes_no_table),
        FORWARDING_TEST(links_are_not_activated_under_old_branches),
        FORWARDING_TEST(switch_that_reboots_at_any_point_of_a_takeover_is_programmed_again),
        FORWARDING_TEST(link_that_fails_at_any_point_of_a_takeover_delays_it_little),
        FORWARDING_TEST(full_sweep_neither_fails_a_tree_nor_ends_the_audit),
        FORWARDING_TEST(links_switches_and_masters_come_and_go_and_no_write_closes_a_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
