#include "smd/io/http_server.h"

#include <microhttpd.h>
#include <utlist.h>

/* The oldest connection gives way to a new one, so those that stall cannot keep a scraper out. */
#define CONNECTIONS_MAX 32
#define CONNECTION_LIFE (10 * SECOND)

struct client {
    int fd; /* -1 once it has been dismissed */
    usec_t deadline;
    struct client *prev, *next;
};

struct http_server {
    struct MHD_Daemon *http;
    struct client *clients; /* oldest first */
    size_t count;
    http_handler *handle;
    void *context;
    usec_t due;
};

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version UNUSED,
                              const char *body UNUSED, size_t *body_size UNUSED,
                              void **request UNUSED)
{
    const struct http_server *server = context;
    struct http_response page = server->handle(server->context, method, url);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        page.body.size, (void *)page.body.data, MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");

    enum MHD_Result result = MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return result;
}

static void strike_off(struct http_server *server, struct client *client)
{
    DL_DELETE(server->clients, client);
    server->count--;
    client->fd = -1;
}

/* The library closes the descriptor when it sees the end of the stream. */
static void dismiss_oldest(struct http_server *server)
{
    shutdown(server->clients->fd, SHUT_RDWR);
    strike_off(server, server->clients);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct client *client = *own;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = client = xcalloc(1, sizeof(*client));
        client->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        client->deadline = clock_now() + CONNECTION_LIFE;
        DL_APPEND(server->clients, client);
        if (++server->count > CONNECTIONS_MAX)
            dismiss_oldest(server);
        return;
    }
    if (client->fd >= 0)
        strike_off(server, client);
    free(client);
}

struct http_server *http_server_open(const struct address *address, http_handler *handle,
                                     void *context)
{
    struct http_server *server = xcalloc(1, sizeof(*server));
    unsigned flags =
        MHD_USE_EPOLL | (address->storage.ss_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);

    server->handle = handle;
    server->context = context;
    server->http =
        MHD_start_daemon(flags, 0, NULL, NULL, answer, server, MHD_OPTION_SOCK_ADDR,
                         &address->storage, MHD_OPTION_CONNECTION_LIMIT, 2 * CONNECTIONS_MAX,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    if (server->http)
        return server;
    free(server);
    return NULL;
}

int http_server_fd(const struct http_server *server)
{
    return MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

usec_t http_server_step(struct http_server *server, usec_t now, bool readable)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    if (!readable && now < server->due)
        return server->due;
    while (server->clients && now >= server->clients->deadline)
        dismiss_oldest(server);
    MHD_run(server->http);
    server->due = server->clients ? server->clients->deadline : NEVER;
    if (MHD_get_timeout(server->http, &wait_ms) == MHD_YES)
        server->due = MIN(server->due, now + (usec_t)wait_ms * MSEC);
    return server->due;
}
