#include "smd/io/http_server.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <utlist.h>

#define HEADER_ROOM ((size_t)128 << 10) /* a path may list thousands of GUIDs */
#define PARAMETERS_MAX 16
/* The library also counts connections that were dismissed, until it has seen them end. */
#define DISMISSED_MAX 32
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct http_client {
    struct http_server *server;
    struct MHD_Connection *connection;
    struct certificate *certificate;
    char address[INET6_ADDRSTRLEN];
    usec_t deadline; /* NEVER while the client waits for us */
    bool dismissed;
    bool suspended;

    uint8_t *body;
    size_t body_size, body_capacity;
    bool body_too_large;
    struct MHD_Response *response; /* until the library takes it */
    unsigned status;
    size_t response_size; /* until it is sent */
    struct http_client *prev, *next;
};

struct http_server {
    struct MHD_Daemon *http;
    struct http_limits limits;
    struct certificate *certificate;
    struct http_client *clients; /* but for those that were dismissed */
    http_handler *handle;
    void *context;
    usec_t due;
};

/* Of one address, or with NULL of all. */
struct census {
    unsigned count;
    size_t buffered;
    struct http_client *slowest, *largest; /* of those that keep us waiting; may be NULL */
};

static size_t buffered_for(const struct http_client *client)
{
    return client->body_size + client->response_size;
}

static struct census take_census(const struct http_server *server, const char *address)
{
    struct census census = {0};

    for (struct http_client *client = server->clients; client; client = client->next) {
        if (address && strcmp(client->address, address) != 0)
            continue;
        census.count++;
        census.buffered += buffered_for(client);
        if (client->deadline == NEVER)
            continue;
        if (!census.slowest || client->deadline < census.slowest->deadline)
            census.slowest = client;
        if (!census.largest || buffered_for(client) > buffered_for(census.largest))
            census.largest = client;
    }
    return census;
}

/* The library closes the descriptor when it sees the end of the stream. */
static void dismiss(struct http_client *client)
{
    shutdown(
        MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        SHUT_RDWR);
    DL_DELETE(client->server->clients, client);
    client->dismissed = true;
}

static void drop_body(struct http_client *client)
{
    free(client->body);
    client->body = NULL;
    client->body_size = client->body_capacity = 0;
}

/* One that is too large is still read to its end, or the client might not see the refusal. */
static void add_to_body(struct http_client *client, const char *data, size_t size)
{
    client->body_too_large |= client->body_size + size > client->server->limits.body;
    if (client->body_too_large) {
        drop_body(client);
        return;
    }
    client->body = grow(client->body, &client->body_capacity, client->body_size + size, 1);
    memcpy(client->body + client->body_size, data, size);
    client->body_size += size;
}

struct query {
    struct http_parameter parameters[PARAMETERS_MAX];
    size_t count;
};

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind UNUSED,
                                     const char *name, const char *value)
{
    struct query *query = context;

    if (name[0])
        query->parameters[query->count++] = (struct http_parameter){name, value ? value : ""};
    return query->count < PARAMETERS_MAX ? MHD_YES : MHD_NO;
}

static void pass_on(struct http_client *client, const char *method, const char *path)
{
    struct query query = {0};

    MHD_get_connection_values(client->connection, MHD_GET_ARGUMENT_KIND, add_parameter, &query);
    client->deadline = NEVER;
    client->server->handle(
        client->server->context, client,
        &(struct http_request){
            .from = client->address,
            .method = method,
            .path = path,
            .authorization = MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND,
                                                         MHD_HTTP_HEADER_AUTHORIZATION),
            .origin = MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND, "Origin"),
            .destination =
                MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND, "Sec-Fetch-Dest"),
            .parameters = query.parameters,
            .parameter_count = query.count,
            .body = {client->body, client->body_size},
            .body_too_large = client->body_too_large,
        });
    client->body_too_large = false;
    drop_body(client);
}

/* Called for the head, for each piece of the body, at its end, and again once it is resumed. */
static enum MHD_Result on_request(void *context UNUSED, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version UNUSED,
                                  const char *data, size_t *size, void **begun)
{
    struct http_client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (client->dismissed)
        return MHD_NO;
    if (!*begun || *size) {
        *begun = client;
        if (*size)
            add_to_body(client, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!client->response)
        pass_on(client, method, path);
    if (!client->response) {
        client->suspended = true;
        MHD_suspend_connection(connection);
        return MHD_YES;
    }

    enum MHD_Result result = MHD_queue_response(connection, client->status, client->response);
    MHD_destroy_response(client->response);
    client->response = NULL;
    return result;
}

void http_respond(struct http_client *client, struct http_response response)
{
    client->status = response.status;
    client->response_size = response.body.size;
    client->response = MHD_create_response_from_buffer(
        response.body.size, (void *)response.body.data, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(client->response, MHD_HTTP_HEADER_CONTENT_TYPE, response.content_type);
    if (response.header)
        MHD_add_response_header(client->response, response.header, response.header_is);
    for (const struct http_parameter *each = response.usual_headers; each && each->name; each++)
        MHD_add_response_header(client->response, each->name, each->value);
    if (!client->server->limits.keep_alive)
        MHD_add_response_header(client->response, MHD_HTTP_HEADER_CONNECTION, "close");
    client->deadline = clock_now() + client->server->limits.patience;
    if (client->suspended)
        MHD_resume_connection(client->connection);
    client->suspended = false;
    client->server->due = LONG_AGO;
}

static void on_sent(void *context UNUSED, struct MHD_Connection *connection UNUSED, void **begun,
                    enum MHD_RequestTerminationCode code UNUSED)
{
    if (*begun)
        ((struct http_client *)*begun)->response_size = 0;
}

/* A zero byte would cut a path short, and so make it name something else. */
static size_t unescape(void *context UNUSED, struct MHD_Connection *connection UNUSED, char *text)
{
    size_t size = MHD_http_unescape(text);

    for (char *zero; (zero = memchr(text, '\0', size));)
        *zero = '?';
    return size;
}

static struct http_client *admit(struct http_server *server, struct MHD_Connection *connection)
{
    struct http_client *client = xcalloc(1, sizeof(*client));
    const struct sockaddr *from =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;

    *client = (struct http_client){.server = server,
                                   .connection = connection,
                                   .certificate = certificate_hold(server->certificate),
                                   .deadline = clock_now() + server->limits.patience};
    getnameinfo(from,
                from->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                            : sizeof(struct sockaddr_in),
                client->address, sizeof(client->address), NULL, 0, NI_NUMERICHOST);
    if (client->certificate) /* the library itself knows only the first */
        gnutls_credentials_set(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            GNUTLS_CRD_CERTIFICATE, client->certificate->credentials);
    DL_APPEND(server->clients, client);

    struct census own = take_census(server, client->address), all = take_census(server, NULL);
    if (own.count > server->limits.connections_per_address)
        dismiss(own.slowest);
    else if (all.count > server->limits.connections)
        dismiss(all.slowest);
    return client;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct http_client *client = *own;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = admit(server, connection);
        return;
    }
    if (!client->dismissed)
        DL_DELETE(server->clients, client);
    if (client->response)
        MHD_destroy_response(client->response);
    certificate_free(client->certificate);
    free(client->body);
    free(client);
}

struct http_server *http_server_open(const struct address *address,
                                     const struct http_limits *limits,
                                     struct certificate *certificate, http_handler *handle,
                                     void *context)
{
    struct http_server *server = xcalloc(1, sizeof(*server));
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (certificate ? MHD_USE_TLS : 0) |
                     (address->storage.ss_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
    struct MHD_OptionItem tls[4] = {{MHD_OPTION_END, 0, NULL}};

    if (certificate) {
        tls[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, certificate->chain};
        tls[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, certificate->key};
        tls[2] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES};
    }
    *server = (struct http_server){.limits = *limits, .handle = handle, .context = context};
    server->http = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, server, MHD_OPTION_SOCK_ADDR, &address->storage,
        MHD_OPTION_CONNECTION_LIMIT, limits->connections + DISMISSED_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_ROOM, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, server, MHD_OPTION_NOTIFY_COMPLETED, on_sent, server,
        MHD_OPTION_UNESCAPE_CALLBACK, unescape, server, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
    if (!server->http) {
        free(server);
        return NULL;
    }
    server->certificate = certificate_hold(certificate);
    return server;
}

void http_server_renew(struct http_server *server, struct certificate *certificate)
{
    certificate_free(server->certificate);
    server->certificate = certificate;
}

int http_server_fd(const struct http_server *server)
{
    return MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

/* Returns the next deadline. */
static usec_t enforce_limits(struct http_server *server, usec_t now)
{
    for (;;) {
        struct census census = take_census(server, NULL);

        if (!census.slowest)
            return NEVER;
        if (now >= census.slowest->deadline)
            dismiss(census.slowest);
        else if (census.buffered > server->limits.buffered)
            dismiss(census.largest);
        else
            return census.slowest->deadline;
    }
}

usec_t http_server_step(struct http_server *server, usec_t now, bool readable)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    if (!readable && now < server->due)
        return server->due;
    MHD_run(server->http);
    server->due = enforce_limits(server, now);
    if (MHD_get_timeout(server->http, &wait_ms) == MHD_YES)
        server->due = MIN(server->due, now + (usec_t)wait_ms * MSEC);
    return server->due;
}
