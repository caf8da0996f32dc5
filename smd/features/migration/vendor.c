#include "smd/features/migration/vendor.h"

#include "smd/program/hazards.h"
#include "smd/program/ports.h"

/* Their devices have attributes of their own under these numbers. */
static const uint32_t other_makers[] = {0x00066a, 0x001175};

static bool may_be_nvidias(const struct node *node)
{
    for (size_t i = 0; i < COUNT_OF(other_makers); i++)
        if (ib_get(node->info, NI_VENDOR_ID) == other_makers[i])
            return false;
    return true;
}

static void on_adaptive_routing(struct port *port, const struct mad_result *result)
{
    bool enabled = result->outcome == MAD_ANSWERED && ib_get(result->data, ARI_ENABLED);

    if (result->outcome == MAD_LOST)
        return;
    hazard_judge(port, HAZARD_ADAPTIVE_ROUTING,
                 enabled ? "is of a switch with adaptive routing on, whose groups smd never renews"
                         : NULL);
}

static void judge_vports(struct port *port, bool live)
{
    hazard_judge(port, HAZARD_VIRTUAL_PORTS,
                 live ? "has live virtual ports, which smd does not serve" : NULL);
}

/* Index 0 is the physical port itself.  */
static void on_vport_states(struct port *port, const struct mad_result *result)
{
    unsigned top = vendor_reading(device_of(port))->top_vport;
    unsigned block = result->request->modifier, end = (block + 1) * VPORTS_PER_BLOCK;
    bool answered = result->outcome == MAD_ANSWERED, live = false;

    for (unsigned i = MAX(block * VPORTS_PER_BLOCK, 1); answered && i < end; i++)
        live |= i <= top && ib_get(result->data, VPORT_STATE(i)) > PORT_DOWN;
    if (answered && !live && end <= top)
        ask_get(port, ATTR_VPORT_STATE, block + 1, on_vport_states);
    else /* The port has some, so if it will not tell their states they count. */
        judge_vports(port, live || !answered);
}

static void on_virtualization(struct port *port, const struct mad_result *result)
{
    bool enabled = result->outcome == MAD_ANSWERED && ib_get(result->data, VI_ENABLED);

    if (result->outcome == MAD_LOST)
        return;
    vendor_reading(device_of(port))->top_vport =
        enabled ? (uint16_t)ib_get(result->data, VI_INDEX_TOP) : 0;
    if (vendor_reading(device_of(port))->top_vport > 0)
        ask_get(port, ATTR_VPORT_STATE, 0, on_vport_states);
    else
        judge_vports(port, false);
}

void vendor_read(struct device *device)
{
    struct port *end = device->end;

    if (!vendor_reading(device)->due || !port_is_ready(end))
        return;
    vendor_reading(device)->due = false;
    if (!may_be_nvidias(end->node))
        return;
    if (is_switch(end))
        ask_get(end, ATTR_ADAPTIVE_ROUTING_INFO, 0, on_adaptive_routing);
    else if (port_speed_source(end).capabilities2 & CAP2_VIRTUALIZATION)
        ask_get(end, ATTR_VIRTUALIZATION_INFO, 0, on_virtualization);
}
