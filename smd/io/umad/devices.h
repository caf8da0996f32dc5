/* This host's InfiniBand ports. */
#pragma once

#include "smd/config/port_choice.h"

/* In order of device name. The caller frees the list. */
struct host_port *host_ports_list(size_t *count);
