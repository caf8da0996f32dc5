#include "tests/sim/spare_faults.h"

#include "smd/manager/state.h"
#include "tests/model/build.h"
#include "tests/support/ledger.h"
#include "tests/support/verdict.h"

static bool has_free_port(const struct model_node *node)
{
    return !node->ports[node->port_count].peer;
}

void spares_equip(struct testbed *bed, uint64_t seed)
{
    static const enum second_network networks[11] = {SECOND_ETHERNET, SECOND_IPOIB, SECOND_IPOIB};
    uint64_t dice = seed;

    bed->second_network = networks[seed % COUNT_OF(networks)];
    if (bed->second_network)
        testbed_note(bed, "second addresses are on %s",
                     bed->second_network == SECOND_IPOIB ? "IPoIB" : "Ethernet");
    for (size_t i = 0; seed % 13 < 3 && i < bed->machine_count; i++) {
        struct model_node *leaf = any_switch(bed, &dice);

        if (!has_free_port(leaf))
            continue;
        machine_add_spare(&bed->machines[i], leaf);
        testbed_note(bed, "%s has a spare port on %s", bed->machines[i].name, leaf->description);
    }
}

bool has_spare_ports(const struct testbed *bed)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        if (bed->machines[i].spare)
            return true;
    return false;
}

static void cut_second_path(struct testbed *bed, uint64_t *dice)
{
    struct machine *a = victim(bed, dice), *b = any_machine(bed, dice);

    if (roll(dice, 2))
        second_network_set(a, b, any_network_fault(dice));
    else
        second_network_set(b, a, any_network_fault(dice));
}

static void isolate_on_both_paths(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    network_isolate(machine, any_network_fault(dice));
    testbed_run(bed, SECOND >> roll(dice, 12));
    second_network_isolate(machine, any_network_fault(dice));
}

static void lose_management_network(struct testbed *bed, uint64_t *dice)
{
    enum network_fault fault = any_network_fault(dice);

    for (size_t i = 0; i < bed->machine_count; i++)
        network_isolate(&bed->machines[i], fault);
}

static void mend_second_paths(struct testbed *bed, uint64_t *dice)
{
    second_network_isolate(victim(bed, dice), NETWORK_SOUND);
}

/* Up to well past a lease, so that old copies arrive amid later tenures. */
static void delay_second_paths(struct testbed *bed, uint64_t *dice)
{
    testbed_note(bed, "each second connection gets a delay of its own");
    for (size_t from = 0; from < bed->machine_count; from++)
        for (size_t to = 0; to < bed->machine_count; to++)
            bed->machines[from].second_connections[to].delay = 2 * SECOND >> roll(dice, 14);
}

const struct fault second_path_faults[] = {
    {3, cut_second_path},   {4, isolate_on_both_paths}, {5, lose_management_network},
    {3, mend_second_paths}, {3, delay_second_paths},    {0},
};

void mend_second_network(struct testbed *bed)
{
    for (size_t from = 0; from < bed->machine_count; from++) {
        second_network_isolate(&bed->machines[from], NETWORK_SOUND);
        for (size_t to = 0; to < bed->machine_count; to++)
            bed->machines[from].second_connections[to].delay = 0;
    }
}

static void unplug_either_port(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);
    bool spare = machine->spare && roll(dice, 3) == 0;

    testbed_note(bed, "the %s of %s is unplugged", spare ? "spare" : "port in use", machine->name);
    model_cut(spare ? machine->spare : machine->port);
}

static void lose_adapter(struct testbed *bed, uint64_t *dice)
{
    machine_lose_adapter(victim(bed, dice));
}

static void mend_ports(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = any_machine(bed, dice);

    if (!machine->spare || !machine->manager)
        return;
    testbed_note(bed, "both ports of %s are mended", machine->name);
    machine_start(machine);
    model_mend(machine->port);
    model_mend(machine->spare);
}

const struct fault spare_port_faults[] = {
    {8, unplug_either_port}, {4, lose_adapter}, {4, mend_ports}, {0}};

static void expect_to_settle(struct testbed *bed, const char *otherwise)
{
    struct error why;

    if (!testbed_settle(bed, 30 * SECOND, &why))
        testbed_break(bed, "%s: %s", otherwise, why.text);
}

static bool all_are_in_sync(const struct testbed *bed)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        if (!bed->machines[i].status.self->in_sync)
            return false;
    return true;
}

static void count_message(void *count, usec_t now UNUSED, const char *from UNUSED,
                          struct bytes message UNUSED)
{
    ++*(unsigned *)count;
}

/* The log would bear a repeat, but a command that is passed on would run twice. */
static void send_one_message(struct testbed *bed)
{
    struct machine *from = bed->machines, *to = from + 1;
    unsigned count = 0;

    if (bed->machine_count < 2 || to->control)
        return;
    manager_set_command_handler(machine_enter(to), count_message, &count);
    replica_send(machine_enter(from)->replica, to->name, CHANNEL_COMMAND, text_as_bytes("?"));
    testbed_run(bed, 10 * MSEC);
    manager_set_command_handler(machine_enter(to), NULL, NULL);
    if (count != 1)
        testbed_break(bed, "message %s: from a to b", count ? "repeated" : "lost");
}

/* With only IPoIB left, a master whose link falls cannot answer, and has its time to get it back.
 */
static void unplug_master_heard_in_band(struct testbed *bed)
{
    struct model_port *port = testbed_master(bed)->port;
    unsigned takeovers = ledger_totals(bed).takeovers;

    model_cut(port);
    testbed_run(bed, 200 * MSEC);
    if (ledger_totals(bed).takeovers != takeovers)
        testbed_break(bed, "fabric taken for two witnesses: by %s", testbed_master(bed)->name);
    model_mend(port);
}

/* No lease is lost. A handover may cost one over IPoIB, but the standby must come back. */
static void lose_network_cleanly(struct testbed *bed, uint64_t *dice)
{
    unsigned takeovers = ledger_totals(bed).takeovers;

    send_one_message(bed);
    lose_management_network(bed, dice);
    for (unsigned i = 0; i < 10 && all_are_in_sync(bed); i++) {
        make_request(bed, dice);
        testbed_run(bed, 400 * MSEC);
    }
    if (ledger_totals(bed).takeovers != takeovers || !all_are_in_sync(bed)) {
        testbed_break(bed, "sync lost: with the management network");
        return;
    }
    if (bed->second_network == SECOND_IPOIB && roll(dice, 3) == 0) {
        unplug_master_heard_in_band(bed);
        return;
    }
    machine_hand_over(testbed_master(bed), NULL);
    testbed_run(bed, 10 * SECOND);
    if (!all_are_in_sync(bed))
        testbed_break(bed, "path lost: to a handover");
}

static void lose_port_cleanly(struct testbed *bed, struct machine *machine, uint64_t *dice)
{
    struct model_port *spare = machine->spare;

    testbed_note(bed, "the port of %s fails", machine->name);
    if (roll(dice, 2))
        model_cut(machine->port);
    else
        machine_lose_adapter(machine);
    testbed_run(bed, 2 * SECOND);
    if (machine->port != spare)
        testbed_break(bed, "spare unused: by %s", machine->name);
    expect_to_settle(bed, "spare of no use");
}

/* The replica may still show the spare where it was. The strange switch joins the fabric after. */
static void cable_spare_elsewhere(struct testbed *bed, struct machine *machine, uint64_t *dice)
{
    struct model_node *leaf = machine->spare->peer->node;
    struct model_node *strange = model_add_switch(bed->model, 0, 4);
    struct model_port *port = machine->port;

    testbed_note(bed, "the spare of %s is cabled to another subnet", machine->name);
    model_disconnect(machine->spare);
    testbed_run(bed, 10 * MSEC << roll(dice, 8));
    model_join(machine->spare->node, strange);
    model_cut(port);
    testbed_run(bed, 5 * SECOND);
    if (machine->port != port || strange->sets)
        testbed_break(bed, "other subnet entered: by %s", machine->name);
    model_mend(port);
    model_join(strange, leaf);
}

void lose_one_cable_cleanly(struct testbed *bed, uint64_t *dice)
{
    struct machine *machine = victim(bed, dice);

    if (bed->second_network && (!machine->spare || roll(dice, 2)))
        lose_network_cleanly(bed, dice);
    else if (machine->spare && roll(dice, 3))
        lose_port_cleanly(bed, machine, dice);
    else if (machine->spare)
        cable_spare_elsewhere(bed, machine, dice);
}
