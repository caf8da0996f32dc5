/* Where a switch lacks the links that the cluster remembers. */
#include "smd/features/cabling/faults.h"
#include "smd/features/inspect/findings.h"
#include "smd/features/maintenance/drains.h"

static bool find_fault(const struct fabric *fabric, const struct port *port,
                       struct cabling_fault *fault)
{
    return cabling_fault_at(fabric, (struct cable_end){port->node->guid, port->number}, fault);
}

/* All of a host's traffic shares its switch's links to other switches. */
static void explain_uplinks(struct findings *findings, const struct node *leaf)
{
    const struct fabric *fabric = findings->call->fabric;
    struct cabling_fault fault, last;
    unsigned faults = 0, links = 0;

    FOR_EACH_PORT_OF(each, leaf->ports)
    {
        links += known_cable(fabric, (struct cable_end){leaf->guid, each->number}).to.guid != 0;
        if (find_fault(fabric, each, &fault)) {
            last = fault;
            faults++;
        }
    }
    if (faults)
        finding_put(findings, "uplinks",
                    "Its switch %s has a fault on %u of its %u links to other switches%s: %s",
                    node_label(fabric->policy, leaf).text, faults, links,
                    faults > 1 ? ", such as this" : "", cabling_fault_text(fabric, &last).text);
}

void explain_cabling(struct findings *findings, const struct port *port)
{
    const struct fabric *fabric = findings->call->fabric;
    const struct port *at_switch = port->node->type == NODE_SWITCH ? port : port->peer;
    struct cabling_fault fault;

    if (!at_switch || at_switch->node->type != NODE_SWITCH)
        return;
    if (!known_switch(fabric, at_switch->node->guid))
        append_text(findings->not_examined,
                    "Missing links, since the cluster does not remember the switch yet");
    else if (at_switch != port)
        explain_uplinks(findings, at_switch->node);
    FOR_EACH_PORT_OF(each, at_switch)
    if (find_fault(fabric, each, &fault))
        finding_put(findings, "cabling", "The cabling has changed: %s",
                    cabling_fault_text(fabric, &fault).text);
}

void explain_missing_switch(struct findings *findings, uint64_t guid)
{
    const struct fabric *fabric = findings->call->fabric;
    const struct drain *drain = drain_of(fabric, guid);
    struct cabling_fault fault;

    if (cabling_fault_at(fabric, (struct cable_end){guid, 0}, &fault))
        finding_put(findings, "cabling", "The cabling has changed: %s",
                    cabling_fault_text(fabric, &fault).text);
    if (drain)
        finding_put(findings, "drained", "An operator drained it: %s", drain->reason);
    append_text(findings->not_examined, "The switch itself, since no link leads to it");
}
