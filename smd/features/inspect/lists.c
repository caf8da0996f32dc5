#include "smd/features/inspect/lists.h"

#include "smd/features/lids/lookup.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/sharing/sharing.h"

static unsigned count_links(const struct node *node)
{
    unsigned count = 0;

    for (unsigned number = 1; number <= node->port_count; number++)
        count += node->ports[number].peer != NULL;
    return count;
}

static void node_columns(struct row *row, const void *item)
{
    const struct node *node = item;

    COLUMN(row, "name", "NAME", json_name(row->fabric, node));
    COLUMN(row, "type", "TYPE", json_text(node_type_name(node->type)));
    COLUMN(row, "guid", "GUID", json_hex(node->guid));
    COLUMN(row, "lid", "LID", json_integer(port_lid(node_main_port(node))));
    COLUMN(row, "ports", "PORTS", json_integer(node->port_count));
    COLUMN(row, "linked", "LINKED", json_integer(count_links(node)));
    COLUMN(row, "drained", "DRAINED", json_boolean(drain_of(row->fabric, node->guid)));
}

static const void *next_node(struct call *call)
{
    return walk_next_node(call);
}

const struct command nodes_command = {
    .name = "nodes",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the switches, adapters and routers",
    .help = FILTER_HELP "  smctl nodes type=switch\n",
    .list = &(const struct list){"nodes", node_columns, next_node, "name"},
    .changes_nothing = true,
};

static const char *physical_state_name(const struct port *port)
{
    static const char *const names[] = {NULL,       "sleep",   "polling",    "disabled",
                                        "training", "link-up", "recovering", "testing"};
    uint64_t state = ib_get(port->info, PI_PHYSICAL_STATE);

    return state < COUNT_OF(names) ? names[state] : NULL;
}

static json_t *json_link(const struct port *port)
{
    return port_known_state(port) == PORT_DOWN ? json_null() : json_link_mode(port_link_mode(port));
}

static json_t *json_mtu(const struct port *port)
{
    uint8_t mtu = (uint8_t)ib_get(port->info, PI_NEIGHBOR_MTU);

    return port_known_state(port) == PORT_DOWN ? json_null() : json_integer(mtu_bytes(mtu));
}

static json_t *json_pkeys(const struct port *port)
{
    json_t *list = json_array();

    for (size_t i = 0; port_is_end(port) && i < port->pkey_count; i++)
        if (port->pkeys[i] & PKEY_BASE)
            json_array_append_new(list, json_hex16(port->pkeys[i]));
    return list;
}

void port_columns(struct row *row, const void *item)
{
    const struct port *port = item;

    COLUMN(row, "name", "NODE", json_name(row->fabric, port->node));
    COLUMN(row, "guid", NULL, json_hex(port->guid));
    COLUMN(row, "port", "PORT", json_integer(port->number));
    COLUMN(row, "lid", "LID", json_integer(port_lid(port)));
    COLUMN(row, "state", "STATE", json_text(port_state_name(port_known_state(port))));
    COLUMN(row, "physical", "PHYSICAL", json_text(physical_state_name(port)));
    COLUMN(row, "link", "LINK", json_link(port));
    COLUMN(row, "mtu", "MTU", json_mtu(port));
    COLUMN(row, "peer", "PEER", json_name(row->fabric, port->peer ? port->peer->node : NULL));
    COLUMN(row, "peer_guid", NULL, port->peer ? json_hex(port->peer->node->guid) : json_null());
    COLUMN(row, "peer_port", "PEER PORT",
           port->peer ? json_integer(port->peer->number) : json_null());
    COLUMN(row, "drained", NULL, json_boolean(link_is_drained(row->fabric, port)));
    COLUMN(row, "pkey", NULL, json_pkeys(port));
    COLUMN(row, "served_by", NULL, json_text(sharing_member_for(row->fabric, port)));
}

static const void *next_port(struct call *call)
{
    struct cursor *cursor = &call->cursor;
    const struct node *node =
        cursor->started ? topology_node(call->fabric->topology, cursor->guid) : NULL;

    while (!node || cursor->number >= node->port_count) {
        if (!(node = walk_next_node(call)))
            return NULL;
        cursor->number = 0;
    }
    return &node->ports[++cursor->number];
}

static const struct list port_list = {"ports", port_columns, next_port, "name"};

/* The table has no room for GUIDs, but where a name tells nothing. */
static void show_ports(const struct cli *cli, const json_t *result)
{
    json_t *rows = json_object_get(result, "ports");

    FOR_EACH_ITEM (row, rows) {
        put(row, "name", json_string(name_of(row, "name", "guid").text));
        put(row, "peer", json_string(name_of(row, "peer", "peer_guid").text));
    }
    list_print(cli, &port_list, result);
}

const struct command ports_command = {
    .name = "ports",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the ports, with their links and peers",
    .help = FILTER_HELP "  smctl ports name=leaf1\n  smctl ports 'leaf,state!=active'\n"
                        "  smctl ports pkey=0x10\n",
    .show = show_ports,
    .list = &port_list,
    .changes_nothing = true,
};
