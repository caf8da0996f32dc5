/* Faults of cables, switches and adapters, and another manager among them. */
#include "tests/model/build.h"
#include "tests/sim/faults.h"
#include "tests/sim/heal.h"
#include "tests/support/stranger.h"

#define HOSTS_MAX 8

/* It wins or loses by priority, programs nothing, and is gone before the verdict. */
static void start_stranger(struct testbed *bed, uint64_t *dice)
{
    struct stranger *stranger = bed->context;

    if (stranger->agent)
        return;
    *stranger = (struct stranger){.port = model_physical_port(any_host(bed, dice)->port), .key = 1};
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
    struct model_port *port =
        roll(dice, 2) ? model_physical_port(any_host(bed, dice)->port) : victim(bed, dice)->port;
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
    host_set_child(testbed_add_host(bed, port), TENANT_PKEY);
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

const struct fault fabric_faults[] = {
    {3, cut_link},     {2, unplug_machine},   {4, split_fabric}, {5, mend_fabric},
    {1, flap_link},    {2, reboot_switch},    {2, switch_off},   {1, reboot_host},
    {2, add_host},     {2, move_cable},       {1, add_cable},    {1, start_stranger},
    {1, silence_node}, {2, refuse_attribute}, {1, lose_smps},    {0},
};
