/* Quarantine: links that flap, or that an operator names, are kept out of use. */
#include "base/guid_table.h"
#include "smd/control/list.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/quarantine/flaps.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/program/sweep.h"

/* What the loss of one link would part from the master. */
struct cut_off {
    const struct port *near; /* the link's end that stays; NULL if nothing would be cut off */
    size_t switches, hosts;
    const struct port *host, *member; /* one of each that would be cut off, or NULL */
};

/* End ports, in the order in which a search reached them. */
struct side {
    struct guid_table reached; /* by their addresses, since a GUID may be missing or doubled */
    const struct port **ends;
    size_t count, capacity;
};

static bool has(const struct side *side, const struct port *end)
{
    return guid_table_find(&side->reached, (uintptr_t)end) != NULL;
}

static void add(struct side *side, const struct port *end)
{
    if (has(side, end))
        return;
    guid_table_add(&side->reached, (uintptr_t)end, (void *)end);
    side->ends = grow(side->ends, &side->capacity, side->count + 1, sizeof(struct port *));
    side->ends[side->count++] = end;
}

/* Makes the side all that is reached from one end of a link without crossing it. */
static void explore(struct side *side, const struct port *from)
{
    guid_table_clear(&side->reached);
    side->count = 0;
    add(side, port_end(from));
    for (size_t i = 0; i < side->count; i++) {
        const struct port *end = side->ends[i];
        unsigned count = end->node->type == NODE_SWITCH ? end->node->port_count + 1U : 1;

        for (const struct port *exit = end; exit < end + count; exit++)
            if (exit->peer && exit != from && exit->peer != from)
                add(side, port_end(exit->peer));
    }
}

static void tally(struct cut_off *cut, const struct fabric *fabric, const struct port *end)
{
    cut->switches += end->node->type == NODE_SWITCH;
    if (node_is_host(end->node) && cut->hosts++ == 0)
        cut->host = end;
    if (cluster_has_port(fabric, end->guid))
        cut->member = end;
}

/* `end` is either end of the link, and `own` the master's port. */
static struct cut_off cut_off_find(const struct fabric *fabric, const struct port *own,
                                   const struct port *end)
{
    struct cut_off cut = {0};
    struct side side = {0};

    if (!end->peer)
        return cut;
    explore(&side, end);
    if (!has(&side, port_end(end->peer)))
        cut.near = has(&side, own) ? end : end->peer;
    if (cut.near == end)
        explore(&side, end->peer);
    for (size_t i = 0; cut.near && i < side.count; i++)
        tally(&cut, fabric, side.ends[i]);
    guid_table_clear(&side.reached);
    free(side.ends);
    return cut;
}

static void quarantine_columns(struct row *row, const void *item)
{
    const struct quarantine *quarantine = item;

    COLUMN(row, "name", "SWITCH",
           json_name(row->fabric, topology_node(row->fabric->topology, quarantine->node_guid)));
    COLUMN(row, "guid", "GUID", json_hex(quarantine->node_guid));
    COLUMN(row, "port", "PORT", json_integer(quarantine->port));
    COLUMN(row, "set_by", "SET BY", json_text(quarantine->by_operator ? "operator" : "smd"));
    COLUMN(row, "reason", "REASON", json_text(quarantine->reason));
}

static const void *next_quarantine(struct call *call)
{
    return walk_next_item(call, quarantines_all(call->fabric), QUARANTINE_KEY_SIZE);
}

static const struct command quarantine_list_command = {
    .name = "quarantine list",
    .topic = TOPIC_CHANGES,
    .usage = "[FILTER]",
    .summary = "list the links that are kept out of use",
    .help = "smd quarantines a link that flaps, and lifts that itself once the link is calm.\n\n"
            "  smctl quarantine list set_by=operator\n",
    .list = &(const struct list){"quarantines", quarantine_columns, next_quarantine, NULL},
    .changes_nothing = true,
};

/* With "ask", a link that hosts depend on is left as it is, and the result says so. */
static void set(struct call *call)
{
    const char *reason = call_text(call, "reason");
    const struct port *port = call_port(call, "port");
    struct error error;

    if (!port)
        return;

    const struct port *own = topology_port(call->fabric->topology, call->status->self->port_guid);
    struct cut_off cut = cut_off_find(call->fabric, own, port);
    if (cut.member) {
        call_fail(call, "%s is the only way to %s, a cluster member",
                  link_name(call->fabric->policy, port).text,
                  node_name(call->fabric->policy, cut.member->node).text);
        return;
    }
    if (cut.hosts && call_flag(call, "ask")) {
        call_done(call, json_pack("{s{sI sI so}}", "would_cut_off", "hosts", (json_int_t)cut.hosts,
                                  "switches", (json_int_t)cut.switches, "name",
                                  json_name(call->fabric, cut.host->node)));
        return;
    }
    /* Only the end that stays can be taken down, and be named afterwards. */
    port = cut.near ? cut.near : port;
    if (!quarantine_set(call->fabric, port, true, reason ? reason : "no reason given", &error)) {
        call_fail(call, "%s", error.text);
        return;
    }
    call->result = list_row(call, quarantine_columns, quarantine_of(call->fabric, port));
}

/* The switch may have left the fabric since. Then only GUID/PORT, as listed, can name it. */
static const struct quarantine *find_as_listed(const struct fabric *fabric, const char *text)
{
    const struct quarantine *quarantine;
    char listed[32];

    for (size_t i = 0; text && (quarantine = quarantine_at(fabric, i)); i++) {
        snprintf(listed, sizeof(listed), GUID_FORMAT "/%u", quarantine->node_guid,
                 quarantine->port);
        if (strcasecmp(listed, text) == 0)
            return quarantine;
    }
    return NULL;
}

static void lift(struct call *call)
{
    const struct quarantine *quarantine = find_as_listed(call->fabric, call_text(call, "port"));
    const struct last_seen_port *departed;
    const struct port *port = quarantine ? NULL : call_port_or_last_peer(call, "port", &departed);

    if (port && !(quarantine = quarantine_of(call->fabric, port)))
        call_fail(call, "%s port %u is not in quarantine",
                  node_name(call->fabric->policy, port->node).text, port->number);
    if (!quarantine)
        return;
    call->result = list_row(call, quarantine_columns, quarantine);
    quarantine_lift(call->fabric, quarantine);
}

static const struct command quarantine_set_command;

/* `set` and `lift` leave the result in the call, or end the call. */
static void change_and_wait(struct call *call)
{
    struct sweep_status sweep = sweep_status(call->sm->sweep);

    if (call->round == 0)
        (call->command == &quarantine_set_command ? set : lift)(call);
    else if (!call_is_committed(call) || sweep.busy)
        call_progress(call, "%s", sweep.phase);
    else
        call_done_with_result(call);
}

static void show_set(const struct cli *cli, const json_t *result)
{
    print(cli, "The link at %s is in quarantine. To undo: smctl quarantine lift %s/%lld\n",
          port_phrase(result).text, text_of(result, "guid"), number_of(result, "port"));
}

/* A script that names a host's own link means that host, and has nobody to answer for it. */
static bool confirm_cut(struct cli *cli, const json_t *cut)
{
    if (number_of(cut, "switches") == 0)
        return !cli->in_is_terminal || cli_confirm(cli, "This cuts off %s.", text_of(cut, "name"));
    return cli_confirm(
        cli, "This link is the only way to %lld host%s, among them %s. They will be cut off.",
        number_of(cut, "hosts"), number_of(cut, "hosts") == 1 ? "" : "s", text_of(cut, "name"));
}

static int ask_and_set(struct cli *cli)
{
    put(cli->arguments, "ask", json_boolean(!cli_flag(cli, "yes")));

    json_t *result = cli_ask_own(cli);
    const json_t *cut = json_object_get(result, "would_cut_off");
    if (cut) {
        bool confirmed = confirm_cut(cli, cut);

        json_decref(result);
        json_object_del(cli->arguments, "ask");
        result = confirmed ? cli_ask_own(cli) : NULL;
    }
    return cli_print(cli, result);
}

static const struct command quarantine_set_command = {
    .name = "quarantine set",
    .topic = TOPIC_CHANGES,
    .usage = "PORT [--reason TEXT] [--yes]",
    .summary = "take a link out of use",
    .help = "Whatever lies behind that link alone is cut off, until the quarantine is lifted. It\n"
            "survives failovers. Name either end, as for `smctl path`. If hosts would be cut off,\n"
            "it asks first; --yes skips the question.\n\n"
            "  smctl quarantine set leaf1/12 --reason 'symbol errors'\n",
    .dialogue = ask_and_set,
    .show = show_set,
    .run = change_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
};

static void show_lifted(const struct cli *cli, const json_t *result)
{
    print(cli, "The quarantine at %s is lifted.\n", port_phrase(result).text);
}

static const struct command quarantine_lift_command = {
    .name = "quarantine lift",
    .topic = TOPIC_CHANGES,
    .usage = "PORT",
    .summary = "put a link back into use",
    .help = "Name the switch's end, as the list does, or the host that was cut off.\n\n"
            "  smctl quarantine lift leaf1/12\n",
    .show = show_lifted,
    .run = change_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
};

static const struct control_feature quarantine_control = {
    .commands = LIST_OF(command, &quarantine_list_command, &quarantine_set_command,
                        &quarantine_lift_command),
};

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    if (table == TABLE_QUARANTINES)
        flaps_note_quarantine(sm->sweep, key, erased);
}

const struct feature quarantine_feature = {
    .tables = LIST_OF(table, &quarantines_table),
    .control = &quarantine_control,
    .discovery = &quarantine_discovery,
    .program = &quarantine_program,
    .record_changed = record_changed,
};
