#include "smd/features/maintenance/commands.h"

#include "smd/control/list.h"
#include "smd/control/metrics.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/maintenance/cut_off.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/maintenance/transit.h"
#include "smd/program/sweep.h"

#define NAMES_LISTED_MAX 256

static json_t *describe_drain(const struct fabric *fabric, const struct drain *drain)
{
    return json_pack("{so so so sb}", "name", json_text(drain_name(fabric, drain).text), "guid",
                     json_hex(drain->switch_guid), "reason", json_text(drain->reason), "present",
                     topology_node(fabric->topology, drain->switch_guid) != NULL);
}

json_t *json_drains(const struct fabric *fabric)
{
    json_t *rows = json_array();

    for (size_t i = 0; drain_at(fabric, i); i++)
        json_array_append_new(rows, describe_drain(fabric, drain_at(fabric, i)));
    return rows;
}

static json_t *describe_switch(const struct fabric *fabric, const struct node *node)
{
    const struct drain *drain = drain_of(fabric, node->guid);

    return drain ? describe_drain(fabric, drain)
                 : json_pack("{so so sn sb}", "name", json_name(fabric, node), "guid",
                             json_hex(node->guid), "reason", "present", true);
}

static json_t *describe_cut_off(const struct fabric *fabric, const struct node *node)
{
    struct cut_off cut = cut_off_by(fabric, node);
    json_t *names = json_array(), *members = json_array();

    for (size_t i = 0; i < cut.host_count; i++) {
        if (i < NAMES_LISTED_MAX)
            append_text(names, "%s", node_label(fabric->policy, cut.hosts[i]->node).text);
        if (cluster_has_port(fabric, cut.hosts[i]->guid))
            append_text(members, "%s", node_label(fabric->policy, cut.hosts[i]->node).text);
    }
    free(cut.hosts);
    return json_pack("{sI sI so so}", "hosts", (json_int_t)cut.host_count, "switches",
                     (json_int_t)cut.switches, "names", names, "members", members);
}

/* Returns NULL, having failed the call, unless the argument is a whole switch. */
static const struct node *named_switch(struct call *call)
{
    const struct port *port = call_port(call, "switch");

    if (port && port->node->type != NODE_SWITCH)
        call_fail(call, "%s is not a switch; `smctl drain` is for the cluster's nodes",
                  node_name(call->fabric->policy, port->node).text);
    else if (port && port->number)
        call_fail(call, "name a whole switch; `smctl quarantine` is for one link");
    else if (port)
        return port->node;
    return NULL;
}

/* Whether the change is committed, and the master has written all that it can. */
static bool has_settled(struct call *call)
{
    struct sweep_status sweep = sweep_status(call->sm->sweep);

    if (call_is_committed(call) && !sweep.busy)
        return true;
    call_progress(call, "%s", sweep.phase);
    return false;
}

static void begin_drain(struct call *call)
{
    const char *reason = call_text(call, "reason");
    const struct node *node = named_switch(call);
    struct error why;

    if (!node)
        return;
    if (!drain_is_allowed(call->fabric, node, &why)) {
        call_fail(call, "%s", why.text);
        return;
    }
    if (call_flag(call, "dry-run")) {
        json_t *result = describe_switch(call->fabric, node);

        put_flag(result, "dry_run", true);
        put(result, "cut_off", describe_cut_off(call->fabric, node));
        call_done(call, result);
        return;
    }
    if (reason || !drain_of(call->fabric, node->guid))
        drain_set(call->fabric, node, reason ? reason : "no reason given");
    *(uint64_t *)call->state = node->guid;
}

/* Routes may stay on the switch only for those who have no other way. */
static void confirm_drain(struct call *call, const struct node *node)
{
    const struct fabric *fabric = call->fabric;
    const struct node *lagging = unconfirmed_neighbour(fabric, node);
    json_t *cut = describe_cut_off(fabric, node);
    bool in_use = carries_transit(fabric, node);

    call->result = describe_switch(fabric, node);
    put_flag(call->result, "dry_run", false);
    put_flag(call->result, "in_use", in_use);
    put(call->result, "cut_off", cut);
    if (lagging)
        call_fail(call,
                  "traffic may still cross %s, because %s has not taken its tables. The drain "
                  "stays set: see `smctl status`, and then run this again",
                  node_name(fabric->policy, node).text, node_label(fabric->policy, lagging).text);
    else if (in_use && !number_of(cut, "switches"))
        call_fail(call,
                  "traffic still crosses %s, because no routes round it could be laid. The drain "
                  "stays set: see `smctl status`, and then run this again",
                  node_name(fabric->policy, node).text);
    else
        call_done_with_result(call);
}

static void run_drain(struct call *call)
{
    uint64_t guid = *(uint64_t *)call->state;
    const struct node *node = topology_node(call->fabric->topology, guid);

    if (call->round == 0)
        begin_drain(call);
    else if (!drain_of(call->fabric, guid))
        call_fail(call, "the switch was undrained meanwhile");
    else if (!node)
        call_fail(call, "the switch has left the fabric meanwhile. The drain stays set");
    else if (has_settled(call))
        confirm_drain(call, node);
}

static void show_cut_off(FILE *out, const json_t *result)
{
    const json_t *cut = json_object_get(result, "cut_off"), *names = json_object_get(cut, "names");
    long long unlisted = number_of(cut, "hosts") - (long long)json_array_size(names);

    fprintf(out, "Switching %s off would cut off ", name_of(result, "name", "guid").text);
    if (number_of(cut, "switches"))
        fprintf(out, "%s and ", count_of(cut, "switches", "other switch", "other switches").text);
    if (number_of(cut, "hosts"))
        fprintf(out, "%s:\n", count_of(cut, "hosts", "adapter port", "adapter ports").text);
    else
        fprintf(out, "no host.\n");
    FOR_EACH_ITEM (name, names)
        fprintf(out, "  %s\n", json_string_value(name));
    if (unlisted)
        fprintf(out, "  and %lld more\n", unlisted);
    FOR_EACH_ITEM (name, json_object_get(cut, "members"))
        fprintf(out, "%s is a member of the cluster: run `smctl drain` there first.\n",
                json_string_value(name));
}

static void show_drain(const struct cli *cli, const json_t *result)
{
    struct phrase name = name_of(result, "name", "guid");

    if (flag_of(result, "in_use"))
        print_in(cli, WARN, "%s is drained, but still carries traffic that has no other way.\n",
                 name.text);
    else if (!flag_of(result, "dry_run"))
        print(cli, "%s is drained: no route or multicast tree crosses it.\n", name.text);
    show_cut_off(cli->out, result);
    if (!flag_of(result, "dry_run"))
        print(cli, "To undo: smctl switch undrain %s\n", text_of(result, "guid"));
}

/* Asks the operator only if somebody would be cut off. */
static bool is_agreed(struct cli *cli)
{
    put_flag(cli->arguments, "dry-run", true);

    json_t *trial = cli_ask_own(cli);
    const json_t *cut = json_object_get(trial, "cut_off");
    bool agreed = trial != NULL;

    json_object_del(cli->arguments, "dry-run");
    if (number_of(cut, "hosts") || number_of(cut, "switches")) {
        show_cut_off(cli->err, trial);
        agreed = cli_confirm(cli, "The drain itself cuts off nobody.");
    }
    json_decref(trial);
    return agreed;
}

static int ask_and_drain(struct cli *cli)
{
    bool agreed = cli_flag(cli, "yes") || cli_flag(cli, "dry-run") || is_agreed(cli);

    return cli_print(cli, agreed ? cli_ask_own(cli) : NULL);
}

static const struct command switch_drain_command = {
    .name = "switch drain",
    .topic = TOPIC_CHANGES,
    .usage = "SWITCH [--reason TEXT] [--yes] [--dry-run]",
    .summary = "move all traffic off a switch, before work on it",
    .help = "It returns when the switches hold routes and multicast trees that go round it. Its\n"
            "links stay up, and it stays reachable. If switching it off would cut anyone off, it\n"
            "names them and asks first. --yes skips the question; --dry-run only names them.\n\n"
            "  smctl switch drain spine1 --reason 'new firmware'\n",
    .dialogue = ask_and_drain,
    .show = show_drain,
    .run = run_drain,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(uint64_t),
};

/* The drain of an absent switch, whose replacement may have its name. NULL unless just one fits. */
static const struct drain *find_absent(const struct fabric *fabric, const char *text)
{
    const struct drain *drain, *found = NULL;
    struct phrase shown = phrase_of("%s", text);
    size_t count = 0;
    uint64_t guid;

    if (parse_address(text, &guid) && drain_of(fabric, guid))
        return drain_of(fabric, guid);
    make_printable(shown.text);
    for (size_t i = 0; (drain = drain_at(fabric, i)); i++) {
        if (!topology_node(fabric->topology, drain->switch_guid) &&
            is_named(drain->name.text, shown.text)) {
            found = drain;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static void begin_undrain(struct call *call)
{
    const char *text = call_text(call, "switch");
    const struct drain *drain = text && text[0] ? find_absent(call->fabric, text) : NULL;
    const struct node *node = drain ? NULL : named_switch(call);
    struct error why;

    if (node)
        drain = drain_of(call->fabric, node->guid);
    else if (!drain)
        return;
    if (drain && !fabric_may_use(call->fabric, &drains_table, &why)) {
        call_fail(call, "%s", why.text);
        return;
    }
    call->result =
        drain ? describe_drain(call->fabric, drain) : describe_switch(call->fabric, node);
    put_flag(call->result, "changed", drain != NULL);
    if (drain)
        drain_lift(call->fabric, drain);
}

static void run_undrain(struct call *call)
{
    if (call->round == 0)
        begin_undrain(call);
    else if (has_settled(call))
        call_done_with_result(call);
}

static void show_undrain(const struct cli *cli, const json_t *result)
{
    print(cli, "%s %s.\n", name_of(result, "name", "guid").text,
          !flag_of(result, "changed")  ? "was not drained"
          : flag_of(result, "present") ? "is back in use"
                                       : "is no longer drained; it is not in the fabric");
}

static const struct command switch_undrain_command = {
    .name = "switch undrain",
    .topic = TOPIC_CHANGES,
    .usage = "SWITCH",
    .summary = "give a drained switch its share of the traffic again",
    .help =
        "It returns when the routes are balanced over the switch again. It also ends the drain\n"
        "of a switch that has left the fabric. `smctl status` lists the drained switches.\n\n"
        "  smctl switch undrain spine1\n",
    .show = show_undrain,
    .run = run_undrain,
    .on_master = true,
    .timeout = 600 * SECOND,
};

static void write_metrics(struct metrics *page)
{
    size_t count = 0;

    while (drain_at(page->fabric, count))
        count++;
    metric_gauge(page, "switches_drained", "Switches that an operator has drained.", (double)count);
}

const struct control_feature maintenance_control = {
    .commands = LIST_OF(command, &switch_drain_command, &switch_undrain_command),
    .metrics = write_metrics,
};
