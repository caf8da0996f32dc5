/* What the master's own work shows of a port: its state and speed, its partitions, and alarms. */
#include "smd/features/inspect/findings.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/multicast/joins.h"
#include "smd/features/partitions/holders.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/features/vports/commands.h"
#include "smd/topology/link_tally.h"

static const char *why_down(const struct port *port)
{
    if (!port->known)
        return "no link leads to it from this subnet";
    switch (ib_get(port->info, PI_PHYSICAL_STATE)) {
    case PHYSICAL_DISABLED:
        return "it was disabled, by hand or by its firmware; `ibportstate ... enable` undoes that";
    case PHYSICAL_POLLING:
        return "it finds no signal: there is no cable, a bad one, or the other end is off";
    case PHYSICAL_SLEEP:
        return "it is asleep, and waits for the other end to start the link";
    default:
        return "its link has not finished training, which points to the cable or a transceiver";
    }
}

static void explain_state(struct findings *findings, const struct port *port)
{
    const struct quarantine *quarantine = quarantine_of(findings->call->fabric, port);
    enum port_state state = port_known_state(port);

    if (!quarantine && state == PORT_DOWN && findings->of_switch_port)
        return;
    if (quarantine)
        finding_put(findings, "quarantined", "%s put its link in quarantine: %s",
                    quarantine->by_operator ? "An operator" : "smd", quarantine->reason);
    else if (state == PORT_DOWN)
        finding_put(findings, "down", "It is down, because %s", why_down(port));
    else if (!port->peer && port->number)
        finding_put(
            findings, "silent",
            "Its link is up, but the node at the other end does not answer, or is held out");
    else if (state != PORT_ACTIVE && port->number)
        finding_put(findings, "inactive",
                    "Its link is up, and the master has not made it active yet");
}

static void explain_speed(struct findings *findings, const struct port *port)
{
    struct speed_source near = port_speed_source(port), far = port_speed_source(port->peer);
    struct link_mode active, best, own = link_mode_expected(port, &near, &near),
                                   peer = link_mode_expected(port, &far, &far);

    if (link_is_degraded(port, &active, &best))
        finding_put(findings, "degraded", "Its link runs at %s, though both ends support %s: %s",
                    link_mode_name(active).text, link_mode_name(best).text,
                    active.lanes < best.lanes
                        ? "lanes were lost; reseat or replace the cable"
                        : "the cable may be of a lower grade, or force_link_speed "
                          "held it back when the link trained");
    else if (!findings->of_switch_port && link_mode_mbps(best) < link_mode_mbps(own))
        finding_put(findings, "slow-peer", "It supports %s, but the other end only %s",
                    link_mode_name(own).text, link_mode_name(peer).text);
}

/* Whether another finding says the same, and better. */
static bool is_told_otherwise(const struct alarm *alarm)
{
    static const char *const kinds[] = {"quarantine", "link-missing", "link-slow", "link-miscabled",
                                        "link-erring"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(alarm->kind, kinds[i]) == 0)
            return true;
    return false;
}

static bool is_about_end(const struct alarm *alarm, const struct port *port)
{
    return alarm->subject == port_subject(port_end(port)) ||
           (port->guid && alarm->subject == port->guid);
}

/* About the port, the other end of its link, or the whole switch that it is on or hangs from. */
static void explain_alarms(struct findings *findings, const struct port *port)
{
    const struct alarms *alarms = &findings->call->fabric->alarms;

    for (const struct alarm *alarm = alarms->list; alarm < alarms->list + alarms->count; alarm++) {
        bool of_link = alarm->subject == port_subject(port) ||
                       (port->peer && alarm->subject == port_subject(port->peer));
        bool of_node =
            is_about_end(alarm, port) || (port->node->type != NODE_SWITCH && port->peer &&
                                          is_about_end(alarm, port_end(port->peer)));

        if ((of_link || (of_node && !findings->of_switch_port)) && !is_told_otherwise(alarm))
            finding_put(findings, "alarm", "Alarm %s: %s", alarm->kind, alarm->text);
    }
}

static void explain_drain(struct findings *findings, const struct node *node)
{
    const struct drain *drain = drain_of(findings->call->fabric, node->guid);

    if (drain)
        finding_put(findings, "drained", "An operator drained the switch %s: %s",
                    node_label(findings->call->fabric->policy, node).text, drain->reason);
}

void explain_link(struct findings *findings, const struct port *port)
{
    explain_state(findings, port);
    if (port->peer)
        explain_speed(findings, port);
    if (!findings->of_switch_port)
        explain_drain(findings, port->node);
    if (port->peer && port->peer->node != port->node)
        explain_drain(findings, port->peer->node);
    explain_alarms(findings, port);
}

/* Returns a row for each partition that it is granted. */
static json_t *explain_partitions(struct findings *findings, const struct port *port,
                                  const struct vport *vport)
{
    bool has_any = vport ? !vport->refusal : port_is_end(port) && port->known;
    json_t *rows =
        has_any ? holder_rows(findings->call, vport ? vport->guid : port->guid) : json_array();

    FOR_EACH_ITEM (row, rows)
        if (port->pkey_count && strcmp(text_of(row, "state"), "held") != 0)
            finding_put(findings, "pkey-missing",
                        "It is in partition %s, but does not hold P_Key %s",
                        text_of(row, "partition"), text_of(row, "pkey"));
    return rows;
}

/* The one that was named, which may be NULL, and those that are not as they should be. */
static void explain_vports(struct findings *findings, const struct port *port,
                           const struct vport *named)
{
    FOR_EACH_VPORT (vport, vports_of(findings->call->fabric, port->guid)) {
        if (vport != named && !vport->refusal && !vport->unsettled)
            continue;

        char *text = vport_explain(findings->call->fabric, vport);
        finding_put(findings, "virtual-port", "%s", text);
        free(text);
    }
}

json_t *explain_memberships(struct findings *findings, const struct port *port,
                            const struct vport *vport)
{
    struct sm *sm = findings->call->sm;
    const char *refusal = sm ? joins_last_refusal(sm, port->guid) : NULL;

    if (refusal)
        finding_put(findings, "join-refused", "A multicast join was refused: %s", refusal);

    json_t *partitions = explain_partitions(findings, port, vport);
    explain_vports(findings, port, vport);
    return partitions;
}
