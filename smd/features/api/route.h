/* How a kind of request becomes a command, and that command's result an answer. */
#pragma once

#include "smd/features/api/orders.h"

/* One request, from its arrival to its response. */
struct exchange {
    struct order order;
    const struct route *route;
    bool for_person;              /* it asks for the page, so a refusal is plain text */
    unsigned options;             /* the route's own */
    const struct page_file *file; /* the body of a success, if that is not JSON */

    /* What is wrong with the request. Only the holder of a token is told. */
    enum http_status refusal;
    struct error why;
    const char *challenge; /* for a status of 401 */
    char allowed[32];      /* the methods that its path does take */
};

struct route_input {
    const struct http_request *request;
    const char *words[2]; /* what the pattern's stars stood for */
    const json_t *body;   /* an object, if the method has a body */
};

/* Gives the order its command and arguments, or refuses. */
typedef bool route_plan(struct exchange *exchange, const struct route_input *input);

/* Makes the body from the command's result, or refuses and returns NULL. */
typedef json_t *route_answer(struct exchange *exchange, json_t *result);

/* Every method but GET counts as a change. */
struct route {
    const char *method;
    const char *pattern;  /* a star stands for one word of the path */
    route_plan *plan;     /* NULL: there is no command to run */
    route_answer *answer; /* NULL: the result is the body */
};

/* Returns false. */
PRINTF_LIKE(3, 4)
bool exchange_refuse(struct exchange *exchange, enum http_status status, const char *format, ...);

/* A parameter that is true, or false. It is true if it has no value. */
bool exchange_read_flag(struct exchange *exchange, const struct http_parameter *parameter,
                        bool *flag);
