#include "smd/features/drill/link.h"

#include "smd/program/wanted.h"
#include "smd/topology/observe.h"

bool link_can_be_dropped(const struct fabric *fabric, uint64_t port_guid)
{
    const struct port *port = topology_port(fabric->topology, port_guid);

    return port && port->peer && is_switch(port->peer);
}

void link_retrain(struct sm *sm, usec_t now)
{
    const struct device *own = sm->sweep->view->own;

    if (!sweep_is_leading(sm->sweep) || !own)
        return;

    struct mad_request request = {.smp = {.method = METHOD_SET,
                                          .attribute = ATTR_PORT_INFO,
                                          .modifier = port_info_modifier(own->end),
                                          .m_key = ask_key(own->view, own)}};
    memcpy(request.smp.data, own->end->info, PORT_INFO_SIZE);
    wanted_to_wire(own->end, request.smp.data);
    ib_set(request.smp.data, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
    requests_send(sm->requests, now, &request);
}
