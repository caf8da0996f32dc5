#include "tests/sim/drain_faults.h"

#include "smd/features/maintenance/drains.h"
#include "tests/support/errands.h"
#include "tests/support/transit.h"

#define PATIENCE (60 * SECOND)

static struct errand errands[4];

static void order(struct testbed *bed, const char *command, uint64_t guid)
{
    struct machine *master = testbed_master(bed);

    for (size_t i = 0; master && i < COUNT_OF(errands); i++) {
        if (errands[i].state == ERRAND_RUNS)
            continue;
        testbed_note(bed, "%s is asked for %s " GUID_FORMAT, master->name, command, guid);
        errand_start(&errands[i], master, command, "{'switch': '" GUID_FORMAT "'}", guid);
        return;
    }
}

static void drain_switch(struct testbed *bed, uint64_t *dice)
{
    order(bed, "switch drain", any_switch(bed, dice)->guid);
}

static void undrain_switch(struct testbed *bed, uint64_t *dice)
{
    order(bed, "switch undrain", any_switch(bed, dice)->guid);
}

const struct fault drain_faults[] = {{4, drain_switch}, {2, undrain_switch}, {0}};

/* A bit for each node that this switch leads to over switches that are not drained. */
static uint64_t reach(const struct fabric *fabric, const struct model_node *node, uint64_t reached)
{
    if (node->type != NODE_SWITCH || reached >> node->index & 1 || drain_of(fabric, node->guid))
        return reached;
    reached |= UINT64_C(1) << node->index;
    for (unsigned p = 1; p <= node->port_count; p++)
        if (node->ports[p].peer && model_state(&node->ports[p]) == PORT_ACTIVE)
            reached = reach(fabric, node->ports[p].peer->node, reached);
    return reached;
}

/* Whether the other switches hang together, and each drained one has a neighbour among them. */
static bool has_ways_round(const struct model *model, const struct fabric *fabric)
{
    const struct model_node *node;
    uint64_t rest = 0;

    for (size_t i = 0; !rest && (node = model_switch(model, i)); i++)
        rest = reach(fabric, node, 0);
    for (size_t i = 0; (node = model_switch(model, i)); i++) {
        bool joined = rest >> node->index & 1;

        for (unsigned p = 1; drain_of(fabric, node->guid) && p <= node->port_count; p++)
            joined |= node->ports[p].peer && model_state(&node->ports[p]) == PORT_ACTIVE &&
                      rest >> node->ports[p].peer->node->index & 1;
        if (!joined)
            return false;
    }
    return true;
}

static bool is_in_force(struct testbed *bed, struct error *why)
{
    const struct machine *master = testbed_master(bed);
    const struct model_node *node;

    if (!master)
        return fail_with(why, "no master: on the mended fabric");

    const struct fabric *fabric = machine_fabric(master);
    if (!has_ways_round(bed->model, fabric))
        return true;
    for (size_t i = 0; (node = model_switch(bed->model, i)); i++)
        if (drain_of(fabric, node->guid) && (transit_routes(node) || transit_trees(node)))
            return fail_with(why, "drain not in force: at %s", node->description);
    return !alarm_is_raised(&fabric->alarms, "drained-switch-in-use") ||
           fail_with(why, "false alarm: no drained switch is in use");
}

/* The last order may still be under way. */
bool drain_faults_judge(struct testbed *bed, struct error *why)
{
    usec_t limit = testbed_now(bed) + PATIENCE;

    while (errands->state != ERRAND_NONE && !is_in_force(bed, why)) {
        if (bed->broken || testbed_now(bed) > limit)
            return false;
        testbed_run(bed, SECOND);
    }
    return true;
}

void drain_faults_close(void)
{
    for (size_t i = 0; i < COUNT_OF(errands); i++)
        errand_clear(&errands[i]);
}
