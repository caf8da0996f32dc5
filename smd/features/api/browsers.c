#include "smd/features/api/browsers.h"

static bool plan_file(struct exchange *exchange, const struct route_input *input)
{
    exchange->file = page_file(input->words[0] ? input->words[0] : "index.html");
    return exchange->file || exchange_refuse(exchange, HTTP_NOT_FOUND, "smd serves no such path");
}

const struct route page_routes[] = {
    {"GET", "", plan_file, NULL},
    {"GET", "/page/*", plan_file, NULL},
    {0},
};

const struct http_parameter browser_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    {0},
};

bool check_origin(struct exchange *exchange, const struct http_request *request)
{
    return !request->origin || strcmp(request->method, "GET") == 0 ||
           exchange_refuse(exchange, HTTP_FORBIDDEN,
                           "a request with an Origin header, as from a browser, changes nothing");
}

struct bytes refusal_for_person(const struct exchange *exchange)
{
    const char *advice = "";

    if (exchange->refusal == HTTP_UNAUTHORIZED)
        advice =
            "Load it again, and give a token's name as the user and the token as the password.\n"
            "To make one, run on any node: sudo smctl token create NAME --read-only\n";
    else if (exchange->refusal == HTTP_UNAVAILABLE)
        advice =
            "Your token was not refused. A node checks tokens only while it is in sync with a\n"
            "master, since it could otherwise have missed a revocation.\n"
            "To see what is wrong, run on this node: smctl status\n";
    return text_as_bytes(
        xasprintf("smd cannot show its page: %s.\n\n%s", exchange->why.text, advice));
}

/* A browser answers "Basic" with its dialog, and the page would not learn that it is signed out. */
const char *challenge_for(const struct http_request *request)
{
    bool by_script = request->destination && strcmp(request->destination, "empty") == 0;

    return by_script && request->authorization ? "Bearer realm=\"smd\"" : "Basic realm=\"smd\"";
}
