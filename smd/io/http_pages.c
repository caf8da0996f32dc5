#include "smd/io/http_pages.h"

#include <utlist.h>

#include "smd/features/counters/metrics.h"

/* A page serves for this many times what it took to make, so that no scraper can hog the owner. */
#define PAGE_LIFE_FACTOR 20
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

#define PORTS_REQUESTS_MAX 4

/* The page of all ports is too long for one turn, so it is made in slices, for one client at a
 * time. */
struct ports_request {
    struct http_client *client;
    struct ports_page progress;
    uint8_t *text;
    size_t size, capacity;
    struct ports_request *next;
};

static void write_process(struct metrics *page, const struct daemon *daemon)
{
    metric_gauge(page, "longest_turn_seconds", "The most processor time that one turn has taken.",
                 (double)daemon->turns.longest / SECOND);
    metric_counter(page, "long_turns_total", "Turns that took over 50 ms of processor time.",
                   daemon->turns.long_turns);
    metric_counter(page, "log_lines_dropped_total", "Lines that the log could not take.",
                   log_writer_dropped());
}

static void renew_metrics(struct daemon *daemon, usec_t now)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert(out);
    metrics_write(out, daemon->manager, now);
    write_process(&(struct metrics){.out = out}, daemon);
    fclose(out);
    bytes_free(daemon->metrics_page);
    daemon->metrics_page = text_as_bytes(text);
    daemon->metrics_expire = now + PAGE_LIFE_FACTOR * (clock_now() - now);
}

static void respond(struct http_client *client, enum http_status status, struct bytes page)
{
    http_respond(client, (struct http_response){
                             .status = status, .content_type = PROMETHEUS_TEXT, .body = page});
}

static struct bytes copy_of(struct bytes page)
{
    return (struct bytes){xmemdup(page.data, page.size), page.size};
}

static void queue_for_ports(struct daemon *daemon, struct http_client *client)
{
    struct ports_request *request;
    size_t count;

    LL_COUNT(daemon->ports_requests, request, count);
    if (count == PORTS_REQUESTS_MAX) {
        respond(client, HTTP_UNAVAILABLE,
                copy_of(text_as_bytes("too many clients are waiting for this page\n")));
        return;
    }
    request = xcalloc(1, sizeof(*request));
    request->client = client;
    LL_APPEND(daemon->ports_requests, request);
}

/* A stream that grows copies all that it holds, so each slice has its own. */
static void write_ports(struct daemon *daemon, struct ports_request *request)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert(out);

    bool complete = counters_write_ports(out, daemon->manager, &request->progress);
    fclose(out);
    request->text = grow(request->text, &request->capacity, request->size + size + 1, 1);
    memcpy(request->text + request->size, text, size);
    request->size += size;
    free(text);
    if (complete) {
        respond(request->client, HTTP_OK, (struct bytes){request->text, request->size});
        daemon->ports_requests = request->next;
        free(request);
    }
}

static void serve(void *context, struct http_client *client, const struct http_request *request)
{
    bool is_get = strcmp(request->method, "GET") == 0;
    struct daemon *daemon = context;
    usec_t now = clock_now();

    if (is_get && strcmp(request->path, "/metrics") == 0) {
        if (now >= daemon->metrics_expire)
            renew_metrics(daemon, now);
        respond(client, HTTP_OK, copy_of(daemon->metrics_page));
    } else if (is_get && strcmp(request->path, "/metrics/ports") == 0) {
        queue_for_ports(daemon, client);
    } else {
        respond(client, HTTP_NOT_FOUND,
                copy_of(text_as_bytes("smd serves only GET /metrics and /metrics/ports\n")));
    }
}

usec_t http_pages_step(struct daemon *daemon, usec_t now, bool readable)
{
    if (daemon->ports_requests)
        write_ports(daemon, daemon->ports_requests);

    usec_t due = http_server_step(daemon->http, now, readable);
    return daemon->ports_requests ? now : due;
}

struct http_server *http_pages_open(const struct address *address, struct daemon *daemon)
{
    static const struct http_limits limits = {.connections = 32,
                                              .connections_per_address = 32,
                                              .patience = 10 * SECOND,
                                              .buffered = 256 * MEBIBYTE};

    return http_server_open(address, &limits, NULL, serve, daemon);
}
