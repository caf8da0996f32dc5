/* The `file` engine: tables that the operator supplies. */
#pragma once

#include "smd/route/engines.h"
#include "smd/route/net.h"

/* The dump's entries as they stand, each moved to the LID that its port has now. */
struct route_tables import_tables(const struct net *net, const struct route_dump *dump);

/* Whether the hosts that the tables know reach each other. Dumps often lack routes to switches. */
bool import_joins_hosts(const struct net *net, const struct route_tables *tables,
                        struct error *error);
