#include "smd/features/partitions/commands.h"

#include "smd/control/list.h"
#include "smd/features/partitions/partitions.h"

struct holders {
    struct policy *policy; /* whose partitions are listed; NULL until all ports are counted */
    size_t listed;
    uint32_t of[UINT16_MAX + 1]; /* by P_Key, as confirmed in the ports */
};

static void count_holders(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    struct holders *holders = call->state;

    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        for (size_t i = 0; port == port_end(port) && i < port->pkey_count; i++)
            holders->of[port->pkeys[i]]++;
}

static json_t *json_holders(const struct row *row, uint16_t pkey)
{
    return json_integer(((const struct holders *)row->call->state)->of[pkey]);
}

static void partition_columns(struct row *row, const void *item)
{
    const struct partition *partition = item;

    COLUMN(row, "name", "NAME", json_text(partition->name));
    COLUMN(row, "pkey", "P_KEY", json_hex16(partition->pkey));
    COLUMN(row, "ipoib", "IPOIB", json_boolean(partition->ipoib));
    COLUMN(row, "sl", "SL", json_integer(partition->sl));
    COLUMN(row, "full", "FULL", json_holders(row, partition->pkey | PKEY_FULL));
    COLUMN(row, "limited", "LIMITED", json_holders(row, partition->pkey));
}

static const void *next_partition(struct call *call)
{
    struct holders *holders = call->state;
    const struct partitions *partitions = policy_partitions(holders->policy);

    return holders->listed < partitions->count ? &partitions->list[holders->listed++] : NULL;
}

static const struct list list = {"partitions", partition_columns, next_partition, NULL};

static void run(struct call *call)
{
    struct holders *holders = call->state;

    if (holders->policy)
        list_send(call, &list);
    else if (walk_nodes(call, NULL, count_holders))
        holders->policy = policy_hold(call->fabric->policy);
}

static void release_holders(void *state)
{
    policy_free(((struct holders *)state)->policy);
}

static const struct command partitions_command = {
    .name = "partitions",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the partitions, and how many ports hold each",
    .help = FILTER_HELP "  smctl partitions storage\n",
    .list = &list,
    .run = run,
    .state_size = sizeof(struct holders),
    .release = release_holders,
};

const struct control_feature partitions_control = {
    .commands = LIST_OF(command, &partitions_command),
};
