/* ServiceRecord and alias GUIDs. */
#include "smd/features/services/services.h"
#include "smd/sa/quotas.h"
#include "tests/cluster/sa/sa_cluster.h"

#define ALIAS UINT64_C(0x0002c90300aa0001)

static uint16_t ask_to(size_t n, uint8_t method, struct question question)
{
    question.method = method;
    return ask(host(n), &question);
}

static struct question leased(uint64_t id, uint32_t seconds)
{
    struct question question = service_question(host(0), id);

    question.mask |= SA_BIT(SR_HAS_LEASE);
    ib_set(question.record, SR_LEASE, seconds);
    return question;
}

static size_t service_count(void)
{
    return services_all(sa_cluster_fabric())->count;
}

static void a_service_is_replaced_found_and_deleted_by_what_a_query_gave(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question service = service_question(host(0), 7), by_name = service;

    assert_int_equal(ask(host(0), &service), SA_OK);
    assert_int_equal(got(host(0), SR_LEASE), SERVICE_LEASE_FOREVER);
    memcpy(SA_AT(service.record, SR_NAME), "disk", 5);
    assert_int_equal(ask(host(0), &service), SA_OK);
    assert_int_equal(service_count(), 1);

    by_name.mask = SA_BIT(6);
    memcpy(SA_AT(by_name.record, SR_NAME), "disk\0rest", 10);
    assert_int_equal(ask_to(1, METHOD_GET, by_name), SA_OK);
    memcpy(by_name.record, row(host(1), 0), SERVICE_RECORD_SIZE);
    by_name.method = METHOD_DELETE;
    assert_int_equal(ask(host(0), &by_name), SA_OK);
    sa_cluster_fail_over();
    assert_int_equal(ask_again(host(0), &by_name), SA_OK);
    assert_int_equal(ask(host(0), &by_name), SA_NO_RECORDS);
    assert_int_equal(ask_to(0, METHOD_SET, by_name), SA_INVALID);
}

static void a_service_key_is_hidden_and_guards_the_service(void **state UNUSED)
{
    sa_cluster_start_with_own_sa_key();
    struct question keyless = service_question(host(0), 7), keyed = keyless, trusted = keyless;
    ib_field key_start = IB_FIELD(IB_FIELD_OFFSET(SR_KEY), 64);

    ib_set(keyed.record, key_start, 0x5ec);
    trusted.key = OWN_SA_KEY;
    assert_int_equal(ask(host(0), &keyed), SA_OK);
    assert_int_equal(ask_to(1, METHOD_GET, keyless), SA_OK);
    assert_int_equal(got(host(1), key_start), 0);
    assert_int_equal(ask_to(1, METHOD_GET, trusted), SA_OK);
    assert_int_equal(got(host(1), key_start), 0x5ec);

    assert_int_equal(ask_to(1, METHOD_SET, keyless), SA_DENIED);
    assert_int_equal(ask_to(1, METHOD_DELETE, keyless), SA_DENIED);
    assert_int_equal(ask_to(1, METHOD_DELETE, keyed), SA_OK);
    assert_int_equal(ask(host(0), &keyed), SA_OK);
    assert_int_equal(ask_to(1, METHOD_DELETE, trusted), SA_OK);
}

static void a_lease_ends_on_time_unless_renewed(void **state UNUSED)
{
    sa_cluster_start_plain();
    assert_int_equal(ask_to(0, METHOD_SET, leased(1, 10)), SA_OK);
    assert_int_equal(ask_to(0, METHOD_SET, leased(2, 10)), SA_OK);
    assert_throughout(bed, 9 * SECOND, service_count() == 2);
    assert_int_equal(ask_to(0, METHOD_SET, leased(2, 10)), SA_OK);
    assert_within(bed, 1200 * MSEC, service_count() == 1);
    assert_throughout(bed, 8500 * MSEC, service_count() == 1);
    assert_within(bed, SECOND, service_count() == 0);
}

/* The second successor starts after the lease did, with a clock that is hours off. */
static void a_lease_keeps_its_end_across_failovers(void **state UNUSED)
{
    sa_cluster_start_plain();
    usec_t start = testbed_now(bed);
    struct machine *first = testbed_master(bed);

    assert_int_equal(ask_to(0, METHOD_SET, leased(1, 60)), SA_OK);
    testbed_run(bed, 20 * SECOND);
    machine_kill(first);
    first->clock_offset = 36000 * SECOND;
    testbed_run(bed, 10 * SECOND);
    machine_start(first);
    sa_cluster_calm();
    sa_cluster_fail_over();
    assert_ptr_equal(testbed_master(bed), first);
    assert_within(bed, 60 * SECOND, service_count() == 0);
    assert_in_range(testbed_now(bed) - start, 60 * SECOND, 61 * SECOND);
}

static void services_stay_inside_partitions(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    struct question service = service_question(host(0), 7);

    ib_set(service.record, SR_PKEY, 0x8010);
    assert_int_equal(ask(host(4), &service), SA_INVALID);
    assert_int_equal(ask(host(0), &service), SA_OK);
    assert_int_equal(count_matches(host(2), service), 1);
    assert_int_equal(count_matches(host(4), service), 0);
    assert_int_equal(ask_to(4, METHOD_DELETE, service), SA_INVALID);
    put_gid(service.record, SR_GID, host(4)->port->guid);
    assert_int_equal(ask(host(0), &service), SA_INVALID);
}

static void a_port_has_a_limit_of_services(void **state UNUSED)
{
    sa_cluster_start_plain();
    for (uint64_t id = 0; id <= SERVICES_PER_PORT_MAX; id++)
        assert_int_equal(ask_to(0, METHOD_SET, service_question(host(0), id)),
                         id < SERVICES_PER_PORT_MAX ? SA_OK : SA_NO_RESOURCES);
    assert_holds(bed, testbed_logged(bed, "too many services"));
    assert_int_equal(ask_to(0, METHOD_SET, service_question(host(0), 0)), SA_OK);
    assert_int_equal(ask_to(1, METHOD_SET, service_question(host(1), 0)), SA_OK);
}

static struct question alias_question(size_t n, unsigned index, uint64_t alias)
{
    struct question question = {
        .method = METHOD_SET,
        .attribute = SA_GUID_INFO_RECORD,
        .mask = SA_BIT(RECORD_HAS_LID) | SA_BIT(GIR_HAS_BLOCK) |
                SA_BIT(GIR_HAS_FIRST_GUID + index % GUIDS_PER_BLOCK),
    };

    ib_set(question.record, RECORD_LID, lid_of(host(n)));
    ib_set(question.record, GIR_BLOCK, index / GUIDS_PER_BLOCK);
    ib_set(question.record, GIR_GUID(index % GUIDS_PER_BLOCK), alias);
    return question;
}

/* Returns what the index then holds. */
static uint64_t set_alias(size_t n, unsigned index, uint64_t alias)
{
    assert_int_equal(ask_to(n, METHOD_SET, alias_question(n, index, alias)), SA_OK);
    return got(host(n), GIR_GUID(index % GUIDS_PER_BLOCK));
}

static uint64_t lid_of_alias(uint64_t alias)
{
    struct question question = path_question(host(1), host(0)->port, IPOIB_PATH);

    put_gid(question.record, PR_DGID, alias);
    if (ask(host(1), &question) == SA_NO_RECORDS)
        return 0;
    assert_int_equal(guid_in(row(host(1), 0), PR_DGID), alias);
    return got(host(1), PR_DLID);
}

static void an_alias_reaches_the_port_and_outlives_a_failover_and_a_reboot(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct model_port *port = host(0)->port;

    assert_int_equal(lid_of_alias(ALIAS), 0);
    assert_int_equal(set_alias(0, 9, ALIAS), ALIAS);
    assert_int_equal(lid_of_alias(ALIAS), model_lid(port));
    assert_within(bed, SECOND, model_alias_guid(port, 9) == ALIAS);

    sa_cluster_fail_over();
    model_reboot(port->node);
    assert_within(bed, TESTBED_PATIENCE, model_alias_guid(port, 9) == ALIAS);
    sa_cluster_calm();
    assert_int_equal(lid_of_alias(ALIAS), model_lid(port));

    assert_int_equal(ask_to(0, METHOD_DELETE, alias_question(0, 9, 0)), SA_OK);
    assert_int_equal(lid_of_alias(ALIAS), 0);
    assert_within(bed, SECOND, model_alias_guid(port, 9) == 0);
    assert_int_equal(set_alias(2, 1, ALIAS), ALIAS);
    assert_int_equal(lid_of_alias(ALIAS), lid_of(host(2)));
}

static void the_sa_assigns_an_alias_and_gives_the_same_one_again(void **state UNUSED)
{
    sa_cluster_start_plain();
    uint64_t assigned = set_alias(0, 1, 0);

    assert_int_equal(assigned >> 40, 0x001405);
    assert_int_equal(set_alias(0, 1, 0), assigned);
    assert_int_not_equal(set_alias(0, 2, 0), assigned);
    assert_int_equal(ask_to(0, METHOD_DELETE, alias_question(0, 1, 0)), SA_OK);
    assert_int_equal(set_alias(0, 1, 0), assigned);
}

static bool has_heard_of_alias(uint16_t trap)
{
    return ib_get(host(1)->notice, NOTICE_NUMBER) == trap &&
           guid_in(host(1)->notice, NOTICE_GID) == ALIAS;
}

static void subscribers_hear_of_an_alias_as_of_its_port(void **state UNUSED)
{
    sa_cluster_start_plain();
    assert_int_equal(ask_to(1, METHOD_SET, subscription_question(UINT16_MAX)), SA_OK);
    set_alias(0, 1, ALIAS);
    assert_within(bed, SECOND, has_heard_of_alias(TRAP_GID_IN_SERVICE));
    model_cut(host(0)->port);
    assert_within(bed, TESTBED_PATIENCE, has_heard_of_alias(TRAP_GID_OUT_OF_SERVICE));
    model_mend(host(0)->port);
    assert_within(bed, TESTBED_PATIENCE, has_heard_of_alias(TRAP_GID_IN_SERVICE));
}

static void a_wrong_alias_is_refused(void **state UNUSED)
{
    sa_cluster_start_with_own_sa_key();
    struct question question = alias_question(0, 2, ALIAS + 1);

    set_alias(0, 1, ALIAS);
    assert_int_equal(set_alias(1, 1, ALIAS), 0);
    assert_int_equal(set_alias(1, 1, host(2)->port->guid), 0);
    assert_int_equal(ask_to(0, METHOD_SET, alias_question(0, 0, ALIAS + 1)), SA_INVALID);
    assert_int_equal(ask_to(0, METHOD_SET, alias_question(0, 32, ALIAS + 1)), SA_NO_RECORDS);
    assert_int_equal(ask(host(1), &question), SA_DENIED);
    question.key = OWN_SA_KEY;
    assert_int_equal(ask(host(1), &question), SA_OK);
    question.mask &= ~SA_BIT(GIR_HAS_BLOCK);
    assert_int_equal(ask(host(0), &question), SA_TOO_FEW_COMPONENTS);
}

static void an_alias_is_a_member_in_its_own_right(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question own = join_question(host(0), 1, JOIN_FULL), virtual = own;

    set_alias(0, 1, ALIAS);
    put_gid(virtual.record, MC_PORT_GID, ALIAS);
    assert_int_equal(ask(host(0), &own), SA_OK);
    assert_int_equal(ask(host(0), &virtual), SA_OK);
    assert_false(got(host(0), MC_PROXY));
    assert_int_equal(ask_to(0, METHOD_DELETE, leave_question(&own)), SA_OK);
    assert_int_equal(groups_find(sa_cluster_fabric(), own.record)->members.count, 1);

    assert_int_equal(ask_to(0, METHOD_DELETE, alias_question(0, 1, 0)), SA_DENIED);
    assert_int_equal(ask_to(0, METHOD_DELETE, leave_question(&virtual)), SA_OK);
    assert_int_equal(ask_to(0, METHOD_DELETE, alias_question(0, 1, 0)), SA_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(a_service_is_replaced_found_and_deleted_by_what_a_query_gave),
        SA_TEST(a_service_key_is_hidden_and_guards_the_service),
        SA_TEST(a_lease_ends_on_time_unless_renewed),
        SA_TEST(a_lease_keeps_its_end_across_failovers),
        SA_TEST(services_stay_inside_partitions),
        SA_TEST(a_port_has_a_limit_of_services),
        SA_TEST(an_alias_reaches_the_port_and_outlives_a_failover_and_a_reboot),
        SA_TEST(the_sa_assigns_an_alias_and_gives_the_same_one_again),
        SA_TEST(subscribers_hear_of_an_alias_as_of_its_port),
        SA_TEST(a_wrong_alias_is_refused),
        SA_TEST(an_alias_is_a_member_in_its_own_right),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
