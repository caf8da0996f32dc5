#include "smd/features/api/ufm_fabric.h"

#include "smd/control/list.h"
#include "smd/features/api/ufm_values.h"

json_t *ufm_answer_version(struct exchange *exchange UNUSED, json_t *result UNUSED)
{
    return json_pack("{ss}", "ufm_release_version", "smd-" SMD_VERSION);
}

/* Clients warn of the values that everyone knows, and pass what is not a number. */
static json_t *json_key(uint64_t key, uint64_t highest_known)
{
    return key <= highest_known ? json_hex(key) : json_string("hidden");
}

static void run_smconf(struct call *call)
{
    const struct policy *policy = call->fabric->policy;
    json_t *result = json_object();

    put(result, "subnet_prefix", json_hex(policy->subnet_prefix));
    put(result, "m_key", json_key(policy->m_key, 0));
    put(result, "sm_key", json_key(policy->sm_key, 1));
    put(result, "sa_key", json_key(policy->sa_key, 1));
    put_flag(result, "m_key_per_port", false);
    call_done(call, result);
}

bool ufm_plan_smconf(struct exchange *exchange, const struct route_input *input UNUSED)
{
    static const struct command command = {.name = "UFM's smconf", .run = run_smconf};

    exchange->order.command = &command;
    return true;
}

static const char *const system_types[] = {
    [NODE_ADAPTER] = "Computer", [NODE_SWITCH] = "Switch", [NODE_ROUTER] = "Router"};

static const char *physical_state(const struct port *port)
{
    static const char *const names[] = {"Unknown",
                                        "Sleep",
                                        "Polling",
                                        "Disabled",
                                        "PortConfigurationTraining",
                                        "Link Up",
                                        "LinkErrorRecovery",
                                        "Phy Test"};
    uint64_t state = ib_get(port->info, PI_PHYSICAL_STATE);

    return names[state < COUNT_OF(names) ? state : 0];
}

static const char *logical_state(const struct port *port)
{
    static const char *const names[] = {
        [PORT_INIT] = "Initialize", [PORT_ARMED] = "Armed", [PORT_ACTIVE] = "Active"};
    enum port_state state = port_known_state(port);

    return state < COUNT_OF(names) && names[state] ? names[state] : "Down";
}

/* An adapter's name is its host's, and then its own. */
static json_t *describe_port(const struct fabric *fabric, const struct port *port)
{
    struct name name = node_name(fabric->policy, port->node);
    char *device = name.text;
    const char *host = port->node->type == NODE_ADAPTER ? strsep(&device, " ") : name.text;
    json_t *row = json_object();

    put(row, "guid", ufm_guid(port->guid));
    put(row, "name", json_sprintf("%016" PRIx64 "_%u", port->guid, port->number));
    put_number(row, "number", port->number);
    put(row, "systemID", ufm_guid(port->node->guid));
    put_text(row, "system_name", host);
    put(row, "dname",
        device && device != host ? json_sprintf("%s/%u", device, port->number)
                                 : json_sprintf("%u", port->number));
    put_number(row, "lid", port_lid(port));
    put_text(row, "physical_state", physical_state(port));
    put_text(row, "logical_state", logical_state(port));
    return row;
}

/* An adapter's port has no known GUID until it has a link. */
static void list_ports(struct call *call, const struct node *node, json_t *rows)
{
    const char *type = call_text(call, "type");

    if (type && strcasecmp(type, system_types[node->type]) != 0)
        return;
    for (unsigned number = 1; number <= node->port_count; number++)
        if (node->ports[number].guid)
            json_array_append_new(rows, describe_port(call->fabric, &node->ports[number]));
}

static void run_ports(struct call *call)
{
    if (walk_nodes(call, "ports", list_ports))
        call_done(call, json_object());
}

bool ufm_plan_ports(struct exchange *exchange, const struct route_input *input)
{
    static const struct command command = {
        .name = "UFM's ports", .run = run_ports, .timeout = WALK_TIMEOUT};

    for (size_t i = 0; i < input->request->parameter_count; i++)
        if (strcmp(input->request->parameters[i].name, "sys_type") == 0)
            put_text(exchange->order.arguments, "type", input->request->parameters[i].value);
    exchange->order.command = &command;
    return true;
}

json_t *ufm_answer_ports(struct exchange *exchange UNUSED, json_t *result)
{
    return json_incref(json_object_get(result, "ports"));
}
