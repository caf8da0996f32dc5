/*
 * What sa_load_sharing gains. Each host does what IPoIB does when it comes up and a job starts: it
 * joins three groups, and then asks for the path to each of its peers. It asks the node that its
 * port points at. A cluster is saturated when its busiest node is, so the rate is all the requests
 * over that node's processor time, which includes relaying, replication and the multicast trees.
 *
 *     bench_sharing RADIX
 */
#include <stdio.h>

#include "smd/features/sharing/sharing.h"
#include "smd/ib/sa_wire.h"
#include "tests/bench/bench.h"

#define JOINS 3
#define FEW_PEERS 30
#define PEERS_MAX 1000
#define PEERS_PER_TURN 10

enum {
    ONE_NODE,
    THREE_NODES,
    THREE_SHARING,
    SETUPS
};

struct setup {
    struct bench bench;
    double joining[NODES], asking[NODES]; /* each node's seconds */
};

static bool all_are_answered(struct bench *bench)
{
    for (size_t i = 0; i < bench->bed->host_count; i++)
        if (!host_is_settled(bench->bed->hosts[i]))
            return false;
    return true;
}

static const struct model_port *peer_of(const struct testbed *bed, size_t host, size_t distance)
{
    return bed->hosts[(host + distance) % bed->host_count]->port;
}

static void ask_for_paths(struct bench *bench, size_t distance)
{
    const struct testbed *bed = bench->bed;

    for (size_t i = 0; i < bed->host_count; i++)
        host_query_path(bed->hosts[i], peer_of(bed, i, distance));
    bench_run_until(bench, all_are_answered);
    for (size_t i = 0; i < bed->host_count; i++)
        require(ib_get(bed->hosts[i]->path, PR_DLID) == model_lid(peer_of(bed, i, distance)),
                "a path was wrong or missing");
}

static void start(struct setup *setup, char *radix, size_t nodes, char *settings)
{
    struct bench *bench = &setup->bench;

    *bench = bench_new(3, (char *[]){NULL, radix, settings}, NULL);
    for (size_t i = 0; i < nodes; i++) {
        bench->bed->machines[i].members = (1U << nodes) - 1;
        machine_start(&bench->bed->machines[i]);
    }
    bench_run_until(bench, bench_is_calm);
}

static void begin_turn(struct setup *setup)
{
    meter_attach(setup->bench.bed, NULL);
    bench_begin(&setup->bench);
}

static void end_turn(const struct setup *setup, double *spent)
{
    for (size_t i = 0; i < NODES; i++)
        spent[i] += meter_read(&setup->bench.bed->machines[i]).owner;
}

static void join_groups(struct setup *setup)
{
    struct bench *bench = &setup->bench;

    begin_turn(setup);
    for (size_t i = 0; i < bench->bed->host_count; i++)
        for (unsigned group = 1; group <= JOINS; group++)
            host_join(bench->bed->hosts[i], group);
    bench_run_until(bench, bench_is_calm);
    bench_run_for(bench, 200 * MSEC); /* for the trees */
    end_turn(setup, setup->joining);
}

static void ask_for_peers(struct setup *setup, size_t first, size_t last)
{
    begin_turn(setup);
    for (size_t distance = first; distance <= last; distance++)
        ask_for_paths(&setup->bench, distance);
    end_turn(setup, setup->asking);
}

static double rate(const struct setup *setup, unsigned joins, size_t paths)
{
    double busiest = 0;

    for (size_t i = 0; i < NODES; i++)
        busiest = MAX(busiest, (joins ? setup->joining[i] : 0) + setup->asking[i]);
    return (double)((joins + paths) * setup->bench.bed->host_count) / busiest;
}

static void print_row(const struct setup *setups, unsigned joins, size_t paths)
{
    double one = rate(&setups[ONE_NODE], joins, paths);
    double sharing = rate(&setups[THREE_SHARING], joins, paths);

    printf("%5u %5zu %12.0f %12.0f %14.0f %5.2fx\n", joins, paths, one,
           rate(&setups[THREE_NODES], joins, paths), sharing, sharing / one);
}

static void print_shares(const struct testbed *bed)
{
    printf("\nHosts at each node:");
    for (const struct machine *node = bed->machines; node < bed->machines + NODES; node++)
        printf(" %zu", sharing_count_hosts(machine_fabric(node), node->name, SIZE_MAX));
    printf("\n");
}

/* The setups take turns, so that a machine whose speed varies favours none. */
int main(int argc, char **argv)
{
    struct setup setups[SETUPS] = {0};

    require(argc == 2, "usage: bench_sharing RADIX");
    start(&setups[ONE_NODE], argv[1], 1, "");
    start(&setups[THREE_NODES], argv[1], NODES, "");
    start(&setups[THREE_SHARING], argv[1], NODES, "sa_load_sharing TRUE\n");

    size_t hosts = setups->bench.bed->host_count, peers = MIN(hosts - 1, PEERS_MAX);
    printf(
        "%zu hosts. Requests for each second of the busiest node, and the gain over one node.\n\n",
        hosts);
    printf("%5s %5s %12s %12s %14s %6s\n", "joins", "paths", "one node", "three nodes",
           "three, sharing", "gain");
    for (size_t i = 0; i < SETUPS; i++)
        join_groups(&setups[i]);
    for (size_t done = 0; done < peers; done += PEERS_PER_TURN) {
        for (size_t i = 0; i < SETUPS; i++)
            ask_for_peers(&setups[i], done + 1, MIN(done + PEERS_PER_TURN, peers));
        if (done + PEERS_PER_TURN == FEW_PEERS)
            print_row(setups, JOINS, FEW_PEERS);
    }
    print_row(setups, JOINS, peers);
    print_row(setups, 0, peers);
    print_shares(setups[THREE_SHARING].bench.bed);
    for (size_t i = 0; i < SETUPS; i++)
        bench_judge_hosts(&setups[i].bench);
    for (size_t i = 0; i < SETUPS; i++)
        testbed_free(setups[i].bench.bed);
    return 0;
}
