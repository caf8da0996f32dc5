/* `smctl nodes`, `ports` and `partitions`: lists that come from a walk of the topology. */
#include "smd/config/policy.h"
#include "smd/control/lookup.h"
#include "smd/control/walk.h"
#include "smd/features/partitions/partitions.h"

static void list_node(struct call *call, const struct node *node, json_t *rows)
{
    json_t *row = json_object();
    unsigned linked = 0;

    for (unsigned number = 1; number <= node->port_count; number++)
        linked += node->ports[number].peer != NULL;
    put_text(row, "name", node_name(call->fabric->policy, node).text);
    put_text(row, "type", node_type_name(node->type));
    put(row, "guid", json_hex(node->guid));
    put_number(row, "lid", port_lid(node_main_port(node)));
    put_number(row, "ports", node->port_count);
    put_number(row, "linked", linked);
    add_row(call, rows, row);
}

static void list_ports(struct call *call, const struct node *node, json_t *rows)
{
    for (unsigned number = 1; number <= node->port_count; number++)
        add_row(call, rows, json_port_details(call->fabric, &node->ports[number]));
}

static void run_nodes(struct call *call)
{
    if (walk_nodes(call, call->state, "nodes", list_node))
        call_done(call, json_object());
}

static void run_ports(struct call *call)
{
    if (walk_nodes(call, call->state, "ports", list_ports))
        call_done(call, json_object());
}

const struct command nodes_command = {
    .name = "nodes",
    .run = run_nodes,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct walk),
    .reads_replica = true,
};
const struct command ports_command = {
    .name = "ports",
    .run = run_ports,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct walk),
    .reads_replica = true,
};

struct holders {
    struct walk walk;
    size_t listed;               /* partitions */
    struct policy *policy;       /* that they are of; NULL until the walk is over */
    uint32_t of[UINT16_MAX + 1]; /* by P_Key, as confirmed in the ports */
};

static void count_holders(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    struct holders *holders = call->state;

    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        for (size_t i = 0; port == port_end(port) && i < port->pkey_count; i++)
            holders->of[port->pkeys[i]]++;
}

static void run_partitions(struct call *call)
{
    struct holders *holders = call->state;

    if (!holders->policy) {
        if (walk_nodes(call, &holders->walk, NULL, count_holders))
            holders->policy = policy_hold(call->fabric->policy);
        return;
    }

    const struct partitions *partitions = policy_partitions(holders->policy);
    struct slice slice = {0};
    json_t *rows = json_array();
    while (holders->listed < partitions->count && part_has_room(rows, &slice)) {
        const struct partition *partition = &partitions->list[holders->listed++];
        json_t *row = json_object();

        put_text(row, "name", partition->name);
        put(row, "pkey", json_hex16(partition->pkey));
        put_flag(row, "ipoib", partition->ipoib);
        put_number(row, "sl", partition->sl);
        put_number(row, "full", holders->of[partition->pkey | PKEY_FULL]);
        put_number(row, "limited", holders->of[partition->pkey]);
        add_row(call, rows, row);
    }
    send_rows(call, "partitions", rows, holders->listed == partitions->count);
}

static void release_holders(void *state)
{
    policy_free(((struct holders *)state)->policy);
}

const struct command partitions_command = {
    .name = "partitions",
    .run = run_partitions,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct holders),
    .release = release_holders,
    .reads_replica = true,
};
