/* `smctl explain`: what is wrong with a port, a switch or a host, and what was not examined. */
#include "smd/control/list.h"
#include "smd/features/cabling/faults.h"
#include "smd/features/counters/examination.h"
#include "smd/features/inspect/findings.h"
#include "smd/features/inspect/lists.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/sharing/sharing.h"
#include "smd/features/vports/commands.h"

/* What the operator named. An adapter that has left stands for the switch port that it was on. */
struct subjects {
    size_t count;
    struct subject {
        const struct port *port;
        const struct last_seen_port *departed;
    } list[HOST_PORTS_MAX];
    const struct vport *vport;
    struct host_ports host;
};

static struct examination **examination_of(const struct call *call)
{
    return call->state;
}

static void release(void *state)
{
    examination_free(*(struct examination **)state);
}

/* Returns false, having failed the call, if there is none. */
static bool find_subjects(struct call *call, struct subjects *subjects)
{
    const struct vport *vport = vport_named(call->fabric, call_text(call, "port"));
    struct subject only = {.port = vport ? topology_port(call->fabric->topology, vport->port_guid)
                                         : NULL};

    *subjects = (struct subjects){.vport = vport};
    if (!only.port)
        call_host_ports(call, "port", &subjects->host);
    for (size_t i = 0; i < subjects->host.count; i++) {
        const struct host_port *each = &subjects->host.list[i];
        const struct port *port =
            each->port ? each->port : seen_port_peer(call->fabric, each->departed);

        if (port)
            subjects->list[subjects->count++] = (struct subject){port, each->departed};
    }
    if (subjects->count)
        return true;
    if (!only.port)
        only.port = call_port_or_last_peer(call, "port", &only.departed);
    subjects->list[subjects->count++] = only;
    return only.port != NULL;
}

/* Those of a host's adapters for which not even a switch port can stand. */
static void explain_lost_adapters(struct findings *findings, const struct host_ports *host)
{
    for (const struct host_port *each = host->list; each < host->list + host->count; each++)
        if (!each->port && !seen_port_peer(findings->call->fabric, each->departed))
            finding_put(findings, "departed", "%s has left the fabric, and so has its switch",
                        each->name.text);
}

/* What smd never sees. */
static void list_blind_spots(const struct findings *findings, const struct port *port)
{
    if (port->node->type != NODE_SWITCH)
        append_text(findings->not_examined,
                    "The host's own software, and the links on its way to other hosts, which "
                    "`smctl path` shows");
    append_text(findings->not_examined, "Transceivers, temperatures and power supplies");
}

static struct findings findings_new(const struct call *call)
{
    return (struct findings){call, json_array(), json_array(), json_array(), 0};
}

static json_t *with_findings(json_t *result, const struct findings *findings)
{
    put(result, "findings", findings->wrong);
    put(result, "notes", findings->notes);
    put(result, "not_examined", findings->not_examined);
    return result;
}

static json_t *explain(struct call *call, const struct subjects *subjects, size_t index)
{
    const struct subject *subject = &subjects->list[index];
    const struct port *port = subject->port;
    struct findings findings = findings_new(call);
    json_t *result = list_row(call, port_columns, port);

    if (index == 0)
        explain_lost_adapters(&findings, &subjects->host);
    if (subject->departed)
        finding_put(&findings, "departed", "%s has left the fabric, and was last seen on this port",
                    seen_port_name(call->fabric, subject->departed).text);
    explain_link(&findings, port);
    while (port->number == 0 && findings.of_switch_port < port->node->port_count)
        explain_link(&findings, &port->node->ports[++findings.of_switch_port]);
    findings.of_switch_port = 0;
    explain_counters(&findings, *examination_of(call), port);
    explain_cabling(&findings, port);
    explain_past(&findings, port);
    put(result, "partitions", explain_memberships(&findings, port, subjects->vport));
    if (sharing_is_on(call->fabric->policy) && sharing_member_for(call->fabric, port))
        append_text(findings.notes, "Its SA is on %s", sharing_member_for(call->fabric, port));
    if (!call->status->master || !call->status->master->self)
        append_text(findings.not_examined,
                    "Refused joins and most alarms, since no master could be asked");
    put_flag(result, "complete", json_array_size(findings.not_examined) == 0);
    list_blind_spots(&findings, port);
    put_number(result, "groups", groups_joined_by(call->fabric, port->guid));
    return with_findings(result, &findings);
}

/* Returns 0 unless the operator named a missing switch, and no other device has that name. */
static uint64_t find_missing_switch(const struct call *call)
{
    const char *text = call_text(call, "port");
    struct error ambiguity;
    const struct known_switch *known =
        text && text[0] ? cabling_find_missing(call->fabric, text, &ambiguity) : NULL;
    size_t count;
    struct node *const *nodes = topology_nodes(call->fabric->topology, &count);

    for (size_t i = 0; known && i < count; i++)
        if (is_named(node_name(call->fabric->policy, nodes[i]).text, text))
            return 0;
    return known ? known->guid : 0;
}

/* It is shown as a port 0 of which nothing is known. */
static json_t *explain_absent(struct call *call, uint64_t guid)
{
    struct node node = {.guid = guid, .type = NODE_SWITCH};
    struct port port = {.node = &node, .guid = guid};
    struct findings findings = findings_new(call);

    node.ports = &port;

    json_t *result = list_row(call, port_columns, &port);
    put_text(result, "name", known_name(call->fabric, guid).text);
    put_number(result, "lid", lids_of(call->fabric, guid).lid);
    put(result, "partitions", json_array());
    put_number(result, "groups", 0);
    put_flag(result, "complete", false);
    explain_missing_switch(&findings, guid);
    return with_findings(result, &findings);
}

/* Only the master knows of refusals and silent nodes, but a replica is better than no answer. */
static void prefer_master(struct call *call)
{
    call_send_to(call, call->status->master && call->status->master->reachable
                           ? call->status->master->name
                           : NULL);
}

static void begin(struct call *call)
{
    uint64_t missing = find_missing_switch(call);
    struct subjects subjects;

    if (missing) {
        call_done(call, explain_absent(call, missing));
        return;
    }
    if (!find_subjects(call, &subjects))
        return;
    examination_free(*examination_of(call));
    *examination_of(call) = examination_new();
    for (size_t i = 0; i < subjects.count; i++)
        examine_counters(*examination_of(call), subjects.list[i].port);
}

/* The result is that of the first port, and lists them all if there are several. */
static void finish(struct call *call)
{
    struct subjects subjects;

    /* Again, since the fabric may have changed while the counters were read. */
    if (!find_subjects(call, &subjects))
        return;

    json_t *all = json_array();
    for (size_t i = 0; i < subjects.count; i++)
        json_array_append_new(all, explain(call, &subjects, i));

    json_t *result = json_copy(json_array_get(all, 0));
    if (subjects.count > 1)
        json_object_set(result, "adapters", all);
    json_decref(all);
    call_done(call, result);
}

static void run(struct call *call)
{
    if (call->round == 0)
        begin(call);
    else if (examination_step(*examination_of(call), call))
        finish(call);
}

/* `previous` is the adapter that was shown before it, or NULL. */
static void show_port(const struct cli *cli, const json_t *port, const json_t *previous)
{
    const json_t *findings = json_object_get(port, "findings");
    const json_t *partitions = json_object_get(port, "partitions");

    print(cli, "%s (%s, LID %lld) is in state %s", port_phrase(port).text, text_of(port, "guid"),
          number_of(port, "lid"), text_of(port, "state"));
    if (json_is_string(json_object_get(port, "peer")))
        print(cli, ":\n%s, MTU %lld, to %s port %lld", text_of(port, "link"),
              number_of(port, "mtu"), name_of(port, "peer", "peer_guid").text,
              number_of(port, "peer_port"));
    print(cli, ".\n");
    if (json_array_size(partitions) &&
        json_equal(partitions, json_object_get(previous, "partitions"))) {
        print(cli, "It is in the same partitions as the one above.\n");
    } else if (json_array_size(partitions)) {
        print(cli, "\n");
        print_rows(cli, partitions, "PARTITION,P_KEY,MEMBERSHIP,INDEX 0,WHY",
                   "partition,pkey,membership,index0,why");
        print(cli, "\n");
    }
    FOR_EACH_ITEM (finding, findings)
        print_in(cli, WARN, "%s.\n", text_of(finding, "text"));
    if (!json_array_size(findings) && flag_of(port, "complete"))
        print_in(cli, GOOD, "Nothing is wrong in what was examined.\n");
    else if (!json_array_size(findings))
        print_in(cli, WARN,
                 "Some checks could not be made: see below. Nothing is wrong in the rest.\n");
    FOR_EACH_ITEM (note, json_object_get(port, "notes"))
        print(cli, "%s.\n", json_string_value(note));
}

/* Several adapters share most of these, so each is printed once. */
static void show_not_examined(const struct cli *cli, const json_t *port, json_t *shown)
{
    FOR_EACH_ITEM (item, json_object_get(port, "not_examined")) {
        if (json_object_get(shown, json_string_value(item)))
            continue;
        print(cli, "%s  %s.\n", json_object_size(shown) ? "" : "\nNot examined:\n",
              json_string_value(item));
        put_flag(shown, json_string_value(item), true);
    }
}

static void show_tally(const struct cli *cli, const json_t *adapters)
{
    size_t faulty = 0;

    FOR_EACH_ITEM (adapter, adapters)
        faulty += json_array_size(json_object_get(adapter, "findings")) > 0;
    if (faulty)
        print_in(cli, WARN, "\nSomething is wrong at %zu of these %zu ports.\n", faulty,
                 json_array_size(adapters));
}

static void show(const struct cli *cli, const json_t *result)
{
    const json_t *adapters = json_object_get(result, "adapters");
    json_t *shown = json_object();

    show_port(cli, result, NULL);
    for (size_t i = 1; i < json_array_size(adapters); i++) {
        print(cli, "\n");
        show_port(cli, json_array_get(adapters, i), json_array_get(adapters, i - 1));
    }
    show_tally(cli, adapters);
    show_not_examined(cli, result, shown);
    FOR_EACH_ITEM (adapter, adapters)
        show_not_examined(cli, adapter, shown);
    json_decref(shown);
}

const struct command explain_command = {
    .name = "explain",
    .topic = TOPIC_FAULTS,
    .usage = "PORT",
    .summary = "say what is wrong with a host, a switch or a port",
    .help = "Name the port as for `smctl path`. A host that has left the fabric is explained by\n"
            "the switch port that it was on. A switch alone stands for all its links, and a\n"
            "host for all its adapters. It also says what it did not examine.\n\n"
            "  smctl explain host7\n"
            "  smctl explain leaf1/12\n",
    .show = show,
    .prepare = prefer_master,
    .run = run,
    .state_size = sizeof(struct examination *),
    .release = release,
    .reads_replica = true,
    .changes_nothing = true,
};
