/* MCMemberRecord: joins and leaves. */
#include "smd/features/multicast/joins.h"
#include "tests/cluster/sa/joining_hosts.h"

static void every_join_of_linux_gets_the_whole_group(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct client *client = host(0);
    struct question question = ipoib_question(client, 0xff12401bffff0000, 1);

    assert_int_equal(got(client, MC_MLID), LID_MULTICAST_MIN);
    assert_int_equal(got(client, MC_QKEY), 0x0b1b);
    assert_int_equal(got(client, MC_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_2048));
    assert_int_equal(got(client, MC_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_10));
    assert_int_equal(got(client, MC_SCOPE), SCOPE_LINK_LOCAL);
    assert_int_equal(guid_in(row(client, 0), MC_PORT_GID), client->port->guid);

    assert_int_equal(ask(client, &question), SA_OK);
    ib_set(question.record, MC_MLID, LID_MULTICAST_MIN + 1);
    assert_memory_equal(row(client, 0), question.record, MEMBER_RECORD_SIZE);
    question = leave_question(&question);
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(ib_get(client->answer, MAD_METHOD), METHOD_RESPONSE | METHOD_DELETE);
    assert_null(group_of(&question));

    question = ipoib_question(client, 0xff12601bffff0000, 2);
    ib_set(question.record, MC_JOIN_STATE, JOIN_SEND_ONLY_FULL);
    assert_int_equal(ask(client, &question), SA_OK);
    assert_int_equal(got(client, MC_JOIN_STATE), JOIN_SEND_ONLY_FULL);

    join(0, 3, JOIN_SEND_ONLY_FULL);
    assert_int_equal(got(client, MC_QKEY), 0x01234567);
    assert_int_equal(got(client, MC_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_4096));
    assert_int_equal(got(client, MC_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_100));
}

static void join_states_add_up_and_the_last_full_member_ends_the_group(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = join_question(host(0), 1, JOIN_NON_MEMBER | JOIN_SEND_ONLY);

    assert_int_equal(ask(host(0), &question), SA_INVALID);
    uint16_t mlid = join(0, 1, JOIN_FULL);
    join(1, 1, JOIN_NON_MEMBER);
    join(2, 1, JOIN_SEND_ONLY);
    join(3, 1, JOIN_SEND_ONLY_FULL);
    sa_cluster_calm();
    for (size_t n = 0; n < 5; n++)
        assert_int_equal(is_delivered_to(n, mlid), n < 2);

    join(3, 1, JOIN_FULL);
    assert_int_equal(got(host(3), MC_JOIN_STATE), JOIN_FULL | JOIN_SEND_ONLY_FULL);
    assert_int_equal(leave(3, 1, JOIN_NON_MEMBER), SA_INVALID);
    assert_int_equal(leave(3, 1, JOIN_FULL), SA_OK);
    assert_int_equal(got(host(3), MC_JOIN_STATE), JOIN_SEND_ONLY_FULL);
    assert_int_equal(leave(0, 1, JOIN_FULL), SA_OK);
    assert_true(exists(1));
    assert_int_equal(leave(3, 1, JOIN_SEND_ONLY_FULL), SA_OK);
    assert_false(exists(1));
    sa_cluster_calm();
    assert_false(is_delivered_to(1, mlid));
    assert_int_equal(join(4, 2, JOIN_FULL), mlid);
}

static void a_rejoin_commits_nothing(void **state UNUSED)
{
    sa_cluster_start_plain();
    for (size_t n = 0; n < bed->host_count; n++)
        join(n, 1, JOIN_FULL);
    sa_cluster_calm();
    uint64_t position = sa_cluster_log_position();

    /* A commit would have to wait for the standby. */
    network_isolate(sa_cluster_standby(), NETWORK_HOLD);
    usec_t start = testbed_now(bed);
    for (size_t n = 0; n < bed->host_count; n++) {
        struct question broadcast = broadcast_question(host(n), FULL_DEFAULT);

        assert_int_equal(ask(host(n), &broadcast), SA_OK);
        join(n, 1, JOIN_FULL);
    }
    assert_true(testbed_now(bed) - start < 10 * MSEC);
    assert_int_equal(sa_cluster_log_position(), position);
}

static void nothing_reveals_a_join_before_the_standby_has_it(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct machine *master = testbed_master(bed);
    struct question question = join_question(host(0), 1, JOIN_FULL), query = question;
    struct question path = path_question(host(2), host(3)->port, IPOIB_PATH);

    network_isolate(sa_cluster_standby(), NETWORK_HOLD);
    query.method = METHOD_GET;
    query.mask = SA_BIT(MC_HAS_MGID);
    post(host(0), &question, master);
    testbed_run(bed, MSEC);
    post(host(0), &question, master);
    post(host(1), &query, master);
    assert_int_equal(ask_at(host(2), &path, master), SA_OK);
    assert_throughout(bed, 100 * MSEC, host(0)->answers + host(1)->answers == 0);
    network_isolate(sa_cluster_standby(), NETWORK_SOUND);
    assert_within(bed, SECOND, host(0)->answers == 2 && host(1)->answers == 1);
    assert_int_equal(host(0)->refusals + host(1)->refusals, 0);
}

static void check_repeat(struct client *client, const struct question *question)
{
    uint8_t first[MAD_SIZE];

    assert_int_equal(ask(client, question), SA_OK);
    memcpy(first, client->answer, MAD_SIZE);
    size_t members = groups_member_count(sa_cluster_fabric());
    sa_cluster_fail_over();
    assert_int_equal(ask_again(client, question), SA_OK);
    assert_memory_equal(client->answer, first, MAD_SIZE);
    assert_int_equal(groups_member_count(sa_cluster_fabric()), members);
}

static void a_write_repeated_to_a_new_master_gets_the_same_answer(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = join_question(host(0), 1, JOIN_FULL);

    memset(question.record, 0, GID_SIZE); /* the SA chooses the MGID */
    check_repeat(host(0), &question);
    assert_int_equal(got(host(0), IB_FIELD(0, 32)), 0xff12a01b);
    memcpy(question.record, row(host(0), 0), GID_SIZE);
    question = leave_question(&question);
    check_repeat(host(0), &question);
    assert_int_equal(ask(host(0), &question), SA_INVALID);
}

static void a_group_made_with_a_limited_pkey_can_be_joined_with_it(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    struct question question = join_question(host(2), 1, JOIN_FULL);

    ib_set(question.record, MC_PKEY, 0x10);
    check_repeat(host(2), &question);
}

static void pkey_0_means_the_default_partition(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = join_question(host(0), 1, JOIN_FULL);

    ib_set(question.record, MC_PKEY, 0);
    check_repeat(host(0), &question);
    assert_int_equal(got(host(0), MC_PKEY), FULL_DEFAULT);
}

static void a_proxy_outside_the_partition_may_repeat_its_join(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    char text[128];
    struct question question = join_question(host(0), 1, JOIN_FULL);

    snprintf(text, sizeof(text), "Default=0x7fff, ipoib: ALL=full; a=0x10: %" PRIu64 "=full;",
             host(0)->port->guid);
    sa_cluster_apply((struct sa_cluster_policy){.partitions = text});
    ib_set(question.record, MC_PKEY, 0x8010);
    check_repeat(host(1), &question);
    ib_set(question.record, MC_JOIN_STATE, JOIN_NON_MEMBER);
    assert_int_equal(ask(host(1), &question), SA_INVALID);
}

static void a_proxy_join_is_the_partitions_and_a_ports_own_is_its_own(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    struct question question = join_question(host(2), 1, JOIN_FULL);

    ib_set(question.record, MC_PKEY, 0x8010);
    struct question leaving = leave_question(&question);
    assert_int_equal(ask(host(4), &question), SA_INVALID);
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_true(got(host(0), MC_PROXY));
    assert_int_equal(ask(host(4), &leaving), SA_INVALID);
    assert_int_equal(ask(host(1), &leaving), SA_OK);

    assert_int_equal(ask(host(2), &question), SA_OK);
    assert_false(got(host(2), MC_PROXY));
    assert_int_equal(ask(host(0), &question), SA_INVALID);
    assert_int_equal(ask(host(0), &leaving), SA_INVALID);
    assert_int_equal(ask(host(2), &leaving), SA_OK);
}

static void joins_stay_inside_partitions(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    struct question inside = broadcast_question(host(2), 0x8010);
    struct question outside = broadcast_question(host(4), 0x8010);

    assert_int_equal(ask(host(2), &inside), SA_OK);
    uint16_t mlid = (uint16_t)got(host(2), MC_MLID);
    assert_int_equal(ask(host(4), &outside), SA_INVALID);
    assert_holds(bed, testbed_logged(bed, "the port is not in partition 0x0010"));

    sa_cluster_apply((struct sa_cluster_policy){
        .partitions = "Default=0x7fff, ipoib: ALL; a=0x10, ipoib: SELF;"});
    assert_int_equal(group_of(&inside)->settings.mlid, mlid);
    assert_int_equal(group_of(&inside)->members.count, 0);
    sa_cluster_apply((struct sa_cluster_policy){.partitions = "Default=0x7fff, ipoib: ALL;"});
    assert_null(group_of(&inside));
}

static void a_wrong_join_is_refused_with_its_reason(void **state UNUSED)
{
    static const struct {
        ib_field field;
        uint16_t status;
        uint64_t value;
        const char *reason;
    } cases[] = {
        {MC_QKEY, SA_INVALID, 5, "its Q_Key is not the group's"},
        {MC_SL, SA_INVALID, 5, "its SL is not the group's"},
        {MC_MTU, SA_INVALID, CONSTRAINT(SELECT_EXACTLY, MTU_4096), "its MTU is not the group's"},
        {MC_RATE, SA_INVALID, CONSTRAINT(SELECT_GREATER, RATE_10), "its rate is not the group's"},
        {MC_RATE, SA_INVALID, CONSTRAINT(SELECT_EXACTLY, 1), "does not exist"},
        {MC_JOIN_STATE, SA_INVALID, 0, "JoinState is 0"},
        {IB_FIELD(128, 64), SA_INVALID_GID, 5, "of another subnet"},
        {IB_FIELD(192, 64), SA_INVALID, 5, "of no port that it can see"},
        {MGID_MARK, SA_INVALID, 0xfe, "not a multicast GID"},
        {IB_FIELD(32, 16), SA_INVALID, 0x8001, "no IPoIB broadcast group"},
    };

    sa_cluster_start_plain();
    struct client *client = host(0);
    struct question right = ipoib_question(client, 0xff12401bffff0000, 1);
    const struct sm *sm = manager_sm(testbed_master(bed)->manager);

    assert_int_equal(ask(client, &right), SA_OK);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct question wrong = right;

        ib_set(wrong.record, cases[i].field, cases[i].value);
        assert_int_equal(ask(client, &wrong), cases[i].status);
        assert_non_null(strstr(joins_last_refusal(sm, client->port->guid), cases[i].reason));
    }

    struct question unknown = join_question(client, 9, JOIN_FULL);
    unknown.mask = BROADCAST_JOIN;
    size_t log_size = bed->log_size;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(ask(client, &unknown), SA_TOO_FEW_COMPONENTS);
    assert_true(bed->log_size - log_size < 4096);
}

static void a_slow_or_small_link_is_refused_and_named(void **state UNUSED)
{
    struct model *model = small_tree();
    struct model_port *slow = host_port(model, 0), *small = host_port(model, 1);
    char line[256];

    ib_set(slow->info, PI_WIDTH_ACTIVE, 1);
    ib_set(slow->peer->info, PI_WIDTH_ACTIVE, 1);
    ib_set(small->peer->info, PI_MTU_CAP, MTU_2048);
    sa_cluster_start(model,
                     (struct sa_cluster_policy){
                         .partitions = "Default=0x7fff, ipoib, mtu=4096, rate=100G: ALL=full;"});

    for (size_t n = 0; n < 3; n++) {
        struct question question = broadcast_question(host(n), FULL_DEFAULT);

        assert_int_equal(ask(host(n), &question), n < 2 ? SA_INVALID : SA_OK);
    }
    snprintf(line, sizeof(line), "refused to join \"%s\" port 1 (to \"%s\" port %u)",
             slow->node->description, slow->peer->node->description, slow->peer->number);
    assert_holds(bed, testbed_logged(bed, line));
    assert_holds(bed, testbed_logged(bed, "the group's rate is 100 Gb/s, and the link's is 25 Gb/s "
                                          "(1x EDR, below its capability of 4x EDR)"));
    assert_holds(bed, testbed_logged(bed, "the group's MTU is 4096, and the link's is 2048, below "
                                          "the port's capability"));
}

static void groups_have_ndr_and_xdr_rates(void **state UNUSED)
{
    static const struct {
        unsigned constraint, rate;
    } cases[] = {
        {CONSTRAINT(SELECT_BEST, 0), RATE_800},
        {CONSTRAINT(SELECT_GREATER, RATE_600), RATE_800},
        {CONSTRAINT(SELECT_GREATER, RATE_800), 0},
        {CONSTRAINT(SELECT_LESS, RATE_600), RATE_400},
        {CONSTRAINT(SELECT_EXACTLY, RATE_400), RATE_400},
        {CONSTRAINT(SELECT_EXACTLY, RATE_1600), 0},
    };
    struct model *model = small_tree();

    for (size_t i = 0; i < model->node_count; i++)
        model_node_support(model->nodes[i], (struct link_mode){SPEED_XDR, 4});
    model_node_support(host_port(model, 1)->node, (struct link_mode){SPEED_NDR, 4});
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (unsigned i = 0; i < COUNT_OF(cases); i++) {
        struct question question = join_question(host(0), i + 1, JOIN_FULL);

        question.mask |= CONSTRAINT_BITS(MC_HAS_RATE);
        ib_set(question.record, MC_RATE, cases[i].constraint);
        assert_int_equal(ask(host(0), &question), cases[i].rate ? SA_OK : SA_INVALID);
        if (!cases[i].rate)
            continue;
        assert_int_equal(got(host(0), MC_RATE), CONSTRAINT(SELECT_EXACTLY, cases[i].rate));
        put_gid(question.record, MC_PORT_GID, host(1)->port->guid);
        assert_int_equal(ask(host(1), &question), cases[i].rate == RATE_400 ? SA_OK : SA_INVALID);
    }

    struct question query = {.attribute = SA_MEMBER_RECORD, .mask = CONSTRAINT_BITS(MC_HAS_RATE)};
    ib_set(query.record, MC_RATE, CONSTRAINT(SELECT_GREATER, RATE_400));
    assert_int_equal(count_matches(host(0), query), 2);
}

static void a_port_that_leaves_the_fabric_leaves_its_groups(void **state UNUSED)
{
    sa_cluster_start_plain();
    join(0, 1, JOIN_FULL);
    join(1, 1, JOIN_FULL);
    join(1, 2, JOIN_FULL);
    model_cut(host(1)->port);
    assert_within(bed, TESTBED_PATIENCE, !groups_of_port(sa_cluster_fabric(), host(1)->port->guid));
    assert_true(exists(1));
    assert_false(exists(2));
}

static void a_path_to_a_group_has_its_settings(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question member = join_question(host(0), 1, JOIN_FULL);
    struct question path = path_question(host(0), host(0)->port, 0);

    memcpy(SA_AT(path.record, PR_DGID), member.record, GID_SIZE);
    assert_int_equal(ask(host(0), &path), SA_NO_RECORDS);
    uint16_t mlid = join(0, 1, JOIN_FULL);
    assert_int_equal(ask(host(0), &path), SA_OK);
    assert_int_equal(got(host(0), PR_DLID), mlid);
    assert_int_equal(got(host(0), PR_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(every_join_of_linux_gets_the_whole_group),
        SA_TEST(join_states_add_up_and_the_last_full_member_ends_the_group),
        SA_TEST(a_rejoin_commits_nothing),
        SA_TEST(nothing_reveals_a_join_before_the_standby_has_it),
        SA_TEST(a_write_repeated_to_a_new_master_gets_the_same_answer),
        SA_TEST(a_group_made_with_a_limited_pkey_can_be_joined_with_it),
        SA_TEST(pkey_0_means_the_default_partition),
        SA_TEST(a_proxy_outside_the_partition_may_repeat_its_join),
        SA_TEST(a_proxy_join_is_the_partitions_and_a_ports_own_is_its_own),
        SA_TEST(joins_stay_inside_partitions),
        SA_TEST(a_wrong_join_is_refused_with_its_reason),
        SA_TEST(a_slow_or_small_link_is_refused_and_named),
        SA_TEST(groups_have_ndr_and_xdr_rates),
        SA_TEST(a_port_that_leaves_the_fabric_leaves_its_groups),
        SA_TEST(a_path_to_a_group_has_its_settings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
