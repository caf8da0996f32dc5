/* An HTTP server that never blocks, and knows no page itself. All calls must share a thread. */
#pragma once

#include "base/http.h"
#include "smd/io/certificate.h"
#include "smd/io/transport/address.h"

struct http_client;

/* The request lasts only for the call. Each call needs an http_respond, then or later. */
typedef void http_handler(void *context, struct http_client *client,
                          const struct http_request *request);

/* At a limit, a client that keeps the server waiting gives way: the slowest, or the largest. */
struct http_limits {
    unsigned connections, connections_per_address;
    usec_t patience; /* to send a request, and to read the response before it */
    size_t body;
    size_t buffered; /* of all bodies and responses together */
    bool keep_alive;
};

/*
 * Returns NULL, with errno, if it cannot listen. It lasts as long as the process. With a
 * certificate, which it holds, it speaks only TLS.
 */
struct http_server *http_server_open(const struct address *address,
                                     const struct http_limits *limits,
                                     struct certificate *certificate, http_handler *handle,
                                     void *context);

/* Takes it, for the connections that are still to come. */
void http_server_renew(struct http_server *server, struct certificate *certificate);

/* Readable when http_server_step has work. */
int http_server_fd(const struct http_server *server);

/* Returns when it next needs a call, readable or not. */
usec_t http_server_step(struct http_server *server, usec_t now, bool readable);

void http_respond(struct http_client *client, struct http_response response);
