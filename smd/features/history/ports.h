/* What the history knows of one port. Any node can answer. */
#pragma once

#include <jansson.h>

#include "smd/control/state.h"
#include "smd/topology/topology.h"

struct falls {
    unsigned count;
    int64_t last_ms;
};

/* How often the port's link, or its last link, went down since then. A day, and 32, are kept. */
struct falls history_falls(const struct control *control, const struct port *port,
                           int64_t since_ms);

struct predecessor {
    uint64_t node_guid, port_guid;
    int64_t time_ms;
    struct name name;
};

/* Whose place at a switch an adapter's port took, if anyone's. */
bool history_predecessor(const struct control *control, const struct port *port,
                         struct predecessor *predecessor);

/*
 * Advice for each partition that has the old port but not the new. Neither a place nor a name
 * proves that the host is the same, so that is left to the operator.
 */
json_t *history_carry_over(const struct fabric *fabric, uint64_t old_port_guid,
                           uint64_t new_port_guid);
