#include "smd/io/http_pages.h"

#include "smd/control/metrics.h"

/* A page serves for this many times what it took to make, so that no scraper can hog the owner. */
#define PAGE_LIFE_FACTOR 20
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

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

static void serve(void *context, struct http_client *client, const struct http_request *request)
{
    bool found = strcmp(request->path, "/metrics") == 0 && strcmp(request->method, "GET") == 0;
    struct daemon *daemon = context;
    usec_t now = clock_now();

    if (found && now >= daemon->metrics_expire)
        renew_metrics(daemon, now);

    struct bytes page =
        found ? daemon->metrics_page : text_as_bytes("smd serves only GET /metrics\n");
    http_respond(client,
                 (struct http_response){.status = found ? HTTP_OK : HTTP_NOT_FOUND,
                                        .content_type = PROMETHEUS_TEXT,
                                        .body = {xmemdup(page.data, page.size), page.size}});
}

struct http_server *http_pages_open(const struct address *address, struct daemon *daemon)
{
    static const struct http_limits limits = {.connections = 32,
                                              .connections_per_address = 32,
                                              .patience = 10 * SECOND,
                                              .buffered = 256 * MEBIBYTE};

    return http_server_open(address, &limits, NULL, serve, daemon);
}
