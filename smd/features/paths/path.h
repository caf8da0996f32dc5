/* The path between two end ports, as a PathRecord would give it, and hop by hop. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/ib/rate.h"
#include "smd/topology/topology.h"

/* One link. Valid until the topology changes. */
struct path_hop {
    const struct port *from, *to;
    uint8_t rate, mtu; /* codes */
};

/* What limits a path when no link does: a switch's own port, the QoS policy, or a host's age. */
#define PATH_NO_HOP (-1)

struct path {
    uint16_t slid, dlid;
    uint16_t pkey;
    uint8_t rate, mtu, lifetime; /* codes */
    uint8_t sl;
    bool reversible;
    bool unrouted;         /* the tables do not lead there yet, so the hops are a shortest way */
    int rate_hop, mtu_hop; /* the first hop that is as slow or as small as the path */
    size_t hop_count;      /* 0 from a port to itself */
    struct path_hop hops[SMP_HOPS_MAX];
};

/* Between the ports' base LIDs. Says why if there is no path. */
bool path_explain(const struct fabric *fabric, const struct port *source,
                  const struct port *destination, struct path *path, struct error *error);
