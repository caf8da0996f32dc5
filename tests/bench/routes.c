/* Times routing alone: a cold start, and then the common changes to a fabric. */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/graphs.h"

#define USAGE "usage: route_bench [-j THREADS] [-c CABLES_TO_CUT] RADIX | IBNETDISCOVER_FILE\n"
#define MAX_RADIX 56 /* the largest three-level tree that fits the LID space */

static void step(const char *name, struct test_graph *fabric, struct route_result *last,
                 unsigned threads)
{
    usec_t start = clock_now();
    clock_t cpu_start = clock();
    struct route_result result = graph_reroute(fabric, last->usable ? last : NULL,
                                               (struct route_options){.threads = threads});
    double elapsed = (double)(clock_now() - start) / MSEC;
    double cpu = (double)(clock() - cpu_start) * 1000 / CLOCKS_PER_SEC;

    if (!result.usable) {
        fprintf(stderr, "route_bench: %s\n", result.warning);
        exit(EXIT_FAILURE);
    }
    struct route_quality quality = graph_measure(&fabric->graph, &result.tables, threads);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%-13s %8.1f %8.1f %8zu %6u %9" PRIu64 " %9" PRIu64 " %9ld\n", name, elapsed, cpu,
           result.writes.count, result.writes.wave_count, quality.busiest_pairs,
           quality.weighted_pairs, usage.ru_maxrss / 1024);
    route_result_free(last);
    *last = result;
}

/* The first link of the last host's switch that has one. */
static bool cut_leaf_link(struct test_graph *fabric, struct cable *cable)
{
    for (size_t i = fabric->graph.destination_count; i-- > 0;) {
        const struct route_destination *host = &fabric->graph.destinations[i];
        const struct route_switch *leaf = &fabric->graph.switches[host->at];

        for (unsigned port = 1; host->host && port <= leaf->port_count; port++) {
            if (leaf->links[port].peer != ROUTE_NO_SWITCH) {
                *cable = graph_cut(fabric, host->at, port);
                return true;
            }
        }
    }
    return false;
}

static void cut_every_link(struct test_graph *fabric, uint32_t at)
{
    for (unsigned port = 1; port <= fabric->graph.switches[at].port_count; port++)
        if (fabric->graph.switches[at].links[port].peer != ROUTE_NO_SWITCH)
            graph_cut(fabric, at, port);
}

static bool make_fabric(struct test_graph *fabric, const char *what, unsigned long cuts,
                        struct error *error)
{
    char *end;
    unsigned long radix = strtoul(what, &end, 10), ends = 0;

    if (*end && !graph_load(fabric, what, error))
        return false;
    if (!*end && (radix < 4 || radix > MAX_RADIX || radix % 2))
        return fail_with(error, "the radix must be even, from 4 to %d", MAX_RADIX);
    if (!*end)
        graph_three_levels(fabric, radix, radix);
    for (size_t at = 0; at < fabric->graph.switch_count; at++)
        for (unsigned port = 1; port <= fabric->graph.switches[at].port_count; port++)
            ends += fabric->graph.switches[at].links[port].peer != ROUTE_NO_SWITCH;
    if (cuts > ends / 2)
        return fail_with(error, "there are only %lu cables between switches", ends / 2);
    while (cuts-- > 0)
        graph_cut_any(fabric);
    return true;
}

int main(int argc, char **argv)
{
    struct test_graph fabric = {0};
    struct route_result result = {0};
    unsigned long threads = 2, cuts = 0;
    struct error error;
    struct cable cable;
    int flag;

    while ((flag = getopt(argc, argv, "j:c:")) != -1 && flag != '?')
        *(flag == 'j' ? &threads : &cuts) = strtoul(optarg, NULL, 10);
    if (flag == '?' || optind + 1 != argc) {
        fputs(USAGE, stderr);
        return EXIT_FAILURE;
    }
    if (!make_fabric(&fabric, argv[optind], cuts, &error)) {
        fprintf(stderr, "route_bench: %s\n", error.text);
        route_graph_free(&fabric.graph);
        return EXIT_FAILURE;
    }
    printf("%zu switches, %u LIDs\n", fabric.graph.switch_count, fabric.last_lid);
    printf("%-13s %8s %8s %8s %6s %9s %9s %9s\n", "", "ms", "CPU ms", "blocks", "waves", "busiest",
           "by speed", "peak MiB");
    step("cold start", &fabric, &result, threads);
    step("no change", &fabric, &result, threads);
    if (fabric.graph.destination_count > 0) {
        fabric.graph.destination_count--;
        step("host leaves", &fabric, &result, threads);
        fabric.graph.destination_count++;
        step("host joins", &fabric, &result, threads);
    }
    if (cut_leaf_link(&fabric, &cable)) {
        step("link fails", &fabric, &result, threads);
        graph_mend(&fabric, cable);
        step("link returns", &fabric, &result, threads);
        cut_every_link(&fabric, cable.link.peer);
        step("spine fails", &fabric, &result, threads);
    }
    route_result_free(&result);
    route_graph_free(&fabric.graph);
    return EXIT_SUCCESS;
}
