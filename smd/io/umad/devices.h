/* This host's InfiniBand ports. */
#pragma once

#include "smd/config/port_choice.h"

/* In order of device name. The caller frees the list. */
struct host_port *host_ports_list(size_t *count);

/* Asks the adapter, and so may block. */
bool host_port_has_link(const struct host_port *port);
