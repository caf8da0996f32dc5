#include "smd/mad/window.h"
#include "tests/support/policies.h"
#include "tests/support/sweep_rig.h"

#define TIMEOUT (200 * MSEC)

/* A wire that keeps what is sent, until the test answers or loses it. */
static struct wire {
    struct policy *policy;
    struct fabric *fabric;
    struct window *window;
    usec_t now;
    uint8_t mads[256][MAD_SIZE];
    size_t count;
    unsigned answered, lost;
} wire;

static void send_mad(void *context UNUSED, const struct mad_address *to UNUSED, const uint8_t *mad,
                     size_t size, unsigned timeout_ms)
{
    assert_true(timeout_ms > 0 && wire.count < COUNT_OF(wire.mads));
    memcpy(wire.mads[wire.count++], mad, size);
}

static void on_result(void *context UNUSED, const struct mad_result *result)
{
    wire.answered += result->outcome == MAD_ANSWERED;
    wire.lost += result->outcome == MAD_LOST;
}

static int tear_down(void **state UNUSED)
{
    window_free(wire.window);
    fabric_free(wire.fabric);
    policy_free(wire.policy);
    return 0;
}

static void open_window(const char *settings, bool is_guest)
{
    wire = (struct wire){.policy = policy_from_text(settings, NULL, NULL)};
    wire.fabric = fabric_new(wire.policy);
    wire.window = window_new(wire.fabric, (struct mad_sender){NULL, send_mad}, 0, is_guest);
}

static int set_up(void **state UNUSED)
{
    open_window("transaction_timeout 200\ntransaction_retries 3\nlong_transaction_timeout 1000",
                false);
    return 0;
}

static void submit(uint8_t method, unsigned devices, unsigned each)
{
    for (unsigned i = 0; i < devices * each; i++)
        window_submit(wire.window,
                      &(struct mad_request){.smp = {.method = method, .attribute = ATTR_PORT_INFO},
                                            .device = 1 + i / each,
                                            .owner = &wire,
                                            .callback = on_result});
}

/* Returns how many are on the wire then. */
static size_t step_after(usec_t delay)
{
    wire.now += delay;
    window_step(wire.window, wire.now);
    return wire.count;
}

static void answer_all(void)
{
    for (size_t i = 0; i < wire.count; i++) {
        ib_set(wire.mads[i], MAD_METHOD, METHOD_GET_RESPONSE);
        window_receive(wire.window, wire.now,
                       &(struct mad_in){.data = wire.mads[i], .size = MAD_SIZE});
    }
    wire.count = 0;
}

static void at_most_two_requests_are_at_a_device(void **state UNUSED)
{
    submit(METHOD_SET, 3, 10);
    for (unsigned turn = 0; turn < 5; turn++) {
        assert_int_equal(step_after(0), 3 * 2);
        answer_all();
    }
    assert_int_equal(wire.answered, 30);
}

static void the_limit_grows_to_32_and_halves_on_loss(void **state UNUSED)
{
    submit(METHOD_GET, 4000, 1);
    assert_int_equal(step_after(0), 16);
    for (unsigned turn = 0; turn < 100; turn++) {
        answer_all();
        assert_in_range(step_after(0), 16, 32);
    }
    assert_int_equal(wire.count, 32);

    wire.count = 0;
    step_after(TIMEOUT / 2);
    answer_all();
    assert_int_equal(step_after(0), 16);
}

static void a_fixed_limit_is_obeyed_even_when_answers_are_late(void **state UNUSED)
{
    tear_down(NULL);
    open_window("max_wire_smps 4", false);
    submit(METHOD_GET, 100, 1);
    assert_int_equal(step_after(0), 4);
    assert_int_equal(step_after(TIMEOUT / 2), 4);
}

static void a_silent_device_costs_the_retries_of_two_requests(void **state UNUSED)
{
    submit(METHOD_SET, 1, 50);
    for (unsigned turn = 0; turn < 100; turn++)
        step_after(TIMEOUT / 8);
    assert_int_equal(wire.count, 2 * (1 + 3));
    assert_int_equal(wire.lost, 50);
}

static void a_held_window_repeats_no_set(void **state UNUSED)
{
    submit(METHOD_SET, 1, 1);
    step_after(0);
    window_hold_sets(wire.window, true);
    for (unsigned turn = 0; turn < 10; turn++)
        assert_int_equal(step_after(TIMEOUT), 1);
    window_hold_sets(wire.window, false);
    assert_int_equal(step_after(0), 2);
}

static void a_repeated_get_takes_one_of_the_two_places(void **state UNUSED)
{
    submit(METHOD_GET, 1, 1);
    assert_int_equal(step_after(0), 1);
    assert_int_equal(step_after(TIMEOUT / 2), 2);
    submit(METHOD_GET, 1, 5);
    assert_int_equal(step_after(0), 2);
    answer_all();
    assert_int_equal(step_after(0), 2);
    assert_int_equal(step_after(TIMEOUT / 2), 2);
}

static void a_slow_request_goes_alone_and_is_given_the_long_timeout(void **state UNUSED)
{
    window_submit(wire.window, &(struct mad_request){.smp = {.method = METHOD_GET, .slow = true},
                                                     .device = 1,
                                                     .callback = on_result});
    submit(METHOD_GET, 1, 1);
    assert_int_equal(step_after(0), 1);
    for (usec_t waited = 0; waited < SECOND; waited += TIMEOUT / 8)
        assert_int_equal(step_after(TIMEOUT / 8), 1);
    assert_int_equal(step_after(TIMEOUT / 4), 2);
    assert_int_equal(ib_get(wire.mads[1], MAD_ATTRIBUTE), 0);
}

static void beside_another_manager_one_request_is_at_a_device(void **state UNUSED)
{
    tear_down(NULL);
    open_window("", true);
    submit(METHOD_GET, 3, 10);
    assert_int_equal(step_after(0), 3);
    assert_int_equal(step_after(TIMEOUT / 2), 3);
}

static void cancelling_spares_the_requests_of_other_owners(void **state UNUSED)
{
    submit(METHOD_GET, 2, 3);
    window_submit(wire.window, &(struct mad_request){
                                   .smp.method = METHOD_GET, .device = 1, .callback = on_result});
    assert_int_equal(step_after(0), 4);
    window_cancel(wire.window, &wire);
    answer_all();
    assert_int_equal(wire.answered, 0);
    assert_int_equal(step_after(0), 1);
    answer_all();
    assert_int_equal(wire.answered, 1);
    assert_int_equal(window_step(wire.window, wire.now), NEVER);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(at_most_two_requests_are_at_a_device),
        TEST(the_limit_grows_to_32_and_halves_on_loss),
        TEST(a_fixed_limit_is_obeyed_even_when_answers_are_late),
        TEST(a_silent_device_costs_the_retries_of_two_requests),
        TEST(a_held_window_repeats_no_set),
        TEST(a_repeated_get_takes_one_of_the_two_places),
        TEST(a_slow_request_goes_alone_and_is_given_the_long_timeout),
        TEST(beside_another_manager_one_request_is_at_a_device),
        TEST(cancelling_spares_the_requests_of_other_owners),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
