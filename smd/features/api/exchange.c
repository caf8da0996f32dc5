#include "smd/features/api/exchange.h"

#include "smd/features/api/browsers.h"
#include "smd/features/api/native.h"
#include "smd/features/api/ufm.h"

#define WORDS_MAX 8

/* A path without its slashes, of which clients send any number at its end. */
struct path {
    char *text;
    const char *words[WORDS_MAX];
    size_t count;
};

static struct path split_path(const char *text)
{
    struct path path = {.text = xstrdup(text)};
    char *rest;

    for (char *word = strtok_r(path.text, "/", &rest); word && path.count < WORDS_MAX;
         word = strtok_r(NULL, "/", &rest))
        path.words[path.count++] = word;
    if (path.count && strcmp(path.words[0], "ufmRestV3") == 0)
        path.words[0] = "ufmRest";
    return path;
}

static bool matches(const char *pattern, const struct path *path, struct route_input *input)
{
    size_t stars = 0, i = 0;

    for (; *pattern == '/' && i < path->count; i++) {
        size_t length = strcspn(++pattern, "/");

        if (*pattern == '*')
            input->words[stars++] = path->words[i];
        else if (strncmp(pattern, path->words[i], length) != 0 || path->words[i][length])
            return false;
        pattern += length;
    }
    return !*pattern && i == path->count;
}

static void note_allowed(struct exchange *exchange, const char *method)
{
    size_t used = strlen(exchange->allowed);

    if (!strstr(exchange->allowed, method))
        snprintf(exchange->allowed + used, sizeof(exchange->allowed) - used, "%s%s",
                 used ? ", " : "", method);
}

static bool find_route(struct exchange *exchange, const struct path *path,
                       struct route_input *input)
{
    const struct route *const tables[] = {ufm_routes, native_routes, page_routes};

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct route *route = tables[i]; route->pattern; route++) {
            input->words[0] = input->words[1] = NULL;
            if (!matches(route->pattern, path, input))
                continue;
            if (strcmp(route->method, input->request->method) == 0) {
                exchange->route = route;
                return true;
            }
            note_allowed(exchange, route->method);
        }
    }
    if (exchange->allowed[0])
        return exchange_refuse(exchange, HTTP_METHOD_NOT_ALLOWED, "this path takes only %s",
                               exchange->allowed);
    return exchange_refuse(exchange, HTTP_NOT_FOUND, "smd serves no such path");
}

static bool read_body(struct exchange *exchange, const struct http_request *request, json_t **body)
{
    json_error_t error;

    if (request->body_too_large)
        return exchange_refuse(exchange, HTTP_CONTENT_TOO_LARGE, "the body is over %zu bytes",
                               API_BODY_MAX);
    if (strcmp(request->method, "POST") != 0 && strcmp(request->method, "PUT") != 0)
        return true;
    *body = json_loadb(request->body.size ? (const char *)request->body.data : "",
                       request->body.size, JSON_REJECT_DUPLICATES, &error);
    if (!*body)
        return exchange_refuse(exchange, HTTP_BAD_REQUEST, "the body is not JSON: %s", error.text);
    return json_is_object(*body) ||
           exchange_refuse(exchange, HTTP_BAD_REQUEST, "the body is not a JSON object");
}

static bool plan(struct exchange *exchange, const struct http_request *request)
{
    struct path path = split_path(request->path);
    struct route_input input = {.request = request};
    json_t *body = NULL;
    bool good = find_route(exchange, &path, &input) && check_origin(exchange, request) &&
                read_body(exchange, request, &body);

    input.body = body;
    good = good && (!exchange->route->plan || exchange->route->plan(exchange, &input));
    json_decref(body);
    free(path.text);
    return good;
}

bool exchange_begin(struct exchange *exchange, const struct http_request *request)
{
    struct order *order = &exchange->order;

    exchange->challenge = challenge_for(request);
    exchange->for_person = strcmp(request->path, "/") == 0;
    if (!credentials_parse(request->authorization, &order->credentials)) {
        order->status = HTTP_UNAUTHORIZED;
        return fail_with(&order->error, "send a token in the Authorization header");
    }
    snprintf(order->from, sizeof(order->from), "%s", request->from);
    order->arguments = json_object();
    if (!plan(exchange, request))
        order->command = NULL;
    order->changes = exchange->route && strcmp(request->method, "GET") != 0;
    return true;
}

/* The body of a success, or NULL after a refusal. */
static json_t *answer(struct exchange *exchange)
{
    const struct order *order = &exchange->order;
    json_t *result = json_object();

    for (size_t i = 0; i < order->part_count; i++)
        result_add_part(result, order->parts[i]);

    json_t *body =
        exchange->route->answer ? exchange->route->answer(exchange, result) : json_incref(result);
    json_decref(result);
    return body;
}

static void add_header(struct http_response *response, const struct exchange *exchange)
{
    if (response->status == HTTP_UNAUTHORIZED) {
        response->header = "WWW-Authenticate";
        response->header_is = exchange->challenge;
    } else if (response->status == HTTP_METHOD_NOT_ALLOWED) {
        response->header = "Allow";
        response->header_is = exchange->allowed;
    } else if (response->status == HTTP_UNAVAILABLE) {
        response->header = "Retry-After";
        response->header_is = "1";
    }
}

struct http_response exchange_end(struct exchange *exchange)
{
    struct order *order = &exchange->order;
    struct http_response response = {
        .status = HTTP_OK, .content_type = "application/json", .usual_headers = browser_headers};

    if (order->status != HTTP_OK)
        exchange_refuse(exchange, order->status, "%s", order->error.text);

    json_t *body = exchange->refusal ? NULL : answer(exchange);
    if (!body) {
        response.status = exchange->refusal;
        body = json_pack("{s:o}", "error", json_text(exchange->why.text));
    }
    if (exchange->file && !exchange->refusal) {
        struct bytes content = exchange->file->content;

        response.content_type = exchange->file->content_type;
        response.body = (struct bytes){xmemdup(content.data, content.size), content.size};
    } else if (exchange->for_person) {
        response.content_type = "text/plain; charset=utf-8";
        response.body = refusal_for_person(exchange);
    } else {
        /* One client compares a body with "{}" byte by byte. */
        response.body = text_as_bytes(json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    }
    add_header(&response, exchange);
    json_decref(body);
    json_decref(order->arguments);
    order_drop_parts(order);
    free(order->parts);
    return response;
}
