/* `smctl explain`: why a port is down, slow, quarantined or refused a join. */
#include <stdarg.h>

#include "smd/features/inspect/link_tally.h"
#include "smd/features/inspect/lists.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/joins.h"
#include "smd/features/partitions/holders.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/features/vports/commands.h"

PRINTF_LIKE(3, 4) static void find(json_t *findings, const char *kind, const char *format, ...)
{
    char text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    json_array_append_new(findings, json_pack("{s:s, s:o}", "kind", kind, "text", json_text(text)));
}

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

static void explain_state(json_t *findings, const struct fabric *fabric, const struct port *port)
{
    const struct quarantine *quarantine = quarantine_of(fabric, port);
    enum port_state state = port_known_state(port);

    if (quarantine)
        find(findings, "quarantined", "%s put its link in quarantine: %s",
             quarantine->by_operator ? "An operator" : "smd", quarantine->reason);
    else if (state == PORT_DOWN)
        find(findings, "down", "It is down, because %s", why_down(port));
    else if (!port->peer && port->number)
        find(findings, "silent",
             "Its link is up, but the node at the other end does not answer, or is held out");
    else if (state != PORT_ACTIVE && port->number)
        find(findings, "inactive", "Its link is up, and the master has not made it active yet");
}

static void explain_speed(json_t *findings, const struct port *port)
{
    struct speed_source near = port_speed_source(port), far = port_speed_source(port->peer);
    struct link_mode active, best, own = link_mode_expected(port, &near, &near),
                                   peer = link_mode_expected(port, &far, &far);

    if (link_is_degraded(port, &active, &best))
        find(findings, "degraded", "Its link runs at %ux %s, though both ends support %ux %s: %s",
             active.lanes, lane_speed_name(active.speed), best.lanes, lane_speed_name(best.speed),
             active.lanes < best.lanes ? "lanes were lost; reseat or replace the cable"
                                       : "the cable may be of a lower grade, or force_link_speed "
                                         "held it back when the link trained");
    else if (link_mode_mbps(best) < link_mode_mbps(own))
        find(findings, "slow-peer", "It supports %ux %s, but the other end only %ux %s", own.lanes,
             lane_speed_name(own.speed), peer.lanes, lane_speed_name(peer.speed));
}

/* About the port, the other end of its link, or its whole switch. */
static void explain_alarms(json_t *findings, const struct alarms *alarms, const struct port *port)
{
    for (size_t i = 0; i < alarms->count; i++) {
        const struct alarm *alarm = &alarms->list[i];
        bool concerned = alarm->subject == port_subject(port) ||
                         alarm->subject == port_subject(port_end(port)) ||
                         (port->peer && alarm->subject == port_subject(port->peer)) ||
                         (port->guid && alarm->subject == port->guid);

        if (concerned && strcmp(alarm->kind, "quarantine") != 0)
            find(findings, "alarm", "Alarm %s: %s", alarm->kind, alarm->text);
    }
}

/* Of a whole switch. Empty ports and slower peers are normal there. */
static void explain_links(json_t *findings, const struct fabric *fabric, const struct node *node)
{
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        json_t *own = json_array();

        if (port_known_state(port) != PORT_DOWN || quarantine_of(fabric, port))
            explain_state(own, fabric, port);
        if (port->peer)
            explain_speed(own, port);
        FOR_EACH_ITEM (finding, own) {
            const char *kind = text_of(finding, "kind");

            if (strcmp(kind, "slow-peer") != 0)
                find(findings, kind, "Port %u: %s", number, text_of(finding, "text"));
        }
        json_decref(own);
    }
}

/* Returns a row for each partition that it is granted. */
static json_t *explain_partitions(json_t *findings, const struct call *call,
                                  const struct port *port, const struct vport *vport)
{
    bool has_any = vport ? !vport->refusal : port_is_end(port) && port->known;
    json_t *rows = has_any ? holder_rows(call, vport ? vport->guid : port->guid) : json_array();

    FOR_EACH_ITEM (row, rows)
        if (port->pkey_count && strcmp(text_of(row, "state"), "held") != 0)
            find(findings, "pkey-missing", "It is in partition %s, but does not hold P_Key %s",
                 text_of(row, "partition"), text_of(row, "pkey"));
    return rows;
}

/* The one that was named, which may be NULL, and those that are not as they should be. */
static void explain_vports(json_t *findings, const struct fabric *fabric, const struct port *port,
                           const struct vport *named)
{
    FOR_EACH_VPORT (vport, vports_of(fabric, port->guid)) {
        if (vport != named && !vport->refusal && !vport->unsettled)
            continue;

        char *text = vport_explain(fabric, vport);
        find(findings, "virtual-port", "%s", text);
        free(text);
    }
}

/* Only the master knows of refusals and silent nodes, but a replica is better than no answer. */
static void prefer_master(struct call *call)
{
    call_send_to(call, call->status->master && call->status->master->reachable
                           ? call->status->master->name
                           : NULL);
}

static void run(struct call *call)
{
    const struct last_seen_port *departed = NULL;
    const struct vport *vport = vport_named(call->fabric, call_text(call, "port"));
    const struct port *port =
        vport ? topology_port(call->fabric->topology, vport->port_guid) : NULL;

    if (!port)
        port = call_port_or_last_peer(call, "port", &departed);
    if (!port)
        return;

    json_t *result = list_row(call, port_columns, port), *findings = json_array();
    const char *refusal = call->sm ? joins_last_refusal(call->sm, port->guid) : NULL;
    if (departed)
        find(findings, "departed", "%s has left the fabric, and was last seen on this port",
             seen_port_name(call->fabric, departed).text);
    explain_state(findings, call->fabric, port);
    if (port->peer)
        explain_speed(findings, port);
    if (port->number == 0)
        explain_links(findings, call->fabric, port->node);
    if (refusal)
        find(findings, "join-refused", "A multicast join was refused: %s", refusal);
    put(result, "partitions", explain_partitions(findings, call, port, vport));
    explain_vports(findings, call->fabric, port, vport);
    explain_alarms(findings, &call->fabric->alarms, port);
    put_number(result, "groups", groups_joined_by(call->fabric, port->guid));
    put(result, "findings", findings);
    call_done(call, result);
}

static void show(const struct cli *cli, const json_t *port)
{
    const json_t *findings = json_object_get(port, "findings");

    print(cli, "%s (%s, LID %lld) is in state %s", port_phrase(port).text, text_of(port, "guid"),
          number_of(port, "lid"), text_of(port, "state"));
    if (json_is_string(json_object_get(port, "peer")))
        print(cli, ":\n%s, MTU %lld, to %s port %lld", text_of(port, "link"),
              number_of(port, "mtu"), name_of(port, "peer", "peer_guid").text,
              number_of(port, "peer_port"));
    print(cli, ".\n\n");
    if (json_array_size(json_object_get(port, "partitions"))) {
        print_rows(cli, json_object_get(port, "partitions"),
                   "PARTITION,P_KEY,MEMBERSHIP,INDEX 0,WHY",
                   "partition,pkey,membership,index0,why");
        print(cli, "\n");
    }
    FOR_EACH_ITEM (finding, findings)
        print_in(cli, WARN, "%s.\n", text_of(finding, "text"));
    if (!json_array_size(findings))
        print_in(cli, GOOD, "Nothing is wrong with it.\n");
}

const struct command explain_command = {
    .name = "explain",
    .topic = TOPIC_FAULTS,
    .usage = "PORT",
    .summary = "say why a port is down, slow, quarantined or refused a join",
    .help = "Name the port as for `smctl path`. A host that has left the fabric is explained by\n"
            "the switch port that it was on. A switch alone stands for all its links.\n\n"
            "  smctl explain host7\n"
            "  smctl explain leaf1/12\n",
    .show = show,
    .prepare = prefer_master,
    .run = run,
    .reads_replica = true,
    .changes_nothing = true,
};
