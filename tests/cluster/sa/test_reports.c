/* InformInfo, and the Reports that subscribers get. */
#include "smd/features/reports/announce.h"
#include "smd/features/reports/notices.h"
#include "smd/features/reports/subscriptions.h"
#include "tests/cluster/sa/sa_cluster.h"

#define ANY_TRAP 0xffff

static void subscribe(size_t n, uint16_t trap)
{
    struct question question = subscription_question(trap);

    assert_int_equal(ask(host(n), &question), SA_OK);
}

static struct question create_group(size_t n, unsigned number, uint16_t pkey)
{
    struct question question = join_question(host(n), number, JOIN_FULL);

    ib_set(question.record, MC_PKEY, pkey);
    assert_int_equal(ask(host(n), &question), SA_OK);
    return question;
}

static void await_report(struct client *client, uint16_t trap)
{
    assert_within(bed, TESTBED_PATIENCE, ib_get(client->notice, NOTICE_NUMBER) == trap);
    ib_set(client->notice, NOTICE_NUMBER, 0);
}

static void raise_trap(struct model_port *port, uint16_t number)
{
    uint8_t notice[SMP_DATA_SIZE] = {0};

    ib_set(notice, NOTICE_IS_GENERIC, 1);
    ib_set(notice, NOTICE_TYPE, 4);
    ib_set(notice, NOTICE_PRODUCER, port->node->type);
    ib_set(notice, NOTICE_NUMBER, number);
    ib_set(notice, NOTICE_ISSUER_LID, model_lid(port));
    ib_set(notice, NOTICE_LID, model_lid(port));
    if (number >= TRAP_BAD_M_KEY)
        memset(notice + 16, 0xcc, 16); /* covers the refused key */
    model_send_trap(port, notice);
}

static void ports_and_groups_that_come_and_go_are_reported(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct client *client = host(0);

    client->address = (struct mad_address){.sl = 3, .has_grh = true};
    for (unsigned trap = TRAP_GID_IN_SERVICE; trap <= TRAP_GROUP_DELETED; trap++)
        subscribe(0, (uint16_t)trap);

    struct question join = create_group(1, 1, FULL_DEFAULT), leave = leave_question(&join);
    await_report(client, TRAP_GROUP_CREATED);
    assert_memory_equal(SA_AT(client->notice, NOTICE_GID), join.record, GID_SIZE);
    assert_int_equal(ib_get(client->notice, IB_FIELD(0, 32)), 0x83000004);
    assert_int_equal(guid_in(client->notice, NOTICE_ISSUER_GID), testbed_master(bed)->port->guid);
    assert_int_equal(client->notice_from.sl, 3);
    assert_true(client->notice_from.has_grh);
    assert_int_equal(ask(host(1), &leave), SA_OK);
    await_report(client, TRAP_GROUP_DELETED);

    model_cut(host(1)->port);
    await_report(client, TRAP_GID_OUT_OF_SERVICE);
    assert_int_equal(guid_in(client->notice, NOTICE_GID), host(1)->port->guid);
    model_mend(host(1)->port);
    await_report(client, TRAP_GID_IN_SERVICE);
    assert_int_equal(model_state(host(1)->port), PORT_ACTIVE);
    assert_throughout(bed, 3 * SECOND, client->reports == 4);
    assert_int_equal(notices_all(sa_cluster_fabric())->count, 0);
}

static void a_trap_goes_to_those_whose_subscription_covers_it(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct model_port *source = host(7)->port;
    struct question questions[7];

    for (size_t n = 0; n < COUNT_OF(questions); n++)
        questions[n] = subscription_question(n ? TRAP_SYSTEM_GUID : ANY_TRAP);
    put_gid(questions[1].record, II_GID, source->guid);
    ib_set(questions[2].record, II_FIRST_LID, model_lid(source));
    put_gid(questions[3].record, II_GID, host(0)->port->guid);
    ib_set(questions[4].record, II_FIRST_LID, model_lid(source) + 1);
    ib_set(questions[5].record, II_TYPE, 1);
    ib_set(questions[6].record, II_PRODUCER, NODE_SWITCH);
    for (size_t n = 0; n < COUNT_OF(questions); n++)
        assert_int_equal(ask(host(n), &questions[n]), SA_OK);

    raise_trap(source, TRAP_SYSTEM_GUID);
    sa_cluster_calm();
    for (size_t n = 0; n < COUNT_OF(questions); n++)
        assert_int_equal(host(n)->reports, n < 3);
    assert_int_equal(guid_in(host(0)->notice, NOTICE_ISSUER_GID), source->guid);
}

static void traps_of_bad_keys_go_only_to_the_trusted(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = subscription_question(TRAP_BAD_P_KEY);

    assert_int_equal(ask(host(0), &question), SA_INVALID);
    subscribe(0, ANY_TRAP);
    question.key = TRUSTED;
    assert_int_equal(ask(host(1), &question), SA_OK);
    raise_trap(host(7)->port, TRAP_BAD_P_KEY);
    await_report(host(1), TRAP_BAD_P_KEY);
    assert_throughout(bed, SECOND, host(0)->reports == 0);
}

static uint64_t key_reported(uint16_t trap, ib_field field)
{
    raise_trap(host(7)->port, trap);
    await_report(host(1), trap);
    return ib_get(host(1)->notice, field);
}

static void a_report_shows_a_refused_key_only_under_a_sites_own_sa_key(void **state UNUSED)
{
    struct question question = subscription_question(ANY_TRAP);

    sa_cluster_start_plain();
    question.key = TRUSTED;
    assert_int_equal(ask(host(1), &question), SA_OK);
    assert_int_equal(key_reported(TRAP_BAD_M_KEY, NOTICE_256_M_KEY), 0);
    assert_int_equal(key_reported(TRAP_BAD_P_KEY, NOTICE_257_KEY), 0);
    assert_int_equal(key_reported(TRAP_BAD_Q_KEY, NOTICE_257_KEY), 0);
    assert_int_equal(key_reported(TRAP_BAD_SWITCH_P_KEY, NOTICE_259_P_KEY), 0);

    sa_cluster_apply((struct sa_cluster_policy){.settings = "sa_key 0x1234"});
    assert_int_equal(key_reported(TRAP_BAD_Q_KEY, NOTICE_257_KEY), 0xcccccccc);
    assert_int_equal(key_reported(TRAP_BAD_M_KEY, NOTICE_256_M_KEY), 0);
}

static void reports_stay_inside_partitions(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    subscribe(2, TRAP_GROUP_CREATED);
    subscribe(1, TRAP_GID_OUT_OF_SERVICE);
    subscribe(4, TRAP_GROUP_CREATED);
    subscribe(4, TRAP_GID_OUT_OF_SERVICE);
    create_group(0, 1, 0x8010);
    await_report(host(2), TRAP_GROUP_CREATED);
    model_cut(host(0)->port);
    await_report(host(1), TRAP_GID_OUT_OF_SERVICE);
    assert_throughout(bed, SECOND, host(4)->reports == 0);
}

static void an_unanswered_report_is_sent_four_times_and_delays_nobody(void **state UNUSED)
{
    sa_cluster_start_plain();
    subscribe(0, TRAP_GROUP_CREATED);
    subscribe(1, TRAP_GROUP_CREATED);
    host(0)->ignores_reports = true;
    create_group(2, 1, FULL_DEFAULT);
    assert_within(bed, 10 * MSEC, host(1)->reports == 1);
    testbed_run(bed, 5 * SECOND);
    assert_int_equal(host(0)->reports, 4);

    /* It now gets one try, until it answers one. */
    create_group(2, 2, FULL_DEFAULT);
    testbed_run(bed, 5 * SECOND);
    assert_int_equal(host(0)->reports, 5);
    host(0)->ignores_reports = false;
    create_group(2, 3, FULL_DEFAULT);
    testbed_run(bed, SECOND);
    host(0)->ignores_reports = true;
    create_group(2, 4, FULL_DEFAULT);
    testbed_run(bed, 100 * MSEC);
    host(0)->ignores_reports = false;
    testbed_run(bed, 5 * SECOND);
    assert_int_equal(host(0)->reports, 8);
    assert_int_equal(host(1)->reports, 4);
}

static void a_successor_reports_what_was_not_acknowledged(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct machine *former = testbed_master(bed);

    subscribe(0, TRAP_GID_IN_SERVICE);
    host(0)->ignores_reports = true;
    struct model_port *newcomer = model_add_host(model_switch(bed->model, 0));
    await_report(host(0), TRAP_GID_IN_SERVICE);
    machine_kill(former);
    await_report(host(0), TRAP_GID_IN_SERVICE);
    assert_int_not_equal(host(0)->notice_from.lid, model_lid(former->port));
    assert_int_equal(guid_in(host(0)->notice, NOTICE_GID), newcomer->guid);
}

static void a_subscription_is_kept_once_and_ends_on_request_or_with_its_port(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = subscription_question(TRAP_GROUP_CREATED);
    struct question records = {.attribute = SA_INFORM_INFO_RECORD};

    subscribe(0, TRAP_GROUP_CREATED);
    subscribe(0, TRAP_GROUP_CREATED);
    assert_int_equal(count_matches(host(0), records), 1);
    assert_int_equal(guid_in(row(host(0), 0), IIR_SUBSCRIBER), host(0)->port->guid);
    assert_int_equal(got(host(0), SA_NESTED(IIR_INFO, II_QPN)), 0);
    records.key = TRUSTED;
    assert_int_equal(count_matches(host(0), records), 1);
    assert_int_equal(got(host(0), SA_NESTED(IIR_INFO, II_QPN)), 1);

    ib_set(question.record, II_SUBSCRIBE, 0);
    assert_int_equal(ask(host(1), &question), SA_INVALID);
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(ask_again(host(0), &question), SA_OK);
    create_group(2, 1, FULL_DEFAULT);
    assert_throughout(bed, SECOND, host(0)->reports == 0);

    subscribe(1, TRAP_GROUP_CREATED);
    model_cut(host(1)->port);
    assert_within(bed, TESTBED_PATIENCE, subscriptions_all(sa_cluster_fabric())->count == 0);
}

static void a_port_has_a_limit_of_subscriptions(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question one_more = subscription_question(SUBSCRIPTIONS_PER_PORT_MAX);

    for (uint16_t trap = 0; trap < SUBSCRIPTIONS_PER_PORT_MAX; trap++)
        subscribe(0, trap);
    assert_int_equal(ask(host(0), &one_more), SA_NO_RESOURCES);
    subscribe(0, 0);
    assert_int_equal(ask(host(1), &one_more), SA_OK);
}

static void a_storm_of_traps_is_forwarded_at_a_bounded_rate(void **state UNUSED)
{
    sa_cluster_start_plain();
    uint8_t notice[NOTICE_SIZE] = {0x84, [5] = TRAP_SYSTEM_GUID};

    subscribe(0, ANY_TRAP);
    for (unsigned second = 1; second <= 2; second++) {
        struct sm *sm = manager_sm(machine_enter(testbed_master(bed)));

        for (int i = 0; i < 10 * TRAPS_FORWARDED_PER_SECOND; i++)
            announce_trap(sm, lid_of(host(1)), notice);
        testbed_run(bed, 1100 * MSEC);
        assert_int_equal(host(0)->reports, second * TRAPS_FORWARDED_PER_SECOND);
    }
    assert_holds(bed, testbed_logged(bed, "notices came too fast"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(ports_and_groups_that_come_and_go_are_reported),
        SA_TEST(a_trap_goes_to_those_whose_subscription_covers_it),
        SA_TEST(traps_of_bad_keys_go_only_to_the_trusted),
        SA_TEST(a_report_shows_a_refused_key_only_under_a_sites_own_sa_key),
        SA_TEST(reports_stay_inside_partitions),
        SA_TEST(an_unanswered_report_is_sent_four_times_and_delays_nobody),
        SA_TEST(a_successor_reports_what_was_not_acknowledged),
        SA_TEST(a_subscription_is_kept_once_and_ends_on_request_or_with_its_port),
        SA_TEST(a_port_has_a_limit_of_subscriptions),
        SA_TEST(a_storm_of_traps_is_forwarded_at_a_bounded_rate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
