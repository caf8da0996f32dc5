/* Reading the state of devices. */
#include "tests/model/internal.h"

static struct model_node *nth(const struct model *model, enum node_type type, size_t n)
{
    for (size_t i = 0; i < model->node_count; i++)
        if (model->nodes[i]->type == type && n-- == 0)
            return model->nodes[i];
    return NULL;
}

struct model_port *model_host_port(const struct model *model, size_t n)
{
    struct model_node *node = nth(model, NODE_ADAPTER, n);

    return node ? &node->ports[1] : NULL;
}

struct model_node *model_switch(const struct model *model, size_t n)
{
    return nth(model, NODE_SWITCH, n);
}

static struct model_port *find_end_port(const struct model *model, uint64_t guid, uint16_t lid)
{
    for (size_t i = 0; i < model->node_count; i++) {
        for (unsigned p = 0; p <= model->nodes[i]->port_count; p++) {
            struct model_port *port = &model->nodes[i]->ports[p];

            if (model_port_is_end(port) &&
                (guid ? port->guid == guid : model_port_owns_lid(port, lid)))
                return port;
        }
    }
    return NULL;
}

struct model_port *model_port_by_guid(const struct model *model, uint64_t guid)
{
    return find_end_port(model, guid, 0);
}

struct model_port *model_port_by_lid(const struct model *model, uint16_t lid)
{
    return find_end_port(model, 0, lid);
}

struct local_port model_local_port(const struct model_port *port)
{
    return (struct local_port){.guid = port->guid, .number = port->number};
}

bool model_port_is_end(const struct model_port *port)
{
    return (port->node->type == NODE_SWITCH) == (port->number == 0);
}

bool model_port_is_linked(const struct model_port *port)
{
    return port->peer && model_state(port) > PORT_DOWN;
}

bool model_port_owns_lid(const struct model_port *port, uint16_t lid)
{
    uint16_t base = ib_get(port->info, PI_LID);

    return base && (base ^ lid) >> ib_get(port->info, PI_LMC) == 0;
}

bool model_port_has(const struct model_port *port, uint32_t capability)
{
    return ib_get(model_end_port(port)->info, PI_CAPABILITIES) & capability;
}

unsigned model_port_pkey_capacity(const struct model_port *port)
{
    return model_port_is_end(port) ? port->node->partition_cap
                                   : ib_get(port->node->switch_info, SI_PARTITION_CAP);
}

unsigned model_node_positions(const struct model_node *node)
{
    return node->port_count / PORTS_PER_POSITION + 1;
}

struct model_port *model_end_port(const struct model_port *port)
{
    return port->physical ? (struct model_port *)port : model_physical_port(port);
}

struct model_port *model_physical_port(const struct model_port *port)
{
    return &port->node->ports[port->node->type == NODE_SWITCH ? 0 : port->number];
}

uint16_t model_lid(const struct model_port *port)
{
    return ib_get(model_end_port(port)->info, PI_LID);
}

enum port_state model_state(const struct model_port *port)
{
    return (enum port_state)ib_get(port->info, PI_STATE);
}

struct link_mode model_link_mode(const struct model_port *port)
{
    const uint8_t *end = model_end_port(port)->info;

    return link_mode_active(&(struct speed_source){
        .port_info = port->info,
        .capabilities = ib_get(end, PI_CAPABILITIES),
        .capabilities2 = ib_get(end, PI_CAPABILITIES2),
        .vendor_speed = port->fdr10,
    });
}

uint16_t model_pkey(const struct model_port *port, unsigned index)
{
    if (index >= model_port_pkey_capacity(port))
        return 0;
    if (port->pkeys)
        return port->pkeys[index];
    return index == 0 ? PKEY_FULL | PKEY_DEFAULT : 0;
}

uint64_t model_alias_guid(const struct model_port *port, unsigned index)
{
    if (index == 0)
        return port->guid;
    return port->alias_guids && index < ib_get(port->info, PI_GUID_CAP) ? port->alias_guids[index]
                                                                        : 0;
}

unsigned model_vl(const struct model_port *exit, uint8_t entry, unsigned sl)
{
    if (!exit->sl_to_vl)
        return 0;
    return ib_get(exit->sl_to_vl[exit->node->type == NODE_SWITCH ? entry : 0], IB_FIELD(4 * sl, 4));
}

uint8_t model_route(const struct model_node *node, uint16_t lid)
{
    if (lid >= node->lft_size || lid > ib_get(node->switch_info, SI_LINEAR_TOP))
        return LFT_NO_PORT;
    return node->lft[lid];
}

bool model_forwards(const struct model_node *node, uint16_t mlid, uint8_t port)
{
    uint16_t top = ib_get(node->switch_info, SI_MULTICAST_TOP);
    size_t at = (size_t)(mlid - LID_MULTICAST_MIN) * model_node_positions(node) + port / 16;

    if (mlid < LID_MULTICAST_MIN || (top && mlid > top) || at >= node->mft_size)
        return false;
    return node->mft[at] >> port % 16 & 1;
}
