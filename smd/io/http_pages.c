#include "smd/io/http_pages.h"

#include <microhttpd.h>

#include "smd/control/metrics.h"
#include "smd/io/process.h"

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

struct http_response http_pages_serve(void *context, const char *method, const char *path)
{
    struct daemon *daemon = context;
    usec_t now = clock_now();

    if (strcmp(path, "/metrics") != 0 || strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return (struct http_response){MHD_HTTP_NOT_FOUND, PROMETHEUS_TEXT,
                                      text_as_bytes("smd serves only GET /metrics\n")};
    if (now >= daemon->metrics_expire)
        renew_metrics(daemon, now);
    return (struct http_response){MHD_HTTP_OK, PROMETHEUS_TEXT, daemon->metrics_page};
}
