/* Cabling: the cluster remembers its switches and their links, and says what has gone. */
#include "smd/control/list.h"
#include "smd/features/cabling/learn.h"
#include "smd/features/cabling/watch.h"
#include "smd/features/lids/lookup.h"
#include "smd/program/sweep.h"

/* A call that accepts faults. */
struct acceptance {
    size_t count;
    bool written;
    uint64_t known_version; /* once it is */
};

static json_t *fault_row(const struct fabric *fabric, const struct cabling_fault *fault)
{
    struct wirings wirings = cabling_wirings(fabric);

    return fault_json(&wirings, fault);
}

/* The fields that a filter may name. */
static void filter_columns(struct row *row, const void *item UNUSED)
{
    static const char *const fields[] = {"kind", "text", "expected", "active"};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put(row->json, fields[i], json_null());
}

/* Sends the next faults that pass the filter, and may accept them too. True after the last. */
static bool walk_faults(struct call *call, struct acceptance *acceptance)
{
    struct fabric *fabric = call->fabric;
    const struct known_switch *known = NULL;
    struct slice slice = {0};
    json_t *rows = json_array();

    list_check_filter(call, filter_columns);
    while (call->stage == CALL_RUN && part_has_room(rows, &slice) &&
           (known = walk_next_item(call, known_all(fabric), KEY_GUID_SIZE))) {
        uint64_t guid = known->guid;
        struct cabling_fault fault;

        for (unsigned port = 0; cabling_next_fault(fabric, guid, &port, &fault);) {
            if (filter_add(call, rows, fault_row(fabric, &fault)) && acceptance) {
                cabling_accept(fabric, &fault);
                acceptance->count++;
            }
        }
    }
    call_part(call, json_pack("{so}", "faults", rows));
    return !known && call->stage == CALL_RUN;
}

/* While the table cannot be used, only the master remembers anything. */
static void choose_node(struct call *call)
{
    bool shared = fabric_may_use(call->fabric, &known_switches_table, NULL);

    call_send_to(call, !shared && call->status->master ? call->status->master->name : NULL);
}

static void run_list(struct call *call)
{
    if (!walk_faults(call, NULL))
        return;

    const struct sorted *all = known_all(call->fabric);
    json_t *result = json_object();
    size_t switches = 0;
    struct error why;

    for (size_t i = 0; i < all->count; i++)
        switches += !((const struct known_switch *)all->items[i])->forgotten;
    put_number(result, "switches", switches);
    put_text(result, "unreplicated_because",
             fabric_may_use(call->fabric, &known_switches_table, &why) ? NULL : why.text);
    call_done(call, result);
}

static void show_list(const struct cli *cli, const json_t *result)
{
    const json_t *faults = json_object_get(result, "faults");

    if (json_array_size(faults)) {
        print_rows(cli, faults, "KIND,WHAT", "kind,text");
        print(cli, "\nIf one is for good: smctl switch forget SWITCH, or SWITCH/PORT\n");
    } else if (!number_of(result, "switches")) {
        print(cli, "No switch is remembered yet.\n");
    } else if (cli_text(cli, "filter")) {
        print(cli, "No fault passes the filter.\n");
    } else {
        print(cli, "Nothing is missing, slower or cabled otherwise among %s.\n",
              count_of(result, "switches", "switch", "switches").text);
    }
    if (json_is_string(json_object_get(result, "unreplicated_because")))
        print_in(cli, WARN, "The next master will start afresh, since %s.\n",
                 text_of(result, "unreplicated_because"));
}

static const struct command cabling_command = {
    .name = "cabling",
    .topic = TOPIC_FAULTS,
    .usage = "[FILTER]",
    .summary = "list the switches and links that are missing, slower or cabled otherwise",
    .help = "The cluster remembers every switch, and each link between two of them at its best\n"
            "width and speed. Hosts come and go freely. For a link that was never any faster, see\n"
            "`smctl links --degraded`.\n\n" FILTER_HELP "  smctl cabling\n"
            "  smctl cabling kind=slow\n",
    .show = show_list,
    .prepare = choose_node,
    .run = run_list,
    .timeout = WALK_TIMEOUT,
    .reads_replica = true,
    .changes_nothing = true,
};

/* `write` returns whether it has accepted all that it will. */
static void accept_and_wait(struct call *call, bool (*write)(struct call *call))
{
    struct acceptance *acceptance = call->state;

    if (!sweep_status(call->sm->sweep).subnet_up) {
        call_progress(call, "waiting for the first sweep");
    } else if (!acceptance->written) {
        acceptance->written = write(call);
        acceptance->known_version = known_version(call->fabric);
    } else if (call_is_committed(call) &&
               cabling_watch_has_judged(call->sm, acceptance->known_version)) {
        call_done(call, json_object());
    }
}

static bool accept_filtered(struct call *call)
{
    struct acceptance *acceptance = call->state;

    if (!walk_faults(call, acceptance))
        return false;
    if (acceptance->count)
        log_notice("an operator accepted %s of the cabling for good",
                   counted(acceptance->count, "fault", "faults").text);
    return true;
}

static void run_accept(struct call *call)
{
    accept_and_wait(call, accept_filtered);
}

static void show_accepted(const struct cli *cli, const json_t *result)
{
    const json_t *faults = json_object_get(result, "faults");

    FOR_EACH_ITEM (fault, faults)
        print(cli, "Accepted for good: %s.\n", text_of(fault, "text"));
    if (!json_array_size(faults))
        print(cli, "There was nothing to accept.\n");
}

static const struct command accept_command = {
    .name = "cabling accept",
    .topic = TOPIC_CHANGES,
    .usage = "[FILTER]",
    .summary = "take the cabling as it is now for what should be there",
    .help = "It accepts the faults that `smctl cabling` lists with the same filter, or all.\n\n"
            "  smctl cabling accept kind=swapped\n",
    .show = show_accepted,
    .run = run_accept,
    .on_master = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct acceptance),
};

/* A missing switch comes first, since another may have been given its name. */
static bool find_named(struct call *call, struct cable_end *end)
{
    const char *text = call_text(call, "switch");
    struct error error = {""};
    const struct known_switch *missing =
        text && text[0] ? cabling_find_missing(call->fabric, text, &error) : NULL;

    if (error.text[0])
        return call_fail(call, "%s", error.text);
    if (missing) {
        *end = (struct cable_end){missing->guid, 0};
        return true;
    }

    const struct port *port = call_port(call, "switch");
    if (!port)
        return false;
    *end = (struct cable_end){port->node->guid, port->number};
    return port->node->type == NODE_SWITCH ||
           call_fail(call, "%s is not a switch; hosts are not remembered",
                     node_name(call->fabric->policy, port->node).text);
}

static bool refuse_to_forget(struct call *call, struct cable_end end)
{
    struct name name = known_name(call->fabric, end.guid);
    struct cabling_fault fault;

    if (!end.port)
        return call_fail(call, "%s is in the fabric, and `smctl cabling` lists none of its links",
                         name.text);
    if (cabling_fault_at(call->fabric, end, &fault))
        return call_fail(call, "%s; forget that switch",
                         cabling_fault_text(call->fabric, &fault).text);
    return call_fail(call, "no link at %s port %u is missing, slower or cabled otherwise",
                     name.text, end.port);
}

/* A neighbour that is missing stays so: it has to be named itself. */
static bool forget_named(struct call *call)
{
    struct cable_end named = {0};

    if (!find_named(call, &named))
        return false;

    json_t *rows = json_array();
    for (unsigned port = named.port; port <= (named.port ? named.port : UINT8_MAX); port++) {
        struct cabling_fault fault;

        if (!cabling_fault_at(call->fabric, (struct cable_end){named.guid, port}, &fault) ||
            (port && fault.kind == FAULT_MISSING_SWITCH))
            continue;
        log_notice("an operator accepted for good that %s",
                   cabling_fault_text(call->fabric, &fault).text);
        json_array_append_new(rows, fault_row(call->fabric, &fault));
        cabling_accept(call->fabric, &fault);
    }
    if (!json_array_size(rows))
        refuse_to_forget(call, named);
    call_part(call, json_pack("{so}", "faults", rows));
    return true;
}

static void run_forget(struct call *call)
{
    accept_and_wait(call, forget_named);
}

static const struct command forget_command = {
    .name = "switch forget",
    .topic = TOPIC_CHANGES,
    .usage = "SWITCH",
    .summary = "stop expecting a switch or a link that is gone, or slower, for good",
    .help = "SWITCH is a name, a GUID or a LID. A missing switch is forgotten with all its links.\n"
            "Of one that is present, the links are taken as they are now; SWITCH/PORT does that\n"
            "for one link. Whatever returns is remembered again.\n\n"
            "  smctl switch forget spine2\n"
            "  smctl switch forget leaf1/12\n",
    .show = show_accepted,
    .run = run_forget,
    .on_master = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct acceptance),
};

static const struct control_feature cabling_control = {
    .commands = LIST_OF(command, &cabling_command, &accept_command, &forget_command),
    .metrics = cabling_metrics,
};

const struct feature cabling_feature = {
    .tables = LIST_OF(table, &known_switches_table),
    .control = &cabling_control,
    .state_size = sizeof(struct cabling_watch),
    .open = cabling_watch_open,
    .close = cabling_watch_close,
    .lead = cabling_watch_lead,
    .step_down = cabling_watch_step_down,
    .step = cabling_watch_step,
    .record_changed = cabling_watch_record,
};
