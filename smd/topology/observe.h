/* Takes what a device says into the view, and draws from it what happened. */
#pragma once

#include "smd/topology/view.h"

/* How PortInfo is asked for. */
uint32_t port_info_modifier(const struct port *port);

/* Both take the answer to a Get or a Set. */
void observe_port(struct port *port, const struct mad_result *result);
void observe_switch(struct device *device, const struct mad_result *result);
