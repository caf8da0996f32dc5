/* The metrics, over HTTP. They are served on the owner's thread. */
#pragma once

#include "smd/io/process.h"

/* As http_server_open. */
struct http_server *http_pages_open(const struct address *address, struct daemon *daemon);

/* As http_server_step. */
usec_t http_pages_step(struct daemon *daemon, usec_t now, bool readable);
