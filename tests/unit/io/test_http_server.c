/* The bound on what a server holds for slow clients, over loopback and with small limits. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "smd/io/http_server.h"
#include "tests/support/expect.h"

#define ANSWER_SIZE (16 * MEBIBYTE) /* more than the kernel buffers */
#define GET "GET / HTTP/1.1\r\nHost: test\r\n\r\n"

static struct http_server *server; /* it cannot be closed, so the tests share it */
static struct address address;
static unsigned served;

static void serve(void *context UNUSED, struct http_client *client,
                  const struct http_request *request UNUSED)
{
    served++;
    http_respond(client, (struct http_response){.status = HTTP_OK,
                                                .content_type = "text/plain",
                                                .body = {xcalloc(1, ANSWER_SIZE), ANSWER_SIZE}});
}

static int open_server(void **state UNUSED)
{
    static const struct http_limits limits = {.connections = 8,
                                              .connections_per_address = 8,
                                              .patience = 3600 * SECOND,
                                              .buffered = 5 * ANSWER_SIZE / 2,
                                              .keep_alive = true};

    assert_true(address_parse("127.0.0.1", 0, AF_INET, &address));

    int probe = address_listen(&address);
    assert_int_equal(getsockname(probe, (struct sockaddr *)&address.storage, &address.size), 0);
    close(probe);
    server = http_server_open(&address, &limits, NULL, serve, NULL);
    return !server;
}

static int ask(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    assert_int_equal(connect(fd, (struct sockaddr *)&address.storage, address.size), 0);
    assert_int_equal(write(fd, GET, strlen(GET)), strlen(GET));
    for (unsigned before = served; served == before;)
        http_server_step(server, clock_now(), true);
    return fd;
}

/* Returns whether all of the page came. */
static bool read_page(int fd)
{
    static char buffer[1 << 16];
    size_t total = 0, head = 0;

    while (total < head + ANSWER_SIZE) {
        http_server_step(server, clock_now(), true);

        ssize_t size = recv(fd, buffer, sizeof(buffer), MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN))
            return false;
        if (size > 0 && !total)
            head = strnlen(buffer, (size_t)size);
        total += (size_t)MAX(size, 0);
    }
    return true;
}

static void answers_count_towards_the_bound_until_they_are_read(void **state UNUSED)
{
    int fds[6];
    unsigned whole = 0;

    for (size_t i = 0; i < 3; i++)
        assert_true(read_page(fds[i] = ask()));
    for (size_t i = 3; i < COUNT_OF(fds); i++)
        fds[i] = ask();
    for (size_t i = 3; i < COUNT_OF(fds); i++)
        whole += read_page(fds[i]);
    assert_int_equal(whole, 2);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(poll(&(struct pollfd){fds[i], POLLIN, 0}, 1, 0), 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_count_towards_the_bound_until_they_are_read),
    };

    return cmocka_run_group_tests(tests, open_server, NULL);
}
