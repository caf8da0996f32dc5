#include "smd/features/vports/commands.h"

#include "smd/control/list.h"
#include "smd/control/metrics.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/vports/plan.h"
#include "smd/sa/access.h"

static const char *status_of(const struct fabric *fabric, const struct vport *vport)
{
    static const char *const refusals[] = {
        [VPORT_NO_GUID] = "no-guid", [VPORT_DUPLICATE] = "duplicate", [VPORT_NO_LID] = "no-lid"};

    if (vport->refusal)
        return refusals[vport->refusal];
    if (vports_of(fabric, vport->port_guid)->left_alone)
        return "left-alone";
    return vport->unsettled ? "pending" : "served";
}

/* The LID by which it is reached, or 0. */
static uint16_t lid_of(const struct fabric *fabric, const struct vport *vport)
{
    const struct port *port = topology_port(fabric->topology, vport->port_guid);

    return vport->lid || vport->refusal || !port ? vport->lid : port_lid(port);
}

/* Of one that is not served, the table says nothing of use. */
static json_t *json_pkeys(const struct vport *vport)
{
    json_t *list = json_array();

    for (size_t i = 0; !vport->refusal && i < vport->pkey_count; i++)
        if (vport->pkeys[i] & PKEY_BASE)
            json_array_append_new(list, json_hex16(vport->pkeys[i]));
    return list;
}

static json_t *json_port_number(const struct fabric *fabric, uint64_t port_guid)
{
    const struct port *port = topology_port(fabric->topology, port_guid);

    return port ? json_integer(port->number) : json_null();
}

static void vport_columns(struct row *row, const void *item)
{
    const struct vport *vport = item;

    COLUMN(row, "name", "NODE", json_name_at(row->fabric, vport->port_guid));
    COLUMN(row, "port", "PORT", json_port_number(row->fabric, vport->port_guid));
    COLUMN(row, "index", "INDEX", json_integer(vport->index));
    COLUMN(row, "guid", "GUID", json_hex(vport->guid));
    COLUMN(row, "lid", "LID", json_integer(lid_of(row->fabric, vport)));
    COLUMN(row, "state", "STATE", json_text(port_state_name(vport->state)));
    COLUMN(row, "status", "STATUS", json_text(status_of(row->fabric, vport)));
    COLUMN(row, "pkeys", "P_KEYS", json_pkeys(vport));
    COLUMN(row, "description", "DESCRIPTION", json_text(vport->description));
    COLUMN(row, "own_lid", NULL, json_boolean(vport->needs_lid));
    COLUMN(row, "node_guid", NULL, json_hex(vport->node_guid));
    COLUMN(row, "physical_guid", NULL, json_hex(vport->port_guid));
}

/* The cursor has the physical port's GUID, and as its number the index. */
static const void *next_vport(struct call *call)
{
    struct cursor *cursor = &call->cursor;
    uint8_t key[KEY_GUID_SIZE] = {0};

    FOR_EACH_VPORT (vport, vports_of(call->fabric, cursor->guid))
        if (vport->index > cursor->number) {
            cursor->number = vport->index;
            return vport;
        }
    ib_set(key, KEY_GUID, cursor->guid);

    const struct vport_list *next = sorted_after(vports_all(call->fabric), key, sizeof(key));
    if (!next)
        return NULL;
    cursor->guid = next->items->port_guid;
    cursor->number = next->items->index;
    return next->items;
}

static const struct command vports_command = {
    .name = "vports",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the virtual ports of SR-IOV functions",
    .help = FILTER_HELP "  smctl vports host7\n  smctl vports status=duplicate\n",
    .list = &(const struct list){"vports", vport_columns, next_vport, NULL},
    .changes_nothing = true,
};

const struct vport *vport_named(const struct fabric *fabric, const char *text)
{
    uint64_t number;

    if (!text || !parse_address(text, &number) || topology_port(fabric->topology, number))
        return NULL;
    if (number <= LID_UNICAST_MAX)
        number = further_guid_at(fabric, (uint16_t)number);

    const struct vport *served = vports_find(fabric, number);
    return served ? served : vports_find_refused(fabric, number);
}

char *vport_explain(const struct fabric *fabric, const struct vport *vport)
{
    const struct port *holder =
        vport->refusal == VPORT_DUPLICATE
            ? topology_port(fabric->topology, guid_owner(fabric, vport->guid).port_guid)
            : NULL;
    const char *condition = vport->refusal     ? vport_refusal_text(vport->refusal)
                            : vport->unsettled ? "does not hold all its settings yet"
                                               : "is in service";

    return xasprintf("Its virtual port %u (" GUID_FORMAT ") %s%s%s", vport->index, vport->guid,
                     condition, holder ? ", at " : "",
                     holder ? port_name(fabric->policy, holder).text : "");
}

static void write_metrics(struct metrics *page)
{
    metric_gauge(page, "virtual_ports", "Virtual ports that are not Down.",
                 (double)vports_count(page->fabric));
}

const struct control_feature vports_control = {
    .commands = LIST_OF(command, &vports_command),
    .metrics = write_metrics,
};
