/* Real sockets, on a loopback address of this process's own. */
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "base/log.h"
#include "smd/io/transport/transport.h"

#include <cmocka.h>

#define NODES 3
#define PATIENCE (30 * SECOND)

struct end {
    struct transport *transport;
    struct transport_node node;
    struct job *lookups[8];
    size_t lookup_count;
    unsigned events[NODES][LINK_DENIED + 1];
    size_t messages, last_size;
    usec_t received_at;
    bool in_order;
};

static struct world {
    char host[32];
    char key_path[64];
    struct cluster_key key, other_key;
    struct end ends[NODES];
    char log[4096];
} world;

static struct end *const a = &world.ends[0], *const b = &world.ends[1], *const c = &world.ends[2];

static void keep_line(void *context UNUSED, enum log_level level UNUSED, const char *line)
{
    size_t used = strlen(world.log);

    snprintf(world.log + used, sizeof(world.log) - used, "%s\n", line);
}

static void queue_lookup(void *context, struct job *job)
{
    struct end *end = context;

    job->run(job);
    end->lookups[end->lookup_count++] = job;
}

static void finish_lookups(struct end *end)
{
    while (end->lookup_count) {
        struct job *job = end->lookups[--end->lookup_count];

        job->done(job);
    }
}

static void on_message(void *context, usec_t now, struct bytes message)
{
    struct end *end = context;

    end->in_order &= message.size == end->last_size + 1;
    end->last_size = message.size;
    end->received_at = now;
    end->messages++;
}

static void on_link(void *context, usec_t now UNUSED, const char *peer, enum link_event event)
{
    ((struct end *)context)->events[peer[0] - 'a'][event]++;
}

static unsigned seen(const struct end *by, const struct end *of, enum link_event event)
{
    return by->events[of - world.ends][event];
}

static struct transport *listen_as(const struct transport_node *node, const struct cluster_key *key,
                                   const struct transport_env *env, struct error *error)
{
    struct address address;

    assert_int_equal(address_resolve(node->host, node->port, AF_UNSPEC, &address), 0);
    return transport_new(&address, key, env, error);
}

static void start(struct end *end, const struct cluster_key *key, const struct end *peer)
{
    struct transport_env env = {{end, queue_lookup}, end, on_message, on_link};
    struct error error;

    if (!(end->transport = listen_as(&end->node, key, &env, &error)))
        fail_msg("%s", error.text);
    transport_set_peers(end->transport, &peer->node, 1);
}

static void stop(struct end *end)
{
    finish_lookups(end);
    transport_free(end->transport);
    end->transport = NULL;
}

/* Steps only when it was asked to, so that a lost wake-up shows as a hang. */
static void turn(usec_t deadline)
{
    struct pollfd fds[NODES];
    usec_t next = deadline;

    assert_true(clock_now() < deadline);
    for (size_t i = 0; i < NODES; i++) {
        struct end *end = &world.ends[i];

        fds[i] = (struct pollfd){end->transport ? transport_fd(end->transport) : -1, POLLIN, 0};
        finish_lookups(end);
        if (end->transport) {
            usec_t due = transport_step(end->transport, clock_now(), false);

            next = MIN(next, end->lookup_count ? 0 : due);
        }
    }

    usec_t now = clock_now();
    poll(fds, NODES, (int)(MAX(next - now, 0) / MSEC));
    for (size_t i = 0; i < NODES; i++)
        if (fds[i].revents)
            transport_step(world.ends[i].transport, clock_now(), true);
}

#define WAIT_FOR(condition)                                                                        \
    for (usec_t deadline = clock_now() + PATIENCE; !(condition);)                                  \
    turn(deadline)

static void send_size(struct end *from, const struct end *to, size_t size)
{
    transport_send(from->transport, to->node.name, (struct bytes){xcalloc(size, 1), size});
}

static void make_key(struct cluster_key *key)
{
    struct error error;

    unlink(world.key_path);
    assert_true(cluster_key_generate(world.key_path, &error));
    assert_true(cluster_key_load(world.key_path, key, &error));
}

static int set_up(void **state UNUSED)
{
    static const char *const names[NODES] = {"a", "b", "c"};
    unsigned pid = (unsigned)getpid();

    memset(&world, 0, sizeof(world));
    snprintf(world.host, sizeof(world.host), "127.%u.%u.200", pid / 256 % 250 + 1, pid % 256);
    snprintf(world.key_path, sizeof(world.key_path), "/dev/shm/smd-test-key-%u", pid);
    for (size_t i = 0; i < NODES; i++)
        world.ends[i] = (struct end){.node = {names[i], world.host, 19000 + i}, .in_order = true};
    make_key(&world.other_key);
    make_key(&world.key);
    log_set_sink(keep_line, NULL);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    for (size_t i = 0; i < NODES; i++)
        stop(&world.ends[i]);
    return unlink(world.key_path);
}

static void connect_pair(void)
{
    start(a, &world.key, b);
    start(b, &world.key, a);
    WAIT_FOR(seen(a, b, LINK_UP) && seen(b, a, LINK_UP));
}

static void delivers_in_order_up_to_the_size_limit(void **state UNUSED)
{
    connect_pair();
    for (size_t size = 1; size <= 2000; size++)
        send_size(a, b, size);
    WAIT_FOR(b->messages == 2000);
    assert_true(b->in_order);

    send_size(b, a, PEER_MESSAGE_MAX + 1);
    send_size(b, a, PEER_MESSAGE_MAX);
    WAIT_FOR(a->messages);
    assert_int_equal(a->last_size, PEER_MESSAGE_MAX);
    assert_int_equal(seen(b, a, LINK_CLOSED), 0);
}

/* As when the process is preempted just after it has read the clock. */
static void a_message_is_never_dated_before_it_was_sent(void **state UNUSED)
{
    connect_pair();

    usec_t sent_at = clock_now();
    send_size(a, b, 1);
    while (!b->messages &&
           poll(&(struct pollfd){transport_fd(b->transport), POLLIN, 0}, 1, PATIENCE / MSEC))
        transport_step(b->transport, sent_at - MSEC, true);
    assert_true(b->received_at >= sent_at);
}

static void queues_nothing_for_a_peer_that_is_down(void **state UNUSED)
{
    start(a, &world.key, b);
    WAIT_FOR(seen(a, b, LINK_REFUSED));
    send_size(a, b, 7);
    start(b, &world.key, a);
    WAIT_FOR(seen(a, b, LINK_UP));
    send_size(a, b, 1);
    WAIT_FOR(b->messages);
    assert_true(b->in_order);
}

static void reports_a_death_as_closed_and_then_refused(void **state UNUSED)
{
    pid_t child = fork();

    if (child == 0) {
        start(b, &world.key, a);
        for (usec_t deadline = clock_now() + PATIENCE; clock_now() < deadline;)
            turn(deadline + SECOND);
        _exit(1);
    }
    start(a, &world.key, b);
    WAIT_FOR(seen(a, b, LINK_UP));

    unsigned refusals = seen(a, b, LINK_REFUSED);
    kill(child, SIGKILL);
    WAIT_FOR(seen(a, b, LINK_REFUSED) > refusals);
    waitpid(child, NULL, 0);
    assert_int_equal(seen(a, b, LINK_CLOSED), 1);

    start(b, &world.key, a);
    WAIT_FOR(seen(a, b, LINK_UP) == 2);
}

static void a_wrong_key_gets_nothing_and_both_sides_say_why(void **state UNUSED)
{
    start(a, &world.key, b);
    start(b, &world.other_key, a);
    WAIT_FOR(seen(a, b, LINK_DENIED) && seen(b, a, LINK_DENIED));
    assert_int_equal(seen(a, b, LINK_UP) + seen(b, a, LINK_UP), 0);
    assert_non_null(strstr(world.log, "node a at"));
    assert_non_null(strstr(world.log, "node b at"));
    assert_non_null(strstr(world.log, ":19000: its cluster key differs"));
    assert_non_null(strstr(world.log, ":19001: its cluster key differs"));
}

static void the_public_half_of_the_key_is_not_enough(void **state UNUSED)
{
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_DEALER);
    char *endpoint = xasprintf("tcp://%s:0;%s:%u", world.host, world.host, a->node.port);

    start(a, &world.key, b);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, world.key.pairs[0].public_half, CLUSTER_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, world.other_key.pairs[0].public_half,
                   CLUSTER_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, world.other_key.pairs[0].secret_half,
                   CLUSTER_KEY_SIZE);
    assert_int_equal(zmq_connect(socket, endpoint), 0);
    assert_int_equal(zmq_send(socket, "hello", 5, 0), 5);
    WAIT_FOR(strstr(world.log, "its cluster key differs"));

    start(b, &world.key, a);
    WAIT_FOR(seen(b, a, LINK_UP));
    send_size(b, a, 1);
    WAIT_FOR(a->last_size == 1);
    assert_int_equal(a->messages, 1);
    zmq_close(socket);
    zmq_ctx_term(context);
    free(endpoint);
}

static void members_change_without_disturbing_the_rest(void **state UNUSED)
{
    connect_pair();
    start(c, &world.key, a);
    transport_set_peers(a->transport, (struct transport_node[]){c->node, b->node}, 2);
    WAIT_FOR(seen(a, c, LINK_UP));
    assert_int_equal(seen(a, b, LINK_UP), 1);

    transport_set_peers(a->transport, &c->node, 1);
    send_size(a, b, 1);
    send_size(a, c, 1);
    WAIT_FOR(c->messages);
    assert_int_equal(b->messages, 0);
    assert_int_equal(seen(a, c, LINK_UP), 1);
}

static void exchange_messages(void)
{
    size_t at_a = a->messages, at_b = b->messages;

    /* For longer than the new connections take, with no message lost on the way. */
    for (size_t i = 1; i <= 300; i++) {
        send_size(a, b, 1);
        send_size(b, a, 1);
        WAIT_FOR(a->messages == at_a + i && b->messages == at_b + i);
        usleep(200);
    }
}

static void a_key_changes_in_three_steps_with_no_break(void **state UNUSED)
{
    const struct key_pair old = world.key.pairs[0], new = world.other_key.pairs[0];
    const struct cluster_key steps[] = {{{old, new}, 2}, {{new, old}, 2}, {{new}, 1}};

    connect_pair();
    for (size_t i = 0; i < 2 * COUNT_OF(steps); i++) {
        transport_set_key(world.ends[i % 2].transport, &steps[i / 2]);
        exchange_messages();
    }
    assert_int_equal(seen(a, b, LINK_CLOSED) + seen(b, a, LINK_CLOSED), 0);
}

static void a_pair_that_is_given_up_ends_its_connections(void **state UNUSED)
{
    connect_pair();
    transport_set_key(a->transport, &world.other_key);
    send_size(b, a, 1);
    WAIT_FOR(seen(b, a, LINK_DENIED) && seen(a, b, LINK_DENIED));
    assert_int_equal(a->messages, 0);
}

static void an_address_in_use_is_an_error(void **state UNUSED)
{
    struct error error;

    start(a, &world.key, b);
    assert_null(listen_as(&a->node, &world.key, &(struct transport_env){0}, &error));
    assert_non_null(strstr(error.text, ":19000: Address already in use"));
}

static bool loads_as(const char *before, const char *text, const char *after, struct error *error)
{
    FILE *file = fopen(world.key_path, "w");
    struct cluster_key key;

    fprintf(file, "%s%s%s", before, text, after);
    fclose(file);
    return cluster_key_load(world.key_path, &key, error) &&
           memcmp(&key, &world.key, sizeof(key)) == 0;
}

static void a_key_file_survives_editors_but_not_damage(void **state UNUSED)
{
    struct error error;
    char text[41];

    zmq_z85_encode(text, world.key.pairs[0].secret_half, CLUSTER_KEY_SIZE);
    assert_false(cluster_key_generate(world.key_path, &error));
    assert_true(loads_as("", text, "", &error));
    assert_true(loads_as("\xef\xbb\xbf\r\n\t", text, " \r\n\r\n", &error));
    assert_false(loads_as("", text + 1, "\n", &error));
    assert_false(loads_as("\"", text + 1, "\n", &error));
    assert_false(loads_as("", text, "\nmore\n", &error));
    assert_false(loads_as("", "", "", &error));
    assert_non_null(strstr(error.text, "not a key"));

    chmod(world.key_path, 0644);
    assert_false(loads_as("", text, "\n", &error));
    assert_non_null(strstr(error.text, "chmod 600"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(delivers_in_order_up_to_the_size_limit),
        TEST(a_message_is_never_dated_before_it_was_sent),
        TEST(queues_nothing_for_a_peer_that_is_down),
        TEST(reports_a_death_as_closed_and_then_refused),
        TEST(a_wrong_key_gets_nothing_and_both_sides_say_why),
        TEST(the_public_half_of_the_key_is_not_enough),
        TEST(members_change_without_disturbing_the_rest),
        TEST(a_key_changes_in_three_steps_with_no_break),
        TEST(a_pair_that_is_given_up_ends_its_connections),
        TEST(an_address_in_use_is_an_error),
        TEST(a_key_file_survives_editors_but_not_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
