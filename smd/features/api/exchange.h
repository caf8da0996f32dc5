/*
 * Requests in, responses out. This half parses and formats, which may take long, and touches no
 * state of the node. So it runs on the listener's thread.
 */
#pragma once

#include "smd/features/api/route.h"

#define API_BODY_MAX ((size_t)1 << 20)

/* `exchange` starts as zeros. Returns whether its order must be carried out before the end. */
bool exchange_begin(struct exchange *exchange, const struct http_request *request);

/* Frees what the exchange holds. The response borrows from it. */
struct http_response exchange_end(struct exchange *exchange);
