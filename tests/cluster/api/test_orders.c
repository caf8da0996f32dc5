/* Tokens and the API's orders under faults that would take real processes many seconds. */
#include "smd/features/api/exchange.h"
#include "smd/features/partitions/whole.h"
#include "tests/model/build.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"

#define VERSION "/ufmRest/app/ufm_version"

static struct testbed *bed;
static struct errand errand;

struct pending {
    struct exchange exchange;
    bool done;
};

/* Returns whether it succeeded. */
static bool on_token(struct machine *machine, const char *command)
{
    errand_start(&errand, machine, command, "{'name': 'ci'}");
    return errand_finish(&errand);
}

/* As an Authorization header. */
static struct phrase new_token(struct machine *machine)
{
    assert_true(on_token(machine, "token create"));
    return phrase_of("Bearer %s", text_of(errand.result, "token"));
}

static void revoke_token(struct machine *machine)
{
    assert_true(on_token(machine, "token revoke"));
}

static void note_done(struct order *order)
{
    ((struct pending *)order)->done = true;
}

/* With a body it is a POST. */
static struct pending *send_request(struct machine *machine, const char *token, const char *path,
                                    const char *body)
{
    struct pending *pending = xcalloc(1, sizeof(*pending));

    pending->exchange.order.done = note_done;
    assert_true(exchange_begin(&pending->exchange,
                               &(struct http_request){.from = "test",
                                                      .method = body ? "POST" : "GET",
                                                      .path = path,
                                                      .authorization = token,
                                                      .body = text_as_bytes(body ? body : "")}));
    order_submit(machine->control, machine_now(machine), &pending->exchange.order);
    manager_step(machine_enter(machine), machine_now(machine));
    return pending;
}

static struct pending *send_change(struct machine *machine, const char *token, unsigned pkey)
{
    return send_request(machine, token, "/ufmRest/resources/pkeys",
                        phrase_of("{\"pkey\": \"%#x\", \"guids\": [\"%016" PRIx64 "\"]}", pkey,
                                  UINT64_C(0x0200000000000000) + pkey)
                            .text);
}

static enum http_status await(struct pending *pending)
{
    assert_within(bed, TESTBED_PATIENCE, pending->done);

    struct http_response response = exchange_end(&pending->exchange);
    bytes_free(response.body);
    free(pending);
    return response.status;
}

static enum http_status try_token(struct machine *machine, const char *token)
{
    return await(send_request(machine, token, VERSION, NULL));
}

static int start(void **state)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 3, 2);
    bed = testbed_new(model, 3, "");
    testbed_start_all(bed);
    *state = bed->machines;
    return 0;
}

static int set_up(void **state)
{
    start(state);
    assert_settles(bed);
    assert_ptr_equal(testbed_master(bed), *state);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    testbed_free(bed);
    errand_clear(&errand);
    return 0;
}

static void only_root_may_create_a_token(void **state)
{
    struct machine *a = *state;

    assert_true(on_token(a, "token list"));
    a->control->env.owner = 0;
    assert_false(on_token(a, "token create"));
    assert_non_null(strstr(errand.failure.text, "only root"));
    assert_int_equal(tokens_all(machine_fabric(*state))->count, 0);
}

static void forbid_tokens(struct testbed *own, bool is_mad, uint8_t *data, size_t size)
{
    *(size_t *)own->context += !is_mad && memmem(data, size, "token create", 12);
    assert_null(memmem(data, size, TOKEN_PREFIX, strlen(TOKEN_PREFIX)));
}

static void a_token_never_leaves_the_node_that_drew_it(void **state)
{
    struct machine *a = *state, *b = a + 1;
    size_t relayed = 0;

    bed->context = &relayed;
    bed->tamper = forbid_tokens;

    struct phrase token = new_token(b);
    assert_int_equal(await(send_change(b, token.text, 5)), HTTP_OK);
    assert_int_equal(try_token(a, token.text), HTTP_OK);
    assert_int_equal(relayed, 1);
    assert_false(testbed_logged(bed, TOKEN_PREFIX));
}

static void a_node_that_missed_a_revocation_honours_no_token(void **state)
{
    struct machine *a = *state, *b = a + 1, *c = a + 2;
    struct phrase token = new_token(a);

    assert_int_equal(try_token(c, token.text), HTTP_OK);
    network_isolate(c, NETWORK_DROP);
    revoke_token(b);
    assert_int_equal(try_token(c, token.text), HTTP_UNAVAILABLE);
    assert_int_equal(try_token(a, token.text), HTTP_UNAUTHORIZED);
    assert_int_equal(try_token(b, token.text), HTTP_UNAUTHORIZED);
    assert_int_equal(tokens_all(machine_fabric(a))->count, 1);

    network_isolate(c, NETWORK_SOUND);
    assert_settles(bed);
    testbed_run(bed, 100 * MSEC);
    assert_int_equal(try_token(c, token.text), HTTP_UNAUTHORIZED);
    assert_int_equal(tokens_all(machine_fabric(c))->count, 0);
}

static void a_master_that_slept_through_a_revocation_honours_no_token(void **state)
{
    struct machine *a = *state, *b = a + 1;
    struct phrase token = new_token(a);

    machine_freeze(a);
    testbed_run(bed, 3 * SECOND);
    revoke_token(b);
    network_isolate(a, NETWORK_DROP);
    machine_thaw(a);
    assert_int_equal(try_token(a, token.text), HTTP_UNAVAILABLE);
}

static void a_revocation_survives_a_master_that_never_heard_of_it(void **state)
{
    struct machine *a = *state, *b = a + 1, *c = a + 2;
    struct phrase token = new_token(a);

    machine_kill(b);
    machine_kill(c);
    revoke_token(a);
    testbed_run(bed, 2 * SECOND);
    machine_kill(a);
    machine_start(b);
    assert_settles(bed);
    assert_true(on_token(b, "token list"));
    assert_int_equal(try_token(b, token.text), HTTP_OK);
    machine_start(a);
    assert_settles(bed);
    assert_true(on_token(a, "token list"));
    assert_int_equal(try_token(a, token.text), HTTP_UNAUTHORIZED);
    assert_int_equal(try_token(b, token.text), HTTP_UNAUTHORIZED);
}

static void a_change_waits_for_the_successor_of_a_master_that_hangs(void **state)
{
    struct machine *a = *state, *c = a + 2;
    struct phrase token = new_token(a);
    usec_t began = testbed_now(bed);

    machine_freeze(a);
    assert_int_equal(await(send_change(c, token.text, 5)), HTTP_OK);
    assert_true(testbed_now(bed) - began < 5 * SECOND / 2);
}

static void a_change_that_cannot_be_committed_fails_before_the_client_gives_up(void **state)
{
    struct machine *a = *state, *c = a + 2;
    struct phrase token = new_token(a);
    usec_t began = testbed_now(bed);

    network_isolate(c, NETWORK_DROP);
    assert_int_equal(await(send_change(c, token.text, 5)), HTTP_UNAVAILABLE);
    assert_true(testbed_now(bed) - began < 9 * SECOND);
}

/* Made later, it could undo a removal that its client has had acknowledged since. */
static void a_change_that_was_given_up_is_not_made_later(void **state)
{
    struct machine *a = *state, *c = a + 2;

    assert_within(bed, TESTBED_PATIENCE, machine_is_master(a));
    bed->job_time = 2 * ORDER_PATIENCE; /* so the subnet is slow to come up */

    struct phrase token = new_token(a);
    assert_within(bed, SECOND, c->status.self->in_sync);
    assert_int_equal(try_token(c, token.text), HTTP_OK);
    assert_int_equal(await(send_change(c, token.text, 5)), HTTP_UNAVAILABLE);
    bed->job_time = MSEC;
    testbed_run(bed, 2 * ORDER_PATIENCE);
    assert_int_equal(await(send_change(c, token.text, 6)), HTTP_OK);
    assert_null(partition_find(machine_fabric(a), 5));
}

static void the_last_node_serves_alone(void **state)
{
    struct machine *a = *state, *b = a + 1, *c = a + 2;
    struct phrase token = new_token(a);

    machine_kill(a);
    machine_kill(b);
    assert_int_equal(await(send_change(c, token.text, 5)), HTTP_OK);
    machine_kill(c);
    machine_start(c);
    assert_settles(bed);
    assert_true(on_token(c, "token list"));
    assert_int_equal(await(send_change(c, token.text, 6)), HTTP_OK);
    assert_non_null(partition_find(machine_fabric(c), 5));
    revoke_token(c);
    assert_int_equal(try_token(c, token.text), HTTP_UNAUTHORIZED);
}

static size_t count_calls(const struct control *control)
{
    size_t count = 0;

    for (const struct call *call = control->calls; call; call = call->next)
        count += call->stage != CALL_OVER;
    return count;
}

static void programs_leave_the_operator_room_and_all_get_their_turn(void **state)
{
    struct machine *a = *state;
    struct phrase token = new_token(a);
    struct pending *pending[3 * 100];

    a->disk.latency = SECOND / 2;
    for (unsigned i = 0; i < COUNT_OF(pending); i++)
        pending[i] = send_change(a + i % 3, token.text, i + 1);
    testbed_run(bed, 200 * MSEC);
    assert_true(count_calls(a->control) >= CONTROL_CALLS_MAX);
    assert_true(on_token(a, "token list"));
    a->disk.latency = MSEC;
    for (size_t i = 0; i < COUNT_OF(pending); i++)
        assert_int_equal(await(pending[i]), HTTP_OK);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_root_may_create_a_token),
        TEST(a_token_never_leaves_the_node_that_drew_it),
        TEST(a_node_that_missed_a_revocation_honours_no_token),
        TEST(a_master_that_slept_through_a_revocation_honours_no_token),
        TEST(a_revocation_survives_a_master_that_never_heard_of_it),
        TEST(a_change_waits_for_the_successor_of_a_master_that_hangs),
        TEST(a_change_that_cannot_be_committed_fails_before_the_client_gives_up),
        cmocka_unit_test_setup_teardown(a_change_that_was_given_up_is_not_made_later, start,
                                        tear_down),
        TEST(the_last_node_serves_alone),
        TEST(programs_leave_the_operator_room_and_all_get_their_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
