/* `smctl drain`, `undrain` and `safe-to-stop`: taking a node out of service. */
#include "smd/control/health.h"
#include "smd/control/lookup.h"
#include "smd/features/cluster/operations.h"

struct order {
    uint64_t mark;
};

static void name_this_node(struct call *call)
{
    struct manager_status status;

    manager_status(call->manager, call->now, &status);
    if (!call_text(call, "node"))
        put_text(call->arguments, "node", status.self->name);
    call_done(call, NULL);
}

/* Returns NULL, having failed the call, if there is none. */
static const struct node_status *named_node(struct call *call, struct manager_status *status)
{
    const char *name = call_text(call, "node") ? call_text(call, "node") : "";

    manager_status(call->manager, call->now, status);

    const struct node_status *node = status_node(status, name);
    if (!node)
        call_fail(call, "the cluster has no node %s", name);
    return node;
}

static void order(struct call *call, bool drained)
{
    struct order *order = call->state;
    struct manager_status status;
    const struct node_status *node = named_node(call, &status);
    struct error why;

    if (!node)
        return;
    if (call->round == 0 && drained && node == status.master && !failover_is_safe(&status, &why)) {
        call_fail(call, "%s is master, and cannot hand over: %s", node->name, why.text);
        return;
    }
    if (call->round == 0) {
        if (operations_is_drained(call->fabric, node->name) != drained)
            log_notice("node %s is %s by an operator", node->name,
                       drained ? "drained" : "undrained");
        operations_set_drained(call->fabric, node->name, drained);
        order->mark = journal_mark(&call->fabric->journal);
    }
    /* A master that drains itself stops writing at once; its handover commits the order. */
    if ((drained && node == status.master) ||
        journal_committed(&call->fabric->journal, order->mark))
        call_done(call, json_pack("{s:s, s:b}", "node", node->name, "drained", drained));
}

static void run_drain(struct call *call)
{
    order(call, true);
}

static void run_undrain(struct call *call)
{
    order(call, false);
}

static void wait_for_effect(struct call *call)
{
    bool drained = json_is_true(json_object_get(call->result, "drained"));
    struct manager_status status;
    const struct node_status *node = named_node(call, &status);

    if (!node)
        return;
    if ((node->self || node->reachable) && node->drained != drained) {
        call_progress(call, "waiting for %s to learn of it", node->name);
    } else if (!status.master || (drained && (node == status.master || !status.hosts_moved))) {
        call_progress(call, "waiting for the handover");
    } else {
        put_text(call->result, "master", status.master->name);
        call_done(call, json_incref(call->result));
    }
}

const struct command drain_command = {
    .name = "drain",
    .prepare = name_this_node,
    .run = run_drain,
    .conclude = wait_for_effect,
    .on_master = true,
    .timeout = 60 * SECOND,
    .state_size = sizeof(struct order),
};

const struct command undrain_command = {
    .name = "undrain",
    .prepare = name_this_node,
    .run = run_undrain,
    .conclude = wait_for_effect,
    .on_master = true,
    .timeout = 60 * SECOND,
    .state_size = sizeof(struct order),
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
    struct manager_status status;
    const struct node_status *node = named_node(call, &status);
    struct error why;
    size_t standbys = 0;

    if (!node)
        return;
    for (size_t i = 0; i < status.node_count; i++)
        standbys += &status.nodes[i] != node && node_is_ready(&status.nodes[i]);

    bool safe = is_safe_to_stop(&status, node, &why);
    json_t *result = json_object();
    put_text(result, "node", node->name);
    put_flag(result, "safe", safe);
    put_text(result, "why_not", safe ? NULL : why.text);
    put_number(result, "standbys_left", standbys - (standbys && node == status.master));
    call_done(call, result);
}

const struct command safe_to_stop_command = {
    .name = "safe-to-stop",
    .prepare = name_this_node,
    .run = run_safe_to_stop,
};
