/* Faults of the managers' processes, network and disks, and what operators do to them. */
#include "tests/sim/faults.h"
#include "tests/support/ledger.h"

static void kill_process(struct testbed *bed, uint64_t *dice)
{
    machine_kill(victim(bed, dice));
}

void await_takeover(struct testbed *bed)
{
    unsigned takeovers = ledger_totals(bed).takeovers;
    usec_t limit = testbed_now(bed) + 1500 * MSEC;

    while (ledger_totals(bed).takeovers == takeovers && testbed_step(bed, limit))
        ;
}

/* The successor dies too, with promises on the way, and perhaps unheard by the other standbys. */
static void kill_two_masters(struct testbed *bed, uint64_t *dice)
{
    struct machine *first = victim(bed, dice);
    bool apart = roll(dice, 2);

    for (size_t i = 0; apart && i < bed->machine_count; i++)
        network_isolate(&bed->machines[i], NETWORK_DROP);
    network_isolate(first, NETWORK_SOUND);
    machine_kill(first);
    await_takeover(bed);

    struct machine *successor = victim(bed, dice);
    testbed_run(bed, (usec_t)roll(dice, 100 * MSEC));
    for (unsigned i = 0; i < 4; i++)
        make_request(bed, dice);
    testbed_run(bed, (usec_t)roll(dice, 300 * MSEC));
    machine_kill(successor);
}

static void restart_process(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    machine_kill(machine);
    machine_start(machine);
}

static void stop_process(struct testbed *bed, uint64_t *dice)
{
    machine_stop(victim(bed, dice));
}

static void freeze_process(struct testbed *bed, uint64_t *dice)
{
    machine_freeze(victim(bed, dice));
}

static void stall_process(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    machine_freeze(machine);
    testbed_run(bed, (usec_t)roll(dice, 1200 * MSEC));
    machine_thaw(machine);
}

static void cut_power(struct testbed *bed, uint64_t *dice)
{
    machine_power_off(victim(bed, dice));
}

/* To its standbys this looks like a loss of power, but the node lives, and its link may return. */
static void cut_both_cables(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    network_isolate(machine, NETWORK_DROP);
    testbed_run(bed, 1200 * MSEC >> roll(dice, 12));
    if (!machine->port->peer)
        return;
    testbed_note(bed, "the cable of %s is cut", machine->name);
    model_cut(machine->port);
    make_request(bed, dice);
    testbed_run(bed, 800 * MSEC >> roll(dice, 6));
    if (roll(dice, 2))
        model_mend(machine->port);
}

static void black_out(struct testbed *bed, uint64_t *dice)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_power_off(&bed->machines[i]);
    machine_start(any_machine(bed, dice));
}

static void revive(struct testbed *bed, uint64_t *dice)
{
    size_t first = roll(dice, bed->machine_count);

    for (size_t i = 0; i < bed->machine_count; i++) {
        struct machine *machine = &bed->machines[(first + i) % bed->machine_count];

        if (machine_is_running(machine))
            continue;
        if (!machine->manager)
            machine->clock_offset = (usec_t)roll(dice, 86400 * SECOND);
        machine_thaw(machine);
        machine_start(machine);
        return;
    }
}

static void hand_over(struct testbed *bed, uint64_t *dice)
{
    struct machine *master = testbed_master(bed), *to = any_machine(bed, dice);

    if (master)
        machine_hand_over(master, to == master ? NULL : to);
}

static void drain(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    if (!machine_is_running(machine))
        return;
    testbed_note(bed, "%s is drained", machine->name);
    manager_set_drained(machine_enter(machine), true);
}

enum network_fault any_network_fault(uint64_t *dice)
{
    return NETWORK_DROP + roll(dice, NETWORK_REJECT);
}

static void cut_network(struct testbed *bed, uint64_t *dice)
{
    struct machine *a = victim(bed, dice), *b = any_machine(bed, dice);
    enum network_fault fault = any_network_fault(dice);
    unsigned directions = 1 + roll(dice, 3);

    if (directions & 1)
        network_set(a, b, fault);
    if (directions & 2)
        network_set(b, a, fault);
}

static void isolate(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    network_isolate(machine, any_network_fault(dice));
}

static void mend_network(struct testbed *bed, uint64_t *dice)
{
    network_isolate(victim(bed, dice), NETWORK_SOUND);
}

static void degrade_network(struct testbed *bed, uint64_t *dice)
{
    bed->network_loss_percent = roll(dice, 30);
    bed->network_delay = 100 << roll(dice, 11);
    testbed_note(bed, "the network loses %u%% and takes %" PRId64 " us", bed->network_loss_percent,
                 bed->network_delay);
}

void skew_network(struct testbed *bed, uint64_t *dice)
{
    testbed_note(bed, "each connection gets a delay of its own");
    for (size_t from = 0; from < bed->machine_count; from++)
        for (size_t to = 0; to < bed->machine_count; to++)
            bed->machines[from].connections[to].delay = 120 * MSEC >> roll(dice, 10);
}

static void set_sync_time(struct machine *machine, usec_t latency)
{
    machine->disk.latency = latency;
    machine->bed->stores_failed |= latency > 5 * SECOND; /* ten seconds count as a failure */
    testbed_note(machine->bed, "the disk of %s takes %" PRId64 " us", machine->name, latency);
}

static void slow_disk(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = any_machine(bed, dice);

    set_sync_time(machine, 2 * MSEC << roll(dice, 10));
}

void slow_all_disks(struct testbed *bed, usec_t latency)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        set_sync_time(&bed->machines[i], latency);
}

/* For long enough that the nodes notice. */
static void sync_for_seconds(struct testbed *bed, uint64_t *dice)
{
    usec_t latency = SECOND << roll(dice, 4);

    if (roll(dice, 3))
        set_sync_time(victim(bed, dice), latency);
    else
        slow_all_disks(bed, latency);
    testbed_run(bed, (usec_t)roll(dice, 6 * SECOND));
}

static void stall_logs(struct testbed *bed, uint64_t *dice)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_stall_log(&bed->machines[i], roll(dice, 3));
}

/* The operator adds a new key and then drops the old one, but may miss a node each time. */
static void change_cluster_key(struct testbed *bed, uint64_t *dice)
{
    unsigned new = 1U << roll(dice, 3);

    for (unsigned pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < bed->machine_count; i++) {
            struct machine *machine = &bed->machines[i];

            if (roll(dice, 8))
                machine_set_keys(machine, pass ? new : machine->keys | new);
            testbed_run(bed, 400 * MSEC >> roll(dice, 10));
        }
    }
}

static void fail_disk(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    machine->disk.fault = roll(dice, 2) ? DISK_FULL : DISK_SYNC_FAILED;
    testbed_note(bed, "the disk of %s fails", machine->name);
}

static void lose_store(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    machine_lose_store(machine);
    machine_start(machine);
}

/* An operator adds or removes a node, but may not get round to every other. */
static void change_members(struct testbed *bed, uint64_t *dice)
{
    struct machine *subject = any_machine(bed, dice);
    unsigned bit = 1U << subject->index;
    bool add = roll(dice, 3) == 0;

    if (!add && roll(dice, 2))
        machine_kill(subject);
    for (size_t i = 0; i < bed->machine_count; i++) {
        struct machine *machine = &bed->machines[i];

        if (machine != subject && roll(dice, 4))
            machine_set_members(machine, add ? machine->members | bit : machine->members & ~bit);
    }
}

const struct fault cluster_faults[] = {
    {6, kill_process},
    {3, kill_two_masters},
    {3, restart_process},
    {2, stop_process},
    {3, freeze_process},
    {3, stall_process},
    {3, cut_power},
    {2, cut_both_cables},
    {1, black_out},
    {8, revive},
    {4, hand_over},
    {1, drain},
    {4, cut_network},
    {3, isolate},
    {3, mend_network},
    {2, degrade_network},
    {2, skew_network},
    {2, slow_disk},
    {2, fail_disk},
    {1, lose_store},
    {2, change_members},
    {2, sync_for_seconds},
    {1, stall_logs},
    {1, change_cluster_key},
    {0},
};
