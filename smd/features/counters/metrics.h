/* The counters, for Prometheus. */
#pragma once

#include "smd/control/metrics.h"

/* For the usual page: the verdicts, each switch, and the ports that are in trouble. */
void counters_metrics(struct metrics *page);

/* How far the page of all ports has got. Starts as zeros. */
struct ports_page {
    unsigned sum;
    bool declared;
    uint64_t guid; /* of the node to be written next */
};

/* Writes a slice of that page. Returns whether it is complete. */
bool counters_write_ports(FILE *out, const struct manager *manager, struct ports_page *progress);
