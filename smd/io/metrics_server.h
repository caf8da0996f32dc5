/* Serves /metrics over HTTP, from the owner's thread. */
#pragma once

#include <stdio.h>

#include "smd/io/transport/address.h"

typedef void page_writer(void *context, FILE *out);

struct metrics_server *metrics_server_open(const struct address *address, page_writer *write_page,
                                           void *context, struct error *error);
void metrics_server_close(struct metrics_server *server);

/* Readable when metrics_server_step has work. */
int metrics_server_fd(const struct metrics_server *server);

/* Returns when it next needs a call, readable or not. */
usec_t metrics_server_step(struct metrics_server *server, usec_t now, bool readable);
