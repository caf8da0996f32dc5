#include "tests/sim/faults.h"

#include "smd/fabric/policy.h"
#include "tests/model/build.h"
#include "tests/sim/heal.h"
#include "tests/support/ledger.h"
#include "tests/support/stranger.h"

#define HOSTS_MAX 8

uint64_t roll(uint64_t *dice, uint64_t sides)
{
    assert(sides > 0);
    return random_next(dice) % sides;
}

static struct machine *any_machine(struct testbed *bed, uint64_t *dice)
{
    return &bed->machines[roll(dice, bed->machine_count)];
}

/* The master two times in three, since its faults matter most. */
static struct machine *victim(struct testbed *bed, uint64_t *dice)
{
    struct machine *any = any_machine(bed, dice), *master = testbed_master(bed);

    return roll(dice, 3) && master ? master : any;
}

static struct model_node *any_switch(struct testbed *bed, uint64_t *dice)
{
    size_t count = 1;

    while (model_switch(bed->model, count))
        count++;
    return model_switch(bed->model, roll(dice, count));
}

static struct model_port *any_link(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node = any_switch(bed, dice);
    struct model_port *port;

    for (unsigned tries = 0; tries < 8; tries++) {
        port = &node->ports[1 + roll(dice, node->port_count)];
        if (port->peer)
            break;
    }
    return port;
}

static struct host *any_host(struct testbed *bed, uint64_t *dice)
{
    return bed->hosts[roll(dice, bed->host_count)];
}

/* What a host has left it never takes up again: its own late leave could undo that, on any SA. */
void make_request(struct testbed *bed, uint64_t *dice)
{
    struct host *host = any_host(bed, dice);
    unsigned number = 1 + roll(dice, HOST_GROUPS_MAX - 1), kind = roll(dice, 8);

    if (kind < 3 && !host->groups[number].left)
        host_join(host, number);
    else if (kind == 3 && host->groups[number].wanted)
        host_leave(host, number);
    else if ((kind == 4 || kind == 5) && !host->services[number].left)
        host_register(host, number);
    else if (kind == 6 && host->services[number].wanted)
        host_unregister(host, number);
    else
        host_query_path(host, any_host(bed, dice)->port);
}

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

static enum network_fault any_network_fault(uint64_t *dice)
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

static void change_policy(struct testbed *bed, uint64_t *dice)
{
    struct machine *master = testbed_master(bed);

    if (!master || !manager_may_write(master->manager))
        return;
    bool moving = !machine_fabric(master)->policy->master_sm_lid == (roll(dice, 3) == 0);
    bool qos = roll(dice, 2);
    unsigned m_key = roll(dice, 4), protection = roll(dice, 3);
    char *text =
        xasprintf("master_sm_lid %u\nlmc %u\nqos %s\nm_key %u\nm_key_protection_level %u\n",
                  moving ? TESTBED_MOVING_LID : 0, master->policy->lmc, qos ? "TRUE" : "FALSE",
                  m_key, protection);
    struct policy *policy = policy_from_text(text, NULL, NULL);
    testbed_note(bed, "%s applies M_Key %u at protection %u, master_sm_lid %u and qos %d",
                 master->name, m_key, protection, policy->master_sm_lid, qos);
    fabric_policy_replace(manager_fabric(machine_enter(master)), policy);
    policy_free(policy);
    free(text);
}

/* It wins or loses by priority, programs nothing, and is gone before the verdict. */
static void start_stranger(struct testbed *bed, uint64_t *dice)
{
    struct stranger *stranger = bed->context;

    if (stranger->agent)
        return;
    *stranger = (struct stranger){.port = any_host(bed, dice)->port, .key = 1};
    stranger->priority = roll(dice, 16);
    stranger->state = SM_DISCOVERING + roll(dice, 3);
    testbed_note(bed, "another SM starts on %s, with priority %u and state %u",
                 stranger->port->node->description, stranger->priority, stranger->state);
    stranger_start(stranger);
}

static void cut_cable(struct testbed *bed, struct model_port *port)
{
    testbed_note(bed, "the link at %s port %u is cut", port->node->description, port->number);
    model_cut(port);
}

static void cut_link(struct testbed *bed, uint64_t *dice)
{
    cut_cable(bed, any_link(bed, dice));
}

static void unplug_machine(struct testbed *bed, uint64_t *dice)
{
    cut_cable(bed, victim(bed, dice)->port);
}

static void split_fabric(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node = victim(bed, dice)->port->peer->node;

    for (unsigned p = 1; p <= node->port_count; p++)
        if (node->ports[p].peer && node->ports[p].peer->node->type == NODE_SWITCH)
            cut_cable(bed, &node->ports[p]);
}

static void flap_link(struct testbed *bed, uint64_t *dice)
{
    struct model_port *port = any_link(bed, dice);
    unsigned times = 1 + roll(dice, 3);

    testbed_note(bed, "the link at %s port %u flaps", port->node->description, port->number);
    model_flap(port, times, 5 * MSEC << roll(dice, 5));
}

static void reboot(struct testbed *bed, struct model_node *node)
{
    testbed_note(bed, "%s reboots", node->description);
    model_reboot(node);
}

static void reboot_switch(struct testbed *bed, uint64_t *dice)
{
    reboot(bed, any_switch(bed, dice));
}

static void switch_off(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node = any_switch(bed, dice);

    testbed_note(bed, "%s loses power", node->description);
    model_power(node, false);
}

static void reboot_host(struct testbed *bed, uint64_t *dice)
{
    reboot(bed, any_host(bed, dice)->port->node);
}

static bool is_full(const struct model_node *node)
{
    return node->ports[node->port_count].peer;
}

static void move_cable(struct testbed *bed, uint64_t *dice)
{
    struct model_port *port = roll(dice, 2) ? any_host(bed, dice)->port : victim(bed, dice)->port;
    struct model_node *leaf = any_switch(bed, dice);

    if (is_full(leaf))
        return;
    testbed_note(bed, "%s is moved to %s", port->node->description, leaf->description);
    model_disconnect(port);
    /* No hand is quicker, and no SM could tell where a request already sent would then end. */
    testbed_run(bed, SECOND + (usec_t)roll(dice, SECOND));
    model_join(port->node, leaf);
}

static void add_cable(struct testbed *bed, uint64_t *dice)
{
    struct model_node *a = any_switch(bed, dice), *b = any_switch(bed, dice);

    if (is_full(a) || is_full(b) || (a == b && a->ports[a->port_count - 1].peer))
        return;
    testbed_note(bed, "a new cable joins %s and %s", a->description, b->description);
    model_join(a, b);
}

static void add_host(struct testbed *bed, uint64_t *dice)
{
    struct model_node *leaf = any_switch(bed, dice);

    if (is_full(leaf) || bed->host_count == HOSTS_MAX)
        return;
    struct model_port *port = model_add_host(leaf);
    testbed_note(bed, "%s is plugged into %s", port->node->description, leaf->description);
    testbed_add_host(bed, port);
}

static void silence_node(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node =
        roll(dice, 2) ? any_switch(bed, dice) : any_host(bed, dice)->port->node;

    testbed_note(bed, "%s stops answering", node->description);
    node->silent = true;
}

static void refuse_attribute(struct testbed *bed, uint64_t *dice)
{
    static const uint16_t attributes[] = {
        ATTR_LFT,      ATTR_LFT,        ATTR_MFT,         ATTR_VL_ARBITRATION,
        ATTR_SL_TO_VL, ATTR_PKEY_TABLE, ATTR_SWITCH_INFO, ATTR_PORT_INFO,
    };
    struct model_node *node = any_switch(bed, dice);
    uint16_t attribute = attributes[roll(dice, COUNT_OF(attributes))];
    unsigned how = MODEL_DROPS_SETS + roll(dice, 3);

    testbed_note(bed, "%s takes no Set of attribute 0x%x, in way %u", node->description, attribute,
                 how);
    model_fail_sets(node, attribute, how);
}

static void lose_smps(struct testbed *bed, uint64_t *dice)
{
    bed->model->loss_percent = 1 + roll(dice, 20);
    testbed_note(bed, "the fabric loses %u%% of SMPs", bed->model->loss_percent);
}

static void mend_fabric(struct testbed *bed, uint64_t *dice UNUSED)
{
    heal_fabric(bed);
}

const struct fault faults[] = {
    {OF_CLUSTER, 6, kill_process},
    {OF_CLUSTER, 3, kill_two_masters},
    {OF_CLUSTER, 3, restart_process},
    {OF_CLUSTER, 2, stop_process},
    {OF_CLUSTER, 3, freeze_process},
    {OF_CLUSTER, 3, stall_process},
    {OF_CLUSTER, 3, cut_power},
    {OF_CLUSTER, 1, black_out},
    {OF_CLUSTER, 8, revive},
    {OF_CLUSTER, 4, hand_over},
    {OF_CLUSTER, 1, drain},
    {OF_CLUSTER, 4, cut_network},
    {OF_CLUSTER, 3, isolate},
    {OF_CLUSTER, 3, mend_network},
    {OF_CLUSTER, 2, degrade_network},
    {OF_CLUSTER, 2, skew_network},
    {OF_CLUSTER, 2, slow_disk},
    {OF_CLUSTER, 2, fail_disk},
    {OF_CLUSTER, 1, lose_store},
    {OF_CLUSTER, 2, change_members},
    {OF_CLUSTER, 2, change_policy},
    {OF_FABRIC, 3, cut_link},
    {OF_FABRIC, 2, unplug_machine},
    {OF_FABRIC, 4, split_fabric},
    {OF_FABRIC, 5, mend_fabric},
    {OF_FABRIC, 1, flap_link},
    {OF_FABRIC, 2, reboot_switch},
    {OF_FABRIC, 2, switch_off},
    {OF_FABRIC, 1, reboot_host},
    {OF_FABRIC, 2, add_host},
    {OF_FABRIC, 2, move_cable},
    {OF_FABRIC, 1, add_cable},
    {OF_FABRIC, 1, start_stranger},
    {OF_FABRIC, 1, silence_node},
    {OF_FABRIC, 2, refuse_attribute},
    {OF_FABRIC, 1, lose_smps},

    {OF_CLUSTER, 2, sync_for_seconds},
    {OF_CLUSTER, 1, stall_logs},
    {OF_CLUSTER, 1, change_cluster_key},
};
const size_t fault_count = COUNT_OF(faults);
