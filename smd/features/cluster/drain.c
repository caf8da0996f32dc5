#include "smd/features/cluster/drain.h"

#include "base/sorted.h"
#include "proto/operations.pb-c.h"
#include "smd/control/health.h"
#include "smd/core/cluster.h"

/* What operators have ordered of each node is replicated, and outlasts restarts. */
#define TABLE_OPERATIONS 5

/* The keys of the nodes that are drained. */
static struct sorted *drained_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_OPERATIONS];
}

struct node_key {
    uint8_t bytes[NODE_NAME_SIZE];
};

static struct node_key key_of(const char *node)
{
    struct node_key key = {0};

    memcpy(key.bytes, node, strnlen(node, sizeof(key) - 1));
    return key;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct sorted *drained = drained_in(fabric);

    free(sorted_remove(drained, key, sizeof(struct node_key)));
    if (value && ((const State__NodeOrders *)value)->drained)
        sorted_insert(drained, xmemdup(key, sizeof(struct node_key)), sizeof(struct node_key));
    return true;
}

static void open_operations(struct fabric *fabric)
{
    fabric->parts[TABLE_OPERATIONS] = xcalloc(1, sizeof(struct sorted));
}

static void close_operations(struct fabric *fabric)
{
    sorted_free_all(drained_in(fabric));
    free(drained_in(fabric));
}

const struct table operations_table = {
    .id = TABLE_OPERATIONS,
    .name = "operations",
    .message = &state__node_orders__descriptor,
    .key_size = sizeof(struct node_key),
    .open = open_operations,
    .close = close_operations,
    .apply = apply,
};

static bool operations_is_drained(const struct fabric *fabric, const char *node)
{
    return sorted_find(drained_in(fabric), key_of(node).bytes, sizeof(struct node_key));
}

usec_t drain_step(struct control *control, usec_t now UNUSED)
{
    manager_set_drained(control->env.manager,
                        operations_is_drained(control->fabric, control->name));
    return NEVER;
}

static void name_this_node(struct call *call)
{
    if (!call_text(call, "node"))
        put_text(call->arguments, "node", call->status->self->name);
    call_done(call, NULL);
}

/* Returns NULL, having failed the call, if there is none. */
static const struct node_status *named_node(struct call *call)
{
    const char *name = call_text(call, "node") ? call_text(call, "node") : "";
    const struct node_status *node = status_node(call->status, name);

    if (!node)
        call_fail(call, "the cluster has no node %s", name);
    return node;
}

static void order(struct call *call)
{
    bool drained = call->command == &drain_command;
    const struct node_status *node = named_node(call);
    struct error why;

    if (!node)
        return;
    if (call->round == 0 && drained && node == call->status->master &&
        !failover_is_safe(call->status, &why)) {
        call_fail(call, "%s is master, and cannot hand over: %s", node->name, why.text);
        return;
    }
    if (call->round == 0) {
        State__NodeOrders record = STATE__NODE_ORDERS__INIT;

        record.has_drained = record.drained = true;
        if (operations_is_drained(call->fabric, node->name) != drained)
            log_notice("node %s is %s by an operator", node->name,
                       drained ? "drained" : "undrained");
        if (drained)
            fabric_put(call->fabric, &operations_table, key_of(node->name).bytes, &record.base);
        else
            fabric_erase(call->fabric, &operations_table, key_of(node->name).bytes);
    }
    /* A master that drains itself stops writing at once; its handover commits the order. */
    if ((drained && node == call->status->master) || call_is_committed(call))
        call_done(call, json_pack("{s:s, s:b}", "node", node->name, "drained", drained));
}

static void wait_for_effect(struct call *call)
{
    bool drained = flag_of(call->result, "drained");
    const struct manager_status *status = call->status;
    const struct node_status *node = named_node(call);

    if (!node)
        return;
    if ((node->self || node->reachable) && node->drained != drained) {
        call_progress(call, "waiting for %s to learn of it", node->name);
    } else if (!status->master || (drained && (node == status->master || !status->hosts_moved))) {
        call_progress(call, "waiting for the handover");
    } else {
        put_text(call->result, "master", status->master->name);
        call_done_with_result(call);
    }
}

static void show_order(const struct cli *cli, const json_t *result)
{
    print(cli, "%s is %s. The master is %s.\n", text_of(result, "node"),
          flag_of(result, "drained") ? "drained" : "back in service", text_of(result, "master"));
}

const struct command drain_command = {
    .name = "drain",
    .topic = TOPIC_CLUSTER,
    .usage = "[NODE]",
    .summary = "keep a node from being master, for maintenance",
    .help = "NODE defaults to this one. A master hands over first. A drained node stays in sync,\n"
            "stays drained through restarts, and leads only if no other node can.\n\n"
            "  smctl drain sm2\n",
    .show = show_order,
    .prepare = name_this_node,
    .run = order,
    .conclude = wait_for_effect,
    .on_master = true,
    .timeout = 60 * SECOND,
};

const struct command undrain_command = {
    .name = "undrain",
    .topic = TOPIC_CLUSTER,
    .usage = "[NODE]",
    .summary = "let a drained node be master again",
    .help = "NODE defaults to this one. It stays a standby until it is needed.\n\n"
            "  smctl undrain sm2\n",
    .show = show_order,
    .prepare = name_this_node,
    .run = order,
    .conclude = wait_for_effect,
    .on_master = true,
    .timeout = 60 * SECOND,
};

static bool is_safe_to_stop(const struct manager_status *status, const struct node_status *node,
                            struct error *why)
{
    if (!status->master && is_led_from_outside(status))
        return true;
    if (node == status->master || !status->master)
        return failover_is_safe(status, why);
    if (!master_is_heard(status))
        return fail_with(why, "the master, %s, is out of reach", status->master->name);
    if (!status->master->eligible)
        return fail_with(why, "the master, %s, is about to hand over", status->master->name);
    return status->hosts_moved ||
           fail_with(why, "the hosts are still moving to %s", status->master->name);
}

static void run_safe_to_stop(struct call *call)
{
    const struct manager_status *status = call->status;
    const struct node_status *node = named_node(call);
    struct error why;

    if (!node)
        return;

    size_t standbys = count_ready(status) - node_is_ready(node);
    bool safe = is_safe_to_stop(status, node, &why);
    standbys -= standbys && node == status->master;
    call_done(call, json_pack("{ss sb so si}", "node", node->name, "safe", safe, "why_not",
                              json_text(safe ? NULL : why.text), "standbys_left", (int)standbys));
}

static void show_safety(const struct cli *cli, const json_t *result)
{
    if (!flag_of(result, "safe"))
        print_in(cli, BAD, "Do not stop %s now: %s.\n", text_of(result, "node"),
                 text_of(result, "why_not"));
    else if (number_of(result, "standbys_left"))
        print_in(cli, GOOD, "%s can be stopped.\n", text_of(result, "node"));
    else
        print_in(cli, WARN, "%s can be stopped, which leaves no standby.\n",
                 text_of(result, "node"));
}

static int check_safety(struct cli *cli)
{
    json_t *result = cli_ask_own(cli);
    bool unsafe = result && !flag_of(result, "safe");
    int status = cli_print(cli, result);

    return unsafe ? EXIT_FAILURE : status;
}

const struct command safe_to_stop_command = {
    .name = "safe-to-stop",
    .topic = TOPIC_CLUSTER,
    .usage = "[NODE]",
    .summary = "say whether the fabric keeps a master if a node stops",
    .help = "NODE defaults to this one. Exit status: 0 safe, 1 not safe, 3 no daemon.\n\n"
            "  smctl safe-to-stop && systemctl restart smd\n",
    .dialogue = check_safety,
    .show = show_safety,
    .prepare = name_this_node,
    .run = run_safe_to_stop,
    .changes_nothing = true,
};
