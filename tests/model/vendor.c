/* NVIDIA's attributes for adaptive routing and virtual ports, as far as they can be read. */
#include "tests/model/internal.h"

void model_add_vport(struct model_port *port, uint16_t index, enum port_state state)
{
    port->vport_index = index;
    port->vport_state = state;
    ib_set(port->info, PI_CAPABILITIES, ib_get(port->info, PI_CAPABILITIES) | CAP_CAPABILITIES2);
    ib_set(port->info, PI_CAPABILITIES2, ib_get(port->info, PI_CAPABILITIES2) | 0x0004);
}

uint16_t firmware_adaptive_routing(const struct access *access)
{
    memset(access->data, 0, SMP_DATA_SIZE);
    access->data[3] = 0x0e | access->entry->node->adaptive_routing; /* the rest is "supported" */
    return 0;
}

uint16_t firmware_virtualization(const struct access *access)
{
    const struct model_port *port = access->entry;

    if (!port->vport_index)
        return model_violation(port->node, "it does not advertise virtual ports");
    memset(access->data, 0, SMP_DATA_SIZE);
    access->data[0] = 1;
    access->data[2] = port->vport_index >> 8;
    access->data[3] = port->vport_index & 0xff;
    access->data[4] = 0x80;
    return 0;
}

uint16_t firmware_vport_states(const struct access *access)
{
    const struct model_port *port = access->entry;

    if (access->modifier > port->vport_index / 128U)
        return model_violation(port->node, "there is no such block of virtual ports");
    memset(access->data, 0, SMP_DATA_SIZE);
    if (access->modifier == 0)
        access->data[0] = PORT_ACTIVE << 4;
    if (access->modifier == port->vport_index / 128U)
        access->data[port->vport_index % 128 / 2] |= port->vport_state
                                                     << (port->vport_index % 2 ? 0 : 4);
    return 0;
}
