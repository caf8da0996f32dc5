/* What the API does for browsers: it serves the page, and keeps other sites from using them. */
#pragma once

#include "smd/features/api/route.h"
#include "smd/features/page/files.h"

/* Up to one that has no pattern. */
extern const struct route page_routes[];

/* For every response. */
extern const struct http_parameter browser_headers[];

/*
 * Refuses a change that comes from a browser. That adds the token which it remembers to any site's
 * request, and the page itself changes nothing.
 */
bool check_origin(struct exchange *exchange, const struct http_request *request);

/* The body of a refusal of the page: why, and what to do. */
struct bytes refusal_for_person(const struct exchange *exchange);

/* The value of WWW-Authenticate, should the request's token be missing or refused. */
const char *challenge_for(const struct http_request *request);
