#include "smd/mad/requests.h"
#include "tests/support/policies.h"
#include "tests/support/sweep_rig.h"

#define TIMEOUT (80 * MSEC)

/* A wire that keeps what is sent, until the test answers or fails it. */
static struct wire {
    struct policy *policy;
    struct fabric *fabric;
    struct requests *requests;
    uint8_t mads[64][MAD_SIZE];
    size_t count, results;
    struct mad_result last;
} wire;

static void send_mad(void *context UNUSED, const struct mad_address *to UNUSED, const uint8_t *mad,
                     size_t size, unsigned timeout_ms UNUSED)
{
    assert_true(wire.count < COUNT_OF(wire.mads));
    memcpy(wire.mads[wire.count++], mad, size);
}

static void on_result(void *context UNUSED, const struct mad_result *result)
{
    wire.results++;
    wire.last = *result;
}

static struct requests *open_requests(unsigned guest)
{
    return requests_new(wire.fabric, (struct mad_sender){NULL, send_mad}, guest);
}

static int set_up(void **state UNUSED)
{
    wire = (struct wire){.policy = policy_from_text("m_key 5\nmax_wire_smps 1", NULL, NULL)};
    wire.fabric = fabric_new(wire.policy);
    wire.requests = open_requests(0);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    requests_free(wire.requests);
    fabric_free(wire.fabric);
    policy_free(wire.policy);
    return 0;
}

static struct mad_request a_get(void)
{
    return (struct mad_request){.smp = {.method = METHOD_GET, .attribute = ATTR_NODE_INFO},
                                .timeout = TIMEOUT,
                                .callback = on_result};
}

static void send_now(struct mad_request request)
{
    requests_send(wire.requests, 0, &request);
}

static void reply(struct requests *requests, size_t which, bool failed)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];

    memcpy(mad, wire.mads[which], MAD_SIZE);
    if (!failed)
        ib_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
    requests_receive(requests, MSEC,
                     &(struct mad_in){.data = mad, .size = MAD_SIZE, .failed = failed});
}

static uint32_t tid_of(size_t which)
{
    return (uint32_t)ib_get(wire.mads[which], MAD_TID_LOW);
}

static void an_unqueued_request_passes_a_full_window(void **state UNUSED)
{
    struct mad_request request = a_get();

    requests_submit(wire.requests, &request);
    requests_submit(wire.requests, &request);
    requests_step(wire.requests, 0);
    assert_int_equal(wire.count, 1);
    send_now(a_get());
    assert_int_equal(wire.count, 2);
    assert_true(tid_of(0) < UNQUEUED_TIDS && tid_of(1) >= UNQUEUED_TIDS);
}

/* The election polls for years on end. */
static void unqueued_tids_stay_in_their_span(void **state UNUSED)
{
    for (uint64_t count = TID_SPAN; count <= UINT64_C(1) << 32; count += TID_SPAN) {
        wire.requests->serial = (uint32_t)(count - 2);
        wire.count = 0;
        for (size_t i = 0; i < 3; i++) {
            send_now(a_get());
            assert_in_range(tid_of(i), UNQUEUED_TIDS, UNQUEUED_TIDS + TID_SPAN - 1);
        }
    }
}

static void those_who_share_a_port_take_only_their_own_answers(void **state UNUSED)
{
    struct requests *all[] = {wire.requests, open_requests(1), open_requests(2)};

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct mad_request request = a_get();

        request.tag = i;
        requests_submit(all[i], &request);
        requests_step(all[i], 0);
        requests_send(all[i], 0, &request);
    }
    for (size_t sent = 0; sent < wire.count; sent++) {
        for (size_t i = 0; i < COUNT_OF(all); i++)
            reply(all[i], sent, false);
        assert_int_equal(wire.results, sent + 1);
        assert_int_equal(wire.last.tag, sent / 2);
    }
    requests_free(all[1]);
    requests_free(all[2]);
}

static void each_m_key_gets_every_retry(void **state UNUSED)
{
    struct mad_request request = a_get();

    request.smp.m_key = 4;
    request.fallback = M_KEY_UNTIL_ANSWERED;
    request.retries = 1;
    send_now(request);
    reply(wire.requests, 0, true);
    assert_int_equal(tid_of(1), tid_of(0));
    assert_int_equal(ib_get(wire.mads[1], SMP_M_KEY), 4);
    reply(wire.requests, 1, true);
    assert_int_equal(ib_get(wire.mads[2], SMP_M_KEY), 5);
    assert_int_equal(wire.results, 0);
    reply(wire.requests, 2, false);
    assert_true(wire.last.outcome == MAD_ANSWERED && wire.last.other_key);
}

static void requests_expire_in_order_of_their_deadlines(void **state UNUSED)
{
    struct mad_request patient = a_get();

    patient.patience = SECOND;
    send_now(patient);
    send_now(a_get());
    reply(wire.requests, 0, true);

    usec_t due = requests_step(wire.requests, MSEC);
    assert_in_range(due, TIMEOUT + 1, 2 * TIMEOUT);
    assert_int_equal(wire.results, 0);
    assert_int_equal(requests_step(wire.requests, due), due);
    assert_true(wire.results == 1 && wire.last.outcome == MAD_LOST);
    assert_int_equal(requests_step(wire.requests, due), SECOND);
}

static void a_lost_port_ends_what_was_not_cancelled(void **state UNUSED)
{
    struct mad_request owned = a_get();

    owned.owner = &wire;
    send_now(owned);
    send_now(a_get());
    requests_cancel(wire.requests, &wire);
    requests_free(wire.requests);
    assert_true(wire.results == 1 && wire.last.abandoned);
    wire.requests = open_requests(0);
}

/* The port pads a short MAD with zeros, which a poll would read as a link that is down. */
static void an_smp_is_answered_only_by_its_whole_attribute(void **state UNUSED)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];

    send_now(a_get());
    memcpy(mad, wire.mads[0], MAD_SIZE);
    ib_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
    requests_receive(wire.requests, MSEC, &(struct mad_in){.data = mad, .size = SMP_DATA_OFFSET});
    ib_set(mad, MAD_ATTRIBUTE, ATTR_PORT_INFO);
    requests_receive(wire.requests, MSEC, &(struct mad_in){.data = mad, .size = MAD_SIZE});
    assert_int_equal(wire.results, 0);
    reply(wire.requests, 0, false);
    assert_true(wire.results == 1 && wire.last.outcome == MAD_ANSWERED);
}

static void only_the_verdict_that_stands_can_be_taken_back(void **state UNUSED)
{
    struct health *health = &wire.requests->health;
    struct device_id id = {.node_guid = 7};

    health_worsen(health, id, HEALTH_SUSPECT, SECOND);
    assert_int_equal(health_find(health, id)->ask.at, SECOND + 100 * MSEC);
    health_worsen(health, id, HEALTH_SILENT, 2 * SECOND);
    health_worsen(health, id, HEALTH_SUSPECT, 3 * SECOND);
    assert_false(health_recover(health, id, HEALTH_SUSPECT, 4 * SECOND));
    assert_int_equal(health_find(health, id)->since, SECOND);
    assert_int_equal(health_find(health, id)->ask.at, 3 * SECOND);
    assert_int_equal(health_of(health, (struct device_id){7, 1}), HEALTH_ANSWERING);
    assert_true(health_recover(health, id, HEALTH_SILENT, 5 * SECOND));
    assert_int_equal(health_of(health, id), HEALTH_ANSWERING);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_unqueued_request_passes_a_full_window),
        TEST(unqueued_tids_stay_in_their_span),
        TEST(those_who_share_a_port_take_only_their_own_answers),
        TEST(each_m_key_gets_every_retry),
        TEST(requests_expire_in_order_of_their_deadlines),
        TEST(a_lost_port_ends_what_was_not_cancelled),
        TEST(an_smp_is_answered_only_by_its_whole_attribute),
        TEST(only_the_verdict_that_stands_can_be_taken_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
