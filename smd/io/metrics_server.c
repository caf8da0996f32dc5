#include "smd/io/metrics_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

/* The oldest connection gives way to a new one, so those that stall cannot keep a scraper out. */
#define CONNECTIONS_MAX 32
#define CONNECTION_LIFE (10 * SECOND)
#define ACCEPTS_AT_ONCE 8

/* A page serves for this many times what it took to make, so that no scraper can hog the owner. */
#define PAGE_LIFE_FACTOR 20

struct visitor {
    int fd; /* -1 once it has been dismissed */
    usec_t deadline;
    struct visitor *prev, *next;
};

struct metrics_server {
    struct MHD_Daemon *http;
    int listener, epoll;
    struct visitor *visitors; /* oldest first */
    size_t count;
    page_writer *write_page;
    void *context;
    usec_t due;
    char *page;
    size_t page_size;
    usec_t page_expires;
};

static void refresh_page(struct metrics_server *server)
{
    usec_t started = clock_now();

    if (started < server->page_expires)
        return;
    free(server->page);

    FILE *out = open_memstream(&server->page, &server->page_size);
    assert(out);
    server->write_page(server->context, out);
    fclose(out);
    server->page_expires = started + PAGE_LIFE_FACTOR * (clock_now() - started);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, char *text,
                               size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");

    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version UNUSED,
                              const char *body UNUSED, size_t *body_size UNUSED,
                              void **request UNUSED)
{
    static char hint[] = "smd serves only GET /metrics\n";
    struct metrics_server *server = context;

    if (strcmp(url, "/metrics") != 0 || strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return respond(connection, MHD_HTTP_NOT_FOUND, hint, strlen(hint));
    refresh_page(server);
    return respond(connection, MHD_HTTP_OK, server->page, server->page_size);
}

static void strike_off(struct metrics_server *server, struct visitor *visitor)
{
    DL_DELETE(server->visitors, visitor);
    server->count--;
    visitor->fd = -1;
}

/* The library closes the descriptor when it sees the end of the stream. */
static void dismiss_oldest(struct metrics_server *server)
{
    shutdown(server->visitors->fd, SHUT_RDWR);
    strike_off(server, server->visitors);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event)
{
    struct metrics_server *server = context;
    struct visitor *visitor = *own;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = visitor = xcalloc(1, sizeof(*visitor));
        visitor->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        visitor->deadline = clock_now() + CONNECTION_LIFE;
        DL_APPEND(server->visitors, visitor);
        server->count++;
        return;
    }
    if (visitor->fd >= 0)
        strike_off(server, visitor);
    free(visitor);
}

static bool watch(const struct metrics_server *server, int fd)
{
    return epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
           0;
}

static bool start_http(struct metrics_server *server)
{
    server->http =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, answer, server,
                         MHD_OPTION_CONNECTION_LIMIT, 2 * CONNECTIONS_MAX,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    return server->http && watch(server, server->listener) &&
           watch(server, MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
}

struct metrics_server *metrics_server_open(const struct address *address, page_writer *write_page,
                                           void *context, struct error *error)
{
    struct metrics_server *server = xcalloc(1, sizeof(*server));

    server->write_page = write_page;
    server->context = context;
    server->epoll = epoll_create1(EPOLL_CLOEXEC);
    server->listener = address_listen(address);
    if (server->listener >= 0 && start_http(server))
        return server;

    int cause = errno;
    fail_with(error, "cannot serve metrics at %s: %s", address_text(address).text, strerror(cause));
    metrics_server_close(server);
    return NULL;
}

void metrics_server_close(struct metrics_server *server)
{
    if (!server)
        return;
    if (server->http)
        MHD_stop_daemon(server->http);
    close(server->listener);
    close(server->epoll);
    free(server->page);
    free(server);
}

int metrics_server_fd(const struct metrics_server *server)
{
    return server->epoll;
}

static void admit(struct metrics_server *server)
{
    for (unsigned i = 0; i < ACCEPTS_AT_ONCE; i++) {
        struct address from = {.size = sizeof(from.storage)};
        int fd = accept4(server->listener, (struct sockaddr *)&from.storage, &from.size,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0)
            return;
        if (server->visitors && server->count >= CONNECTIONS_MAX)
            dismiss_oldest(server);
        MHD_add_connection(server->http, fd, (struct sockaddr *)&from.storage, from.size);
    }
}

usec_t metrics_server_step(struct metrics_server *server, usec_t now, bool readable)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    if (!readable && now < server->due)
        return server->due;
    admit(server);
    while (server->visitors && now >= server->visitors->deadline)
        dismiss_oldest(server);
    MHD_run(server->http);
    server->due = server->visitors ? server->visitors->deadline : NEVER;
    if (MHD_get_timeout(server->http, &wait_ms) == MHD_YES)
        server->due = MIN(server->due, now + (usec_t)wait_ms * MSEC);
    return server->due;
}
