/*
 * Requests to the HTTP API. The input's lines are the Authorization header, the method, the path
 * and the query; the rest is the body. Every token counts as valid, and every command finds
 * nothing.
 */
#include "smd/features/api/exchange.h"
#include "tests/fuzz/live.h"

#define PARAMETERS 4

static const char *next_line(char **rest)
{
    const char *line = strsep(rest, "\n");

    return line ? line : "";
}

static size_t split_query(char *query, struct http_parameter *parameters)
{
    size_t count = 0;

    for (char *term; count < PARAMETERS && (term = strsep(&query, "&")) && *term; count++) {
        parameters[count].name = strsep(&term, "=");
        parameters[count].value = term ? term : "";
    }
    return count;
}

static void pretend_to_run(struct order *order)
{
    char *relayed = json_dumps(order->arguments, JSON_COMPACT);

    assert(relayed && strlen(relayed) < API_BODY_MAX);
    assert(!order->command || order->changes || !order->command->on_master);
    free(relayed);
    order->parts = xcalloc(1, sizeof(*order->parts));
    order->parts[order->part_count++] = xstrdup("{\"ports\": []}");
    order->status = HTTP_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), data, size), *rest = text;
    struct http_parameter parameters[PARAMETERS];
    struct http_request request = {.from = "127.0.0.1", .parameters = parameters};
    struct exchange exchange = {0};

    request.authorization = next_line(&rest);
    request.method = next_line(&rest);
    request.path = next_line(&rest);
    request.parameter_count = split_query(strsep(&rest, "\n"), parameters);
    if (rest)
        request.body = (struct bytes){data + (rest - text), size - (size_t)(rest - text)};
    if (exchange_begin(&exchange, &request))
        pretend_to_run(&exchange.order);

    struct http_response response = exchange_end(&exchange);
    json_t *body = json_loadb((const char *)response.body.data, response.body.size, 0, NULL);
    assert(response.status == HTTP_OK
               ? body || exchange.file
               : response.status / 100 == 4 &&
                     (exchange.for_person || json_object_get(body, "error")));
    json_decref(body);
    bytes_free(response.body);
    free(text);
    return 0;
}
