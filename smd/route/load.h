/* How many pairs of hosts cross each channel. */
#pragma once

#include "smd/route/net.h"

/* The traffic of all hosts to one LID. The owner supplies the last three, and frees `steps`. */
struct flow {
    struct flow_step {
        uint32_t channel;
        uint32_t from, to;
        uint32_t hosts;
    } * steps; /* a channel may be listed more than once */
    size_t step_count, step_capacity;

    const struct net *net;
    uint32_t *waiting; /* by node: hosts whose packets are there */
    uint32_t *queue;   /* as long */
};

void flow_follow(struct flow *flow, const struct route_tables *tables, const struct target *target);

/* By channel. */
uint64_t *load_count(const struct net *net, const struct route_tables *tables);

/* The highest of pairs times slowness. */
double load_peak(const struct net *net, const uint64_t *load);

/* The two together. */
double load_busiest(const struct net *net, const struct route_tables *tables);
