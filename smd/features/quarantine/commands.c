/* `smctl quarantine list`, `set` and `lift`. */
#include "smd/control/lookup.h"
#include "smd/control/walk.h"
#include "smd/features/quarantine/cut_off.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/program/sweep.h"

struct change {
    uint64_t mark;
    json_t *result;
};

static json_t *describe(const struct fabric *fabric, const struct quarantine *quarantine)
{
    const struct node *node = topology_node(fabric->topology, quarantine->node_guid);
    json_t *row = json_object();

    put_text(row, "name", node ? node_name(fabric->policy, node).text : NULL);
    put(row, "guid", json_hex(quarantine->node_guid));
    put_number(row, "port", quarantine->port);
    put_text(row, "set_by", quarantine->by_operator ? "operator" : "smd");
    put_text(row, "reason", quarantine->reason);
    return row;
}

static void run_list(struct call *call)
{
    const struct quarantine *quarantine;
    json_t *rows = json_array();

    for (size_t i = 0; (quarantine = quarantine_at(call->fabric, i)); i++)
        add_row(call, rows, describe(call->fabric, quarantine));
    send_rows(call, "quarantines", rows, true);
}

static const struct port *own_port(const struct call *call)
{
    struct manager_status status;

    manager_status(call->manager, call->now, &status);
    return topology_port(call->fabric->topology, status.self->port_guid);
}

static json_t *describe_cut(const struct fabric *fabric, const struct cut_off *cut)
{
    json_t *row = json_object();

    put_number(row, "hosts", cut->hosts);
    put_number(row, "switches", cut->switches);
    put_text(row, "name", node_name(fabric->policy, cut->host->node).text);
    return json_pack("{s:o}", "would_cut_off", row);
}

/* With "ask", a link that hosts depend on is left as it is, and the result says so. */
static bool set(struct call *call, struct change *change)
{
    const char *reason = call_text(call, "reason");
    const struct port *port = call_port(call, "port");
    struct error error;

    if (!port)
        return false;

    struct cut_off cut = cut_off_find(call->fabric, own_port(call), port);
    if (cut.member) {
        call_fail(call, "%s is the only way to %s, a cluster member",
                  link_name(call->fabric->policy, port).text,
                  node_name(call->fabric->policy, cut.member->node).text);
        return false;
    }
    if (cut.hosts && call_flag(call, "ask")) {
        call_done(call, describe_cut(call->fabric, &cut));
        return false;
    }
    /* Only the end that stays can be taken down, and be named afterwards. */
    port = cut.near ? cut.near : port;
    if (!quarantine_set(call->fabric, port, true, reason ? reason : "no reason given", &error)) {
        call_fail(call, "%s", error.text);
        return false;
    }
    change->result = describe(call->fabric, quarantine_of(call->fabric, port));
    return true;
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

static bool lift(struct call *call, struct change *change)
{
    const struct quarantine *quarantine = find_as_listed(call->fabric, call_text(call, "port"));
    const struct sighting *departed;
    const struct port *port = quarantine ? NULL : call_port_or_last_peer(call, "port", &departed);

    if (port && !(quarantine = quarantine_of(call->fabric, port)))
        call_fail(call, "%s port %u is not in quarantine",
                  node_name(call->fabric->policy, port->node).text, port->number);
    if (!quarantine)
        return false;
    change->result = describe(call->fabric, quarantine);
    quarantine_lift(call->fabric, quarantine);
    return true;
}

static void change_and_wait(struct call *call, bool (*make)(struct call *, struct change *))
{
    struct sweep_status sweep = sweep_status(manager_sweep(call->manager));
    struct change *change = call->state;

    if (call->round == 0) {
        if (make(call, change))
            change->mark = journal_mark(&call->fabric->journal);
    } else if (sweep.busy || !journal_committed(&call->fabric->journal, change->mark)) {
        call_progress(call, "%s", sweep.phase);
    } else {
        call_done(call, json_incref(change->result));
    }
}

static void run_set(struct call *call)
{
    change_and_wait(call, set);
}

static void run_lift(struct call *call)
{
    change_and_wait(call, lift);
}

static void release(void *state)
{
    json_decref(((struct change *)state)->result);
}

const struct command quarantine_list_command = {
    .name = "quarantine list",
    .run = run_list,
    .reads_replica = true,
};

const struct command quarantine_set_command = {
    .name = "quarantine set",
    .run = run_set,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct change),
    .release = release,
};

const struct command quarantine_lift_command = {
    .name = "quarantine lift",
    .run = run_lift,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct change),
    .release = release,
};
