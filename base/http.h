/* An HTTP request and its response, as they pass between a server and the logic. */
#pragma once

#include "base/base.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_CONFLICT = 409,
    HTTP_CONTENT_TOO_LARGE = 413,
    HTTP_UNAVAILABLE = 503,
};

struct http_parameter {
    const char *name, *value; /* decoded. Without "=", the value is empty */
};

/* All of it is borrowed, and may hold any bytes. */
struct http_request {
    const char *from; /* the client's address */
    const char *method;
    const char *path;          /* decoded, and without the query */
    const char *authorization; /* that header, or NULL */
    const char *origin;        /* likewise. Browsers send it with every change */
    const char *destination;   /* Sec-Fetch-Dest, or NULL: what a browser wants it for */
    const struct http_parameter *parameters;
    size_t parameter_count;
    struct bytes body;
    bool body_too_large; /* and so left out */
};

struct http_response {
    enum http_status status;
    const char *content_type;
    struct bytes body;                          /* from malloc; the server takes it */
    const char *header, *header_is;             /* one more header, or NULL */
    const struct http_parameter *usual_headers; /* up to one that has no name; or NULL */
};
