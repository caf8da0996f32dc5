#include "smd/features/partitions/commands.h"

#include "smd/control/metrics.h"
#include "smd/features/partitions/holders.h"

struct listing {
    struct policy *policy; /* whose partitions are listed; NULL until all ports are visited */
    size_t cursor;
    struct member_cursor members;
    struct listed_member member;
    uint32_t holders[UINT16_MAX + 1]; /* by P_Key, as confirmed in the ports */
};

static void count_holders(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    struct listing *listing = call->state;

    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        for (size_t i = 0; port == port_end(port) && i < port->pkey_count; i++)
            listing->holders[port->pkeys[i]]++;
}

static json_t *json_holders(const struct row *row, uint16_t pkey)
{
    return json_integer(((const struct listing *)row->call->state)->holders[pkey]);
}

static void partition_columns(struct row *row, const void *item)
{
    const struct partition *partition = item;

    COLUMN(row, "name", "NAME", json_text(partition->name));
    COLUMN(row, "pkey", "P_KEY", json_hex16(partition->pkey));
    COLUMN(row, "ipoib", "IPOIB", json_boolean(partition->ipoib));
    COLUMN(row, "sl", "SL", json_integer(partition_sl(row->fabric->policy, partition)));
    COLUMN(row, "full", "FULL", json_holders(row, partition->pkey | PKEY_FULL));
    COLUMN(row, "limited", "LIMITED", json_holders(row, partition->pkey));
    COLUMN(row, "mtu", NULL,
           partition->mtu ? json_integer(mtu_bytes(partition->mtu)) : json_null());
    COLUMN(row, "rate_gbps", NULL, partition->rate ? json_rate(partition->rate) : json_null());
    COLUMN(row, "source", "SOURCE",
           json_text(partition_tenant(row->fabric, partition) ? "command" : "file"));
}

static const void *next_partition(struct call *call)
{
    struct listing *listing = call->state;

    return partitions_next(call->fabric, listing->policy, &listing->cursor);
}

static void add_holders(struct call *call, const struct node *node, json_t *rows)
{
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++) {
        json_t *own = port_is_end(port) && port->guid ? holder_rows(call, port->guid) : NULL;

        FOR_EACH_ITEM (row, own)
            filter_add(call, rows, json_incref(row));
        json_decref(own);
    }
}

/* Those that are no port of the topology. */
static const void *next_other_member(struct call *call)
{
    struct listing *listing = call->state;

    while (partitions_next_member(call->fabric, listing->policy, 0, &listing->members,
                                  &listing->member))
        if (!topology_port(call->fabric->topology, listing->member.guid))
            return &listing->member;
    return NULL;
}

static const struct list partitions = {"partitions", partition_columns, next_partition, NULL};
static const struct list members = {"members", holder_columns, next_other_member, "partition"};

static void run(struct call *call)
{
    struct listing *listing = call->state;
    bool of_members = call_flag(call, "members");

    if (listing->policy)
        list_send(call, of_members ? &members : &partitions);
    else if (walk_nodes(call, of_members ? members.key : NULL,
                        of_members ? add_holders : count_holders))
        listing->policy = policy_hold(call->fabric->policy);
}

static void show(const struct cli *cli, const json_t *result)
{
    list_print(cli, cli_flag(cli, "members") ? &members : &partitions, result);
}

static void release_listing(void *state)
{
    policy_free(((struct listing *)state)->policy);
}

static const struct command partitions_command = {
    .name = "partitions",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER] [--members]",
    .summary = "list the partitions, or who is in each and why",
    .help = FILTER_HELP "  smctl partitions storage\n"
                        "  smctl partitions --members partition=blue\n",
    .show = show,
    .list = &partitions,
    .run = run,
    .state_size = sizeof(struct listing),
    .release = release_listing,
    .changes_nothing = true,
};

static void write_metrics(struct metrics *page)
{
    const struct tenants *tenants = tenants_of(page->fabric);

    metric_gauge(page, "tenants", "Partitions that commands have made.", (double)tenants->existing);
    metric_gauge(page, "tenant_members", "Their members.", (double)tenants->members);
}

const struct control_feature partitions_control = {
    .commands = LIST_OF(command, &partitions_command),
    .metrics = write_metrics,
};
