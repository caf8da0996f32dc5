/* The node's HTTP server. It runs on the owner's thread, never blocks, and knows no page itself. */
#pragma once

#include "smd/io/transport/address.h"

struct http_response {
    unsigned status;
    const char *content_type;
    struct bytes body; /* the server copies it */
};

typedef struct http_response http_handler(void *context, const char *method, const char *path);

/* Returns NULL, with errno, if it cannot listen. It lasts as long as the process. */
struct http_server *http_server_open(const struct address *address, http_handler *handle,
                                     void *context);

/* Readable when http_server_step has work. */
int http_server_fd(const struct http_server *server);

/* Returns when it next needs a call, readable or not. */
usec_t http_server_step(struct http_server *server, usec_t now, bool readable);
