/*
 * How a cluster's work grows with the fabric: bring-up, joins, failures, a new standby, a takeover
 * and a restart of every node. The managers are real; fabric, network, disks and clock are models.
 *
 *     bench_cluster RADIX [SETTINGS]      radix 20 has 2,500 LIDs, 36 has 13,284 and 56 has 47,824
 */
#include <malloc.h>
#include <stdio.h>

#include "smd/features/multicast/groups.h"
#include "tests/bench/bench.h"
#include "tests/model/judge.h"

#define JOINS_PER_SECOND 10000
#define TREES_FOLLOW_WITHIN SECOND

static uint64_t blocks_written(const struct bench *bench)
{
    const uint64_t *sets = bench->bed->model->counters.sets;

    return sets[MODEL_SLOT(ATTR_LFT)] + sets[MODEL_SLOT(ATTR_MFT)];
}

/* The time is that until calm; the work includes what follows, such as the last trees. */
static void finish(struct bench *bench, const char *work, bool (*done)(struct bench *bench))
{
    const struct model_counters *counters = &bench->bed->model->counters;

    bench_run_until(bench, done);
    usec_t took = testbed_now(bench->bed) - bench->began;
    bench_run_for(bench, TREES_FOLLOW_WITHIN);

    struct reading master = meter_read(bench->master), standby = {0};
    for (size_t i = 0; i < NODES; i++) {
        struct reading other = meter_read(&bench->bed->machines[i]);

        if (i != bench->master->index) {
            standby.owner = MAX(standby.owner, other.owner);
            standby.stall = MAX(standby.stall, other.stall);
        }
    }
    printf("%-12s %9.3f %9" PRIu64 " %9" PRIu64 " %9.3f %9.3f %9.1f %9.3f %9.1f\n", work,
           (double)took / SECOND, counters->all_gets + counters->all_sets, blocks_written(bench),
           master.owner, master.jobs, master.stall * 1000, standby.owner, standby.stall * 1000);
    fflush(stdout);
    bench_begin(bench);
}

static void join_storm(struct bench *bench)
{
    for (size_t i = 0; i < bench->bed->host_count; i++) {
        host_join(bench->bed->hosts[i], 1);
        bench_run_for(bench, SECOND / JOINS_PER_SECOND);
    }
    finish(bench, "joins", bench_is_calm);
}

static bool is_repaired(struct bench *bench)
{
    return bench->bed->model->counters.sets[MODEL_SLOT(ATTR_LFT)] > 0 && bench_is_calm(bench);
}

static void fail_uplink(struct bench *bench)
{
    struct model_port *port = &model_switch(bench->bed->model, NODES)->ports[1];

    while (port->peer->node->type != NODE_SWITCH)
        port++;
    model_cut(port);
    finish(bench, "uplink", is_repaired);
}

static void fail_core(struct bench *bench)
{
    model_power(model_switch(bench->bed->model, bench->switches - 1), false);
    finish(bench, "core switch", is_repaired);
}

static void idle(struct bench *bench)
{
    bench_run_for(bench, 60 * SECOND);
    finish(bench, "idle", bench_is_calm);
}

static double heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (double)(heap.uordblks + heap.hblkhd) / MIB;
}

/* Returns the memory that the node's logic held. */
static double kill_node(struct machine *machine)
{
    double before = heap_in_use();

    machine_kill(machine);

    double after = heap_in_use();
    malloc_trim(0); /* or the next node to allocate would be charged for tidying up after it */
    return before - after;
}

static double replace_standby(struct bench *bench)
{
    struct machine *standby = bench_standby(bench);
    double memory = kill_node(standby);

    fake_disk_erase(&standby->disk);
    machine_start(standby);
    finish(bench, "new standby", bench_is_calm);
    return memory;
}

static double take_over(struct bench *bench)
{
    bool lid_moves = machine_fabric(bench->master)->policy->master_sm_lid;
    uint64_t versions[NODES];

    for (size_t i = 0; i < NODES; i++)
        versions[i] = groups_version(machine_fabric(&bench->bed->machines[i]));

    double memory = kill_node(bench->master);
    bench_run_until(bench, bench_is_calm);
    require(lid_moves || blocks_written(bench) == 0, "the successor wrote forwarding blocks");
    require(groups_version(machine_fabric(bench->master)) == versions[bench->master->index],
            "rejoining changed the groups");
    finish(bench, "takeover", bench_is_calm);
    return memory;
}

static void restart_all(struct bench *bench)
{
    for (size_t i = 0; i < NODES; i++)
        kill_node(&bench->bed->machines[i]);
    testbed_start_all(bench->bed);
    finish(bench, "restart all", bench_is_calm);
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, NULL);
    struct error error;

    printf("%zu hosts and %zu switches. The model's time and counts, then processor time.\n\n",
           bench.hosts, bench.switches);
    printf("%-12s %9s %9s %9s %9s %9s %9s %9s %9s\n", "", "model s", "SMPs", "blocks", "master s",
           "routing s", "stall ms", "standby s", "stall ms");
    testbed_start_all(bench.bed);
    finish(&bench, "bring-up", bench_is_calm);
    join_storm(&bench);
    fail_uplink(&bench);
    fail_core(&bench);
    idle(&bench);
    double standby_memory = replace_standby(&bench);
    double master_memory = take_over(&bench);
    restart_all(&bench);
    printf("\nHeap at rest: %.1f MiB at the master, %.1f MiB at a standby.\n", master_memory,
           standby_memory);
    fflush(stdout);

    bench_judge_hosts(&bench);
    require(model_judge_all(bench.master->port, &error), error.text);
    testbed_free(bench.bed);
    return 0;
}
