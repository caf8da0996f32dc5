/* PathRecord and MultiPathRecord. */
#include "smd/features/paths/path.h"
#include "tests/cluster/sa/path_queries.h"

static void every_path_request_of_linux_gets_one_whole_record(void **state UNUSED)
{
    static const uint64_t masks[] = {IPOIB_PATH, CM_PATH_IPV4, CM_PATH_IPV6, SRP_PATH};

    sa_cluster_start_plain();
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        struct client *client = host(0);
        struct question question = path_question(client, host(1)->port, masks[i]);

        ib_set(question.record, PR_SERVICE_ID, 0x01064e20);
        ib_set(question.record, PR_TCLASS, 0x28);
        assert_int_equal(ask(client, &question), SA_OK);
        assert_int_equal(ib_get(client->answer, MAD_METHOD), METHOD_GET_RESPONSE);
        assert_int_equal(ib_get(client->answer, IB_FIELD(192, 64)), 0); /* no RMPP */
        assert_memory_equal(SA_AT(row(client, 0), PR_DGID), SA_AT(question.record, PR_DGID),
                            2 * (size_t)GID_SIZE);
        assert_int_equal(got(client, PR_SERVICE_ID), masks[i] & 3 ? 0x01064e20 : 0);
        assert_int_equal(got(client, PR_TCLASS), masks[i] & SA_BIT(PR_HAS_TCLASS) ? 0x28 : 0);
        assert_int_equal(got(client, PR_SLID), lid_of(client));
        assert_int_equal(got(client, PR_DLID), lid_of(host(1)));
        assert_int_equal(got(client, PR_HOP_LIMIT), 0); /* or Linux would add a GRH */
        assert_int_equal(got(client, PR_REVERSIBLE), 1);
        assert_int_equal(got(client, PR_PKEY), FULL_DEFAULT);
        assert_int_equal(got(client, PR_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_4096));
        assert_int_equal(got(client, PR_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_100));
        assert_int_equal(got(client, PR_LIFETIME), CONSTRAINT(SELECT_EXACTLY, 18));
    }
}

/* The model's kernel drops an answer whose GRH or path bits are not the request's. */
static void answers_return_by_the_grh_sl_and_path_bits_of_the_request(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "lmc 2"});
    struct client *client = host(0);
    struct question path = path_question(client, host(1)->port, IPOIB_PATH);
    struct question join = join_question(client, 1, JOIN_FULL);

    client->address = (struct mad_address){.has_grh = true, .sl = 5, .path_bits = 3};
    assert_int_equal(ask(client, &path), SA_OK);
    assert_int_equal(client->answer_from.sl, 5);
    assert_int_equal(ask_at(client, &join, sa_cluster_standby()), SA_OK);
    assert_int_equal(client->answer_from.sl, 5);
    assert_int_equal(client->answer_from.lid, model_lid(sa_cluster_standby()->port));
    assert_false(got(client, MC_PROXY));
}

static void lmc_gives_a_path_for_each_pair_of_lids(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "lmc 2"});
    struct client *client = host(0);
    struct question question = path_question(client, host(1)->port, 0);
    unsigned seen = 0;

    assert_int_equal(count_matches(client, question), 16);
    for (size_t i = 0; i < 16; i++) {
        uint64_t from = ib_get(row(client, i), PR_SLID) - lid_of(client);
        uint64_t to = ib_get(row(client, i), PR_DLID) - lid_of(host(1));

        assert_true(from < 4 && to < 4);
        assert_int_equal(from == to, i < 4);
        seen |= 1U << (4 * from + to);
    }
    assert_int_equal(seen, 0xffff);

    question.mask |= SA_BIT(PR_HAS_DLID);
    ib_set(question.record, PR_DLID, lid_of(host(1)) + 3);
    assert_int_equal(count_matches(client, question), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(ib_get(row(client, i), PR_SLID), lid_of(client) + i);
        assert_int_equal(ib_get(row(client, i), PR_DLID), lid_of(host(1)) + 3);
    }
    question.mask |= SA_BIT(PR_HAS_PATH_COUNT);
    ib_set(question.record, PR_PATH_COUNT, 2);
    assert_int_equal(count_matches(client, question), 2);
    ib_set(question.record, PR_DLID, lid_of(host(2)));
    assert_int_equal(ask(client, &question), SA_INVALID);
}

static void an_end_may_be_a_lid_a_switch_or_left_open(void **state UNUSED)
{
    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){.settings = "subnet_prefix 0xfe80000000000007"});
    struct client *client = host(0);
    struct question question = path_question(client, model_switch(bed->model, 2)->ports, 0);
    size_t ports = bed->model->node_count;

    assert_int_equal(count_matches(client, question), 1);
    ib_set(SA_AT(question.record, PR_DGID), GID_PREFIX, 0xfe80000000000007);
    assert_int_equal(count_matches(client, question), 1);
    ib_set(SA_AT(question.record, PR_DGID), GID_PREFIX, 0xfe80000000000008);
    assert_int_equal(ask(client, &question), SA_NO_RECORDS);

    question.mask = SA_BIT(PR_HAS_SLID) | SA_BIT(PR_HAS_DLID);
    ib_set(question.record, PR_SLID, lid_of(client));
    ib_set(question.record, PR_DLID, lid_of(host(3)));
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(guid_in(row(client, 0), PR_DGID), host(3)->port->guid);
    assert_int_equal(ib_get(SA_AT(row(client, 0), PR_DGID), GID_PREFIX), 0xfe80000000000007);
    question.mask = SA_BIT(PR_HAS_SLID);
    assert_int_equal(count_matches(client, question), ports);
    question.mask = 0;
    assert_int_equal(count_matches(client, question), ports * ports);
}

/* Returns the path's P_Key, or NO_PATH. A `pkey` of 0 leaves the choice to the SA. */
static uint64_t pkey_of_path(size_t asker, size_t from, size_t to, uint16_t pkey)
{
    struct question question =
        path_question(host(from), host(to)->port, pkey ? SA_BIT(PR_HAS_PKEY) : 0);

    ib_set(question.record, PR_PKEY, pkey);
    return count_matches(host(asker), question) ? got(host(asker), PR_PKEY) : NO_PATH;
}

static void paths_stay_inside_partitions(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    assert_int_equal(pkey_of_path(0, 0, 1, 0), 0x8010);
    assert_int_equal(pkey_of_path(2, 2, 0, 0), 0x0010);
    assert_int_equal(pkey_of_path(2, 2, 0, 0x8010), 0x8010); /* as IPoIB asks */
    assert_int_equal(pkey_of_path(2, 2, 3, 0x8010), NO_PATH);
    assert_int_equal(pkey_of_path(0, 2, 3, 0x8010), NO_PATH);
    assert_int_equal(pkey_of_path(0, 0, 1, FULL_DEFAULT), NO_PATH);
    assert_int_equal(pkey_of_path(0, 0, 4, 0), NO_PATH);
    assert_int_equal(pkey_of_path(4, 4, 5, 0), 0x8020);
    assert_int_equal(pkey_of_path(0, 4, 5, 0), NO_PATH);

    sa_cluster_apply((struct sa_cluster_policy){.partitions = "Default=0x7fff: ALL=full;"});
    assert_int_equal(pkey_of_path(0, 0, 4, 0), FULL_DEFAULT);
    assert_int_equal(pkey_of_path(0, 0, 1, 0x8010), NO_PATH);
}

static void the_qos_policy_sets_sl_and_limits(void **state UNUSED)
{
    static const char qos[] =
        "qos-levels\nqos-level\nname: DEFAULT\nend-qos-level\n"
        "qos-level\nname: bulk\nsl: 1\nrate-limit: 7\nmtu-limit: 3\npacket-life: 12\n"
        "end-qos-level\nqos-level\nname: dropped\nsl: 4\nend-qos-level\nend-qos-levels\n"
        "qos-match-rules\nqos-match-rule\nservice-id: 0x77\nqos-level-name: bulk\n"
        "end-qos-match-rule\nqos-match-rule\nqos-class: 9\nqos-level-name: dropped\n"
        "end-qos-match-rule\nend-qos-match-rules\n";

    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){"qos TRUE\nqos_sl2vl 0,1,2,3,15",
                                                "Default=0x7fff, ipoib, sl=2: ALL=full;", qos});
    struct client *client = host(0);
    struct question question = path_question(client, host(1)->port, CM_PATH_IPV4);
    struct question join = broadcast_question(client, FULL_DEFAULT);

    assert_int_equal(ask(client, &join), SA_OK);
    assert_int_equal(got(client, MC_SL), 2);
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(got(client, PR_SL), 2);

    ib_set(question.record, PR_SERVICE_ID, 0x77);
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(got(client, PR_SL), 1);
    assert_int_equal(got(client, PR_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_40));
    assert_int_equal(got(client, PR_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_1024));
    assert_int_equal(got(client, PR_LIFETIME), CONSTRAINT(SELECT_EXACTLY, 12));
    question.mask |= SA_BIT(PR_HAS_SL);
    assert_int_equal(ask(client, &question), SA_NO_RECORDS);

    question = path_question(client, host(1)->port, CM_PATH_IPV4);
    ib_set(question.record, PR_QOS_CLASS, 9);
    assert_int_equal(ask(client, &question), SA_NO_RECORDS);
}

static struct question multipath_question(size_t sources, size_t destinations)
{
    struct question question = {
        .method = METHOD_GET_MULTI,
        .attribute = SA_MULTIPATH_RECORD,
        .mask = SA_BIT(MPR_HAS_SGID_COUNT) | SA_BIT(MPR_HAS_DGID_COUNT),
    };

    ib_set(question.record, MPR_SGID_COUNT, sources);
    ib_set(question.record, MPR_DGID_COUNT, destinations);
    for (size_t i = 0; i < sources + destinations; i++)
        put_gid(question.record + MULTIPATH_RECORD_SIZE + i * GID_SIZE, 0, host(i % 8)->port->guid);
    return question;
}

static void multipath_gives_the_most_independent_paths_first(void **state UNUSED)
{
    sa_cluster_start(tree_of((struct link_mode){SPEED_NDR, 4}), (struct sa_cluster_policy){0});
    struct client *client = host(0);
    struct question question = multipath_question(8, 8); /* longer than one MAD */

    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(ib_get(client->answer, MAD_ATTRIBUTE), SA_PATH_RECORD);
    assert_int_equal(row_count(client), 64);

    question = multipath_question(2, 2);
    question.mask |= SA_BIT(6) | CONSTRAINT_BITS(12); /* NumbPath and the rate */
    question.record[5] = 2;
    question.record[11] = CONSTRAINT(SELECT_LESS, RATE_400);
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(row_count(client), 2);
    assert_int_equal(got(client, PR_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_300));
    assert_int_not_equal(got(client, PR_SLID), ib_get(row(client, 1), PR_SLID));
    assert_int_not_equal(got(client, PR_DLID), ib_get(row(client, 1), PR_DLID));

    ib_set(question.record, MPR_DGID_COUNT, 3);
    assert_int_equal(ask(client, &question), SA_INVALID_GID);
    ib_set(question.record, MPR_DGID_COUNT, 32);
    assert_int_equal(ask(client, &question), SA_INVALID);
    ib_set(question.record, MPR_DGID_COUNT, 33);
    assert_int_equal(ask(client, &question), SA_NO_RESOURCES);
    question.mask = 0;
    assert_int_equal(ask(client, &question), SA_TOO_FEW_COMPONENTS);
}

static void ask_for_every_path(const struct machine *machine)
{
    for (size_t from = 0; from < bed->host_count; from++)
        for (size_t to = 0; to < bed->host_count; to++) {
            struct question question = path_question(host(from), host(to)->port, IPOIB_PATH);

            post(host(from), &question, machine);
        }
}

/* Requests that cross the failed link are lost, and Linux would repeat them. */
static void no_connected_pair_is_refused_during_a_reroute(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct model_node *spine = model_switch(bed->model, 2);
    unsigned rounds = 100;

    bed->job_time = 50 * MSEC;
    bed->model->counters = (struct model_counters){0};
    model_cut(&spine->ports[2]);
    for (unsigned round = 0; round < rounds; round++) {
        ask_for_every_path(testbed_master(bed));
        ask_for_every_path(sa_cluster_standby());
        testbed_run(bed, 5 * MSEC);
    }
    assert_true(bed->model->counters.sets[MODEL_SLOT(ATTR_LFT)] > 0);
    for (size_t i = 0; i < bed->host_count; i++) {
        assert_int_equal(host(i)->refusals, 0);
        assert_true(host(i)->answers >= rounds * bed->host_count);
    }
}

/* On the way, the SA comes to know every link between switches, which must change no answer. */
static void one_slow_link_slows_only_the_paths_that_cross_it(void **state UNUSED)
{
    struct model *model = small_tree();
    struct model_node *slow = model_switch(model, 3);
    unsigned slowed = 0;

    model_port_support(&slow->ports[1], (struct link_mode){SPEED_EDR, 1});
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (size_t from = 0; from < bed->host_count; from++)
        for (size_t to = 0; to < bed->host_count; to++) {
            const struct model_node *leaf = host(from)->port->peer->node;
            bool crosses = leaf->ports[model_route(leaf, lid_of(host(to)))].peer->node == slow;

            assert_int_equal(best_rate(from, to), crosses ? RATE_25 : RATE_100);
            slowed += crosses;
        }
    assert_true(slowed > 0);

    model_cut(model_switch(model, 2)->ports + 1);
    sa_cluster_calm();
    for (size_t to = 0; to < 2 * bed->host_count; to++)
        assert_int_equal(best_rate(0, to % bed->host_count), to % 2 ? RATE_25 : RATE_100);
}

static bool is_slow_between(const struct client *from, const struct client *to)
{
    bool slow = false;

    for (const struct model_port *at = from->port->peer; at != to->port;) {
        const struct model_port *exit = &at->node->ports[model_route(at->node, lid_of(to))];

        slow |= model_link_mode(exit).lanes == 1;
        at = exit->peer;
    }
    return slow;
}

static void slow_links_at_any_level_slow_only_the_paths_that_cross_them(void **state UNUSED)
{
    struct model *model = model_new(1);
    unsigned slowed = 0;

    model_build_fat_tree3(model, 6, 4, 4);
    for (size_t i = 0; i < 5; i++) {
        struct model_node *node = model_switch(model, i * 13);
        struct model_port *port = &node->ports[1];

        while (!port->peer || port->peer->node->type != NODE_SWITCH)
            port++;
        model_port_support(port, (struct link_mode){SPEED_EDR, 1});
        ib_set(port->info, PI_MTU_CAP, MTU_2048);
    }
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (size_t from = 0; from < bed->host_count; from += 3)
        for (size_t to = 0; to < bed->host_count; to++) {
            struct question question = path_question(host(from), host(to)->port, CM_PATH_IPV4);
            bool slow = is_slow_between(host(from), host(to));
            bool small = slow || is_slow_between(host(to), host(from));

            assert_int_equal(ask(host(from), &question), SA_OK);
            assert_int_equal(got(host(from), PR_RATE),
                             CONSTRAINT(SELECT_EXACTLY, slow ? RATE_25 : RATE_100));
            assert_int_equal(got(host(from), PR_MTU),
                             CONSTRAINT(SELECT_EXACTLY, small ? MTU_2048 : MTU_4096));
            slowed += slow;
        }
    assert_in_range(slowed, 1, bed->host_count * bed->host_count / 6);
}

static void a_path_is_slow_as_soon_as_only_the_slow_way_is_left(void **state UNUSED)
{
    struct model *model = small_tree();

    model_port_support(&model_switch(model, 3)->ports[1], (struct link_mode){SPEED_EDR, 1});
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    struct machine *master = testbed_master(bed);
    size_t near = host(0)->port->peer->node == master->port->peer->node ? 0 : 1;

    bed->job_time = 10 * SECOND;
    model_cut(model_switch(model, 2)->ports + 1);
    testbed_run(bed, SECOND);
    for (size_t to = 0; to < 4 * bed->host_count; to++) {
        struct question question =
            path_question(host(near), host(to % bed->host_count)->port, IPOIB_PATH);

        assert_int_equal(ask_at(host(near), &question, master), SA_OK);
        assert_int_equal(got(host(near), PR_RATE),
                         CONSTRAINT(SELECT_EXACTLY, to % 2 == near ? RATE_100 : RATE_25));
    }
}

static void an_explanation_names_the_hop_that_limits_the_path(void **state UNUSED)
{
    struct model *model = small_tree();
    struct error error;
    struct path path;

    model_port_support(host_port(model, 1)->peer, (struct link_mode){SPEED_QDR, 4});
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    const struct topology *topology = sa_cluster_fabric()->topology;
    const struct port *from = topology_port(topology, host(0)->port->guid);
    const struct port *to = topology_port(topology, host(1)->port->guid);

    assert_true(path_explain(sa_cluster_fabric(), from, to, &path, &error));
    assert_int_equal(path.rate, best_rate(0, 1));
    assert_int_equal(path.hop_count, 4);
    assert_int_equal(path.rate_hop, 3);
    assert_ptr_equal(path.hops[3].to, to);
    assert_false(path.unrouted);
}

static void two_adapters_with_no_switch_have_a_path(void **state UNUSED)
{
    struct model *model = model_new(1);
    struct error error;
    struct path path;

    model_join(model_add_adapter(model, 0, 1), model_add_adapter(model, 0, 1));
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    const struct port *own =
        topology_port(sa_cluster_fabric()->topology, bed->machines[0].port->guid);
    assert_true(path_explain(sa_cluster_fabric(), own, own->peer, &path, &error));
    assert_int_equal(path.hop_count, 1);
    assert_int_equal(path.rate, RATE_100);
}

static void a_path_follows_the_routes_and_ends_with_its_port(void **state UNUSED)
{
    struct model *model = small_tree();

    model_node_support(model_switch(model, 3), (struct link_mode){SPEED_DDR, 4});
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    model_power(model_switch(model, 2), false);
    sa_cluster_calm();
    assert_int_equal(best_rate(0, 1), RATE_20);
    assert_int_equal(best_rate(0, 2), RATE_100);
    model_cut(host(1)->port);
    sa_cluster_calm();
    assert_int_equal(best_rate(0, 1), NO_PATH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(every_path_request_of_linux_gets_one_whole_record),
        SA_TEST(answers_return_by_the_grh_sl_and_path_bits_of_the_request),
        SA_TEST(lmc_gives_a_path_for_each_pair_of_lids),
        SA_TEST(an_end_may_be_a_lid_a_switch_or_left_open),
        SA_TEST(paths_stay_inside_partitions),
        SA_TEST(the_qos_policy_sets_sl_and_limits),
        SA_TEST(multipath_gives_the_most_independent_paths_first),
        SA_TEST(no_connected_pair_is_refused_during_a_reroute),
        SA_TEST(one_slow_link_slows_only_the_paths_that_cross_it),
        SA_TEST(slow_links_at_any_level_slow_only_the_paths_that_cross_them),
        SA_TEST(a_path_is_slow_as_soon_as_only_the_slow_way_is_left),
        SA_TEST(an_explanation_names_the_hop_that_limits_the_path),
        SA_TEST(two_adapters_with_no_switch_have_a_path),
        SA_TEST(a_path_follows_the_routes_and_ends_with_its_port),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
