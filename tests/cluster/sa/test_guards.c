/* Trust, malformed requests, and the limits that keep one host from harming the others. */
#include "smd/manager/sm.h"
#include "smd/sa/quotas.h"
#include "tests/cluster/sa/sa_cluster.h"
#include "tests/support/pace.h"

static void the_sa_key_reveals_m_keys_members_and_pkey_tables(void **state UNUSED)
{
    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){.settings = "sa_key 0x1234\nm_key 0x77\nsm_key 9"});
    struct client *client = host(0);
    struct question ports = {.attribute = SA_PORT_INFO_RECORD, .mask = SA_BIT(3)};
    struct question members = {.attribute = SA_MEMBER_RECORD};
    struct question pkeys = {.method = METHOD_GET_TABLE, .attribute = SA_PKEY_TABLE_RECORD};
    struct question managers = {.attribute = SA_SM_INFO_RECORD, .key = OWN_SA_KEY};

    ib_set(ports.record + RECORD_INFO, PI_M_KEY, 0x77);
    assert_int_equal(count_matches(client, ports), 0);
    assert_int_equal(count_matches(client, members), 1);
    assert_int_equal(guid_in(row(client, 0), MC_PORT_GID) | got(client, MC_JOIN_STATE), 0);
    assert_int_equal(ask(client, &pkeys), SA_INVALID);

    ports.key = members.key = pkeys.key = OWN_SA_KEY;
    assert_int_equal(count_matches(client, ports), bed->model->node_count);
    assert_int_equal(count_matches(client, members), bed->host_count);
    assert_int_equal(got(client, MC_JOIN_STATE), JOIN_FULL);
    assert_int_equal(ask(client, &pkeys), SA_OK);
    assert_int_equal(ib_get(client->answer, SA_KEY), 0);
    assert_int_equal(count_matches(client, managers), 2);
    assert_int_equal(got(client, SA_NESTED(RECORD_INFO, SMI_KEY)), 0);

    pkeys.key = TRUSTED;
    assert_int_equal(ask(client, &pkeys), SILENCE);
    assert_holds(bed, testbed_logged(bed, "its SA_Key is wrong"));
}

static void a_port_sees_only_those_it_shares_a_pkey_with(void **state UNUSED)
{
    static const uint16_t by_lid[] = {SA_NODE_RECORD,      SA_PORT_INFO_RECORD,
                                      SA_GUID_INFO_RECORD, SA_PKEY_TABLE_RECORD,
                                      SA_SL_TO_VL_RECORD,  SA_VL_ARBITRATION_RECORD};

    sa_cluster_start_partitioned();
    for (size_t i = 0; i < COUNT_OF(by_lid); i++)
        for (size_t n = 0; n < 6; n++) {
            struct question question = {.attribute = by_lid[i], .mask = 1, .key = TRUSTED};

            ib_set(question.record, RECORD_LID, lid_of(host(n)));
            assert_int_equal(count_matches(host(2), question) > 0, n <= 2);
        }
    /* Itself, two full members and two managers; and the groups of its two partitions. */
    assert_int_equal(count_matches(host(2), (struct question){.attribute = SA_NODE_RECORD}), 5);
    assert_int_equal(count_matches(host(2), (struct question){.attribute = SA_MEMBER_RECORD}), 2);
    assert_int_equal(count_matches(host(2), (struct question){.attribute = SA_LINK_RECORD}), 0);
}

/* An SA of the test's own on the master's state, so that any bytes can be given to it. */
static struct {
    struct sm *sm;
    unsigned replies[2]; /* to host 0, and to the others */
    uint16_t status;
} bare;

static void take_reply(void *context UNUSED, const struct sa_origin *to, const uint8_t *mad,
                       size_t size)
{
    assert_true(size == MAD_SIZE || ib_get(mad, SA_RMPP_ACTIVE));
    assert_int_equal((uintptr_t)mad % 8, 0);
    assert_true(ib_get(mad, MAD_METHOD) & METHOD_RESPONSE);
    bare.replies[to->address.lid != lid_of(host(0))]++;
    bare.status = (uint16_t)ib_get(mad, MAD_STATUS);
}

static void open_bare(void)
{
    memset(&bare, 0, sizeof(bare));
    bare.sm = sm_new(&(struct sm_env){.fabric = sa_cluster_fabric(), .hooks.reply = take_reply});
}

/* The copy is unaligned and has no room after it, so that the sanitizers see any careless read. */
static uint16_t give(uint16_t lid, const uint8_t *mad, size_t size)
{
    uint8_t *copy = xcalloc(1, size + 1);

    bare.status = SILENCE;
    sa_request(bare.sm->sa, 0, &(struct sa_origin){.address.lid = lid}, memcpy(copy + 1, mad, size),
               size);
    free(copy);
    return bare.status;
}

static void a_malformed_request_gets_its_status_or_silence(void **state UNUSED)
{
    static const struct {
        ib_field field;
        uint16_t value, status;
    } cases[] = {
        {MAD_BASE_VERSION, 1, SA_OK},
        {MAD_BASE_VERSION, 2, STATUS_BAD_VERSION},
        {MAD_CLASS_VERSION, 1, STATUS_BAD_VERSION},
        {MAD_CLASS, 4, SILENCE},
        {MAD_METHOD, METHOD_GET_RESPONSE, SILENCE},
        {MAD_METHOD, 0x13, STATUS_BAD_METHOD},
        {MAD_METHOD, METHOD_GET_MULTI, STATUS_BAD_ATTRIBUTE},
        {MAD_METHOD, METHOD_SET, STATUS_BAD_ATTRIBUTE},
        {MAD_METHOD, METHOD_DELETE, STATUS_BAD_ATTRIBUTE},
        {MAD_ATTRIBUTE, 0x77, STATUS_BAD_ATTRIBUTE},
        {MAD_ATTRIBUTE, SA_INFORM_INFO, STATUS_BAD_ATTRIBUTE},
        {MAD_ATTRIBUTE, SA_MULTIPATH_RECORD, STATUS_BAD_ATTRIBUTE},
        {SA_COMPONENTS, 1, SA_TOO_FEW_COMPONENTS},
    };
    uint8_t mad[MAD_SIZE + SA_DATA_SIZE];

    sa_cluster_start_plain();
    open_bare();
    sm_lead(bare.sm, false);
    struct question path = path_question(host(0), host(1)->port, IPOIB_PATH);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        question_encode(&path, 1, mad);
        ib_set(mad, cases[i].field, cases[i].value);
        assert_int_equal(give(lid_of(host(0)), mad, MAD_SIZE), cases[i].status);
    }

    question_encode(&path, 1, mad);
    assert_int_equal(give(0, mad, MAD_SIZE), SILENCE);
    assert_int_equal(give(999, mad, MAD_SIZE), SILENCE);
    assert_int_equal(give(LID_PERMISSIVE, mad, MAD_SIZE), SILENCE);
    for (size_t size = 0; size <= MAD_SIZE; size++)
        assert_int_equal(give(lid_of(host(0)), mad, size),
                         size < SA_HEADER_SIZE                      ? SILENCE
                         : size < SA_HEADER_SIZE + PATH_RECORD_SIZE ? SA_INVALID
                                                                    : SA_OK);

    struct question join = join_question(host(0), 1, JOIN_FULL);
    question_encode(&join, 1, mad);
    assert_int_equal(give(lid_of(host(0)), mad, SA_HEADER_SIZE + 49), SA_INVALID);
    sm_free(bare.sm);
}

static void random_requests_are_all_answered(void **state UNUSED)
{
    static const uint8_t methods[] = {METHOD_GET, METHOD_GET_TABLE, METHOD_GET_MULTI, METHOD_SET,
                                      METHOD_DELETE};

    sa_cluster_start_plain();
    for (int i = 0; i < 5000; i++) {
        struct question question = join_question(host(0), 1, JOIN_FULL);

        do
            question.attribute = (uint16_t)testbed_random(bed, 0x100);
        while (!sa_record_of(question.attribute)->layout.size);
        question.method = methods[testbed_random(bed, COUNT_OF(methods))];
        question.mask = testbed_random(bed, UINT64_MAX) >> testbed_random(bed, 64);
        question.key = testbed_random(bed, 2);
        for (uint64_t changes = testbed_random(bed, 40); changes > 0; changes--)
            question.record[testbed_random(bed, 64)] = (uint8_t)testbed_random(bed, 256);
        assert_int_not_equal(ask_at(host(0), &question, testbed_master(bed)), SILENCE);
    }
    assert_settles(bed);
}

static void flood(size_t n, const struct question *question, uint32_t count)
{
    uint8_t mad[MAD_SIZE + SA_DATA_SIZE];

    for (uint32_t tid = 1; tid <= count; tid++)
        give(lid_of(host(n)), mad, question_encode(question, tid, mad));
}

static void drain(void)
{
    while (!sa_is_drained(bare.sm->sa))
        sa_step(bare.sm->sa, 0);
}

static void a_flood_from_one_port_is_cut_and_waits_behind_the_others(void **state UNUSED)
{
    sa_cluster_start_plain();
    open_bare();
    struct question path = path_question(host(0), host(1)->port, IPOIB_PATH);

    pace_set(SLICE_LENGTH * 1000 / QUEUED_PER_PORT_MAX); /* no slice empties a full queue */
    flood(0, &path, 5000);
    unsigned at_once = bare.replies[0];
    assert_int_equal(sa_statistics(bare.sm->sa)->dropped, 5000 - at_once - QUEUED_PER_PORT_MAX);
    for (size_t n = 1; n < bed->host_count; n++) {
        flood(n, &path, 10);
        flood(n, &path, 10); /* retransmissions take no second place in the queue */
    }
    sa_step(bare.sm->sa, 0);
    assert_int_equal(bare.replies[1], 10 * (bed->host_count - 1));
    assert_true(bare.replies[0] < at_once + QUEUED_PER_PORT_MAX);
    drain();
    assert_int_equal(bare.replies[0], at_once + QUEUED_PER_PORT_MAX);
    sm_free(bare.sm);
}

static void start_large(unsigned leaves, const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 1, leaves, 30);
    sa_cluster_start(model, (struct sa_cluster_policy){.settings = settings});
    open_bare();
}

static void long_queries_are_few_and_delay_no_short_one(void **state UNUSED)
{
    struct question all_paths = {.method = METHOD_GET_TABLE, .attribute = SA_PATH_RECORD};

    start_large(5, "");
    struct question path = path_question(host(1), host(2)->port, IPOIB_PATH);
    flood(0, &all_paths, 20);
    for (unsigned step = 1; step <= 3; step++) {
        sa_step(bare.sm->sa, 0);
        flood(1, &path, 1);
        assert_int_equal(bare.replies[1], step);
    }
    assert_int_equal(bare.replies[0], 0);
    drain();
    assert_int_equal(bare.replies[0], SCANS_PER_PORT_MAX);
    sm_free(bare.sm);
}

static void a_table_past_the_limit_is_refused(void **state UNUSED)
{
    struct question all_paths = {.method = METHOD_GET_TABLE, .attribute = SA_PATH_RECORD};

    start_large(2, "lmc 4");
    flood(0, &all_paths, 1);
    drain();
    assert_int_equal(bare.status, SA_NO_RESOURCES);
    assert_holds(bed, testbed_logged(bed, "too many records for one table"));
    sm_free(bare.sm);
}

static void replies_that_await_a_commit_are_bounded_for_each_port(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question join = join_question(host(0), 1, JOIN_FULL);
    struct question other = join_question(host(1), 1, JOIN_FULL);

    network_isolate(sa_cluster_standby(), NETWORK_HOLD);
    for (int i = 0; i < 2 * HELD_PER_PORT_MAX; i++) {
        post(host(0), &join, testbed_master(bed));
        testbed_run(bed, 50);
    }
    network_isolate(sa_cluster_standby(), NETWORK_SOUND);
    assert_int_equal(ask(host(1), &other), SA_OK);
    assert_int_equal(host(0)->answers, HELD_PER_PORT_MAX);
}

static void a_port_has_a_limit_of_memberships(void **state UNUSED)
{
    struct model *model = small_tree();

    for (size_t i = 0; i < 4; i++)
        ib_set(model_switch(model, i)->switch_info, SI_MULTICAST_CAP, 8192);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    /* It is in the broadcast group already. The proxies share the creations. */
    for (unsigned number = 1; number <= MEMBERSHIPS_PER_PORT_MAX; number++) {
        struct question join = join_question(host(0), number, JOIN_SEND_ONLY_FULL);

        assert_int_equal(ask(host(number % 4), &join),
                         number < MEMBERSHIPS_PER_PORT_MAX ? SA_OK : SA_NO_RESOURCES);
    }
    assert_holds(bed, testbed_logged(bed, "too many memberships"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(the_sa_key_reveals_m_keys_members_and_pkey_tables),
        SA_TEST(a_port_sees_only_those_it_shares_a_pkey_with),
        SA_TEST(a_malformed_request_gets_its_status_or_silence),
        SA_TEST(random_requests_are_all_answered),
        SA_TEST(a_flood_from_one_port_is_cut_and_waits_behind_the_others),
        SA_TEST(long_queries_are_few_and_delay_no_short_one),
        SA_TEST(a_table_past_the_limit_is_refused),
        SA_TEST(replies_that_await_a_commit_are_bounded_for_each_port),
        SA_TEST(a_port_has_a_limit_of_memberships),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
